#!/usr/bin/env bash
# Jumps a second on one CPU thread, beside JeanLucPons' Kangaroo, taking turns on puzzle 85.
#   scripts/compare-kangaroo.sh PATH/TO/kangaroo [PATH/TO/veinhop]
set -euo pipefail
peer=${1:?give the path of the kangaroo binary}
veinhop=${2:-target/release/veinhop}
seconds=10

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
key=$(sed -n 's/^85 //p' "$(dirname "$0")/../src/puzzle/public_keys.txt")
printf '%s\n' 1000000000000000000000 1fffffffffffffffffffff "$key" >"$folder/in.txt"

ours() {
  "$veinhop" bench -a kangaroo -d cpu -t 1 --seconds $seconds --json "$@" |
    sed 's/.*"per_second":\([0-9]*\).*/\1/'
}

# It prints a running mean, of which the first reading is low; take its best.
theirs() {
  { timeout $((seconds + 1)) stdbuf -o0 "$peer" -t 1 "$folder/in.txt" || true; } |
    tr '\r' '\n' | sed -n 's/^\[\([0-9.]*\) MK\/s.*/\1/p' | sort -g | tail -1
}

for _ in 1 2 3; do
  awk -v theirs="$(theirs)" -v ours="$(ours)" -v plain="$(ours --simd scalar)" 'BEGIN {
    printf "Kangaroo %.2f M   veinhop %.2f M (%.2fx)   without SIMD %.2f M (%.2fx)\n",
      theirs, ours / 1e6, ours / 1e6 / theirs, plain / 1e6, plain / 1e6 / theirs
  }'
done
