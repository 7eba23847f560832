#!/usr/bin/env bash
# One CPU thread beside another miner, in turns. Prints each round, and the median ratio.
#   scripts/compare-cpu.sh scrypt|keccak PATH/TO/cpuminer   [PATH/TO/veinhop]   cpuminer-opt
#   scripts/compare-cpu.sh kale          PATH/TO/miner      [PATH/TO/veinhop]   kale-miner
#   scripts/compare-cpu.sh kangaroo      PATH/TO/kangaroo   [PATH/TO/veinhop]   JeanLucPons' Kangaroo
set -euo pipefail
algorithm=${1:?give scrypt, keccak, kale or kangaroo}
peer=${2:?give the path of the other miner}
veinhop=${3:-target/release/veinhop}
rounds=5

ours() {
  "$veinhop" bench -a "$algorithm" -d cpu -t 1 --seconds 5 --json | jq .per_second
}

# What a peer prints in so many seconds. None of them connects to anything.
readings() {
  { timeout "$1" stdbuf -o0 "$peer" "${@:2}" 2>&1 || true; } | tr '\r' '\n'
}

# Each prints a series of speeds, as in 1.5M.
theirs() {
  case $algorithm in
    scrypt | keccak)
      readings 12 --benchmark --no-color -a "$algorithm" -t 1 | sed -nE 's/.*Total: ([0-9.]+) (.?)H\/s.*/\1\2/p'
      ;;
    kale)
      readings 6 1 "$(head -c 32 /dev/zero | base64)" 0 30 GAP6IN53IE2QMPVAZTKLCTVVHVL5WCNXQIOFNNKADS2UTJKF2ERW4I4B \
        --max-threads 1 --verbose | sed -nE 's/.*Hash Rate: ([0-9.]+) (.?)H\/s.*/\1\2/p'
      ;;
    kangaroo)
      key=$(sed -n 's/^85 //p' "$(dirname "$0")/../src/puzzle/public_keys.txt")
      readings 9 -t 1 <(printf '%s\n' 1000000000000000000000 1fffffffffffffffffffff "$key") |
        sed -nE 's/^\[([0-9.]+) (M)K\/s.*/\1\2/p'
      ;;
  esac
}

ratios=()
for ((round = 0; round < rounds; round++)); do
  # The peer gets its best reading, and veinhop its mean.
  best=$(theirs | tr k K | numfmt --from=si | sort -g | tail -n 1)
  mean=$(ours)
  ratios+=("$(jq -n "$mean / ${best:?the peer printed no speed}")")
  printf 'peer %.0f/s   veinhop %.0f/s   %.2fx\n' "$best" "$mean" "${ratios[-1]}"
done
printf '%s: median %.2fx\n' "$algorithm" "$(printf '%s\n' "${ratios[@]}" | sort -g | sed -n "$((rounds / 2 + 1))p")"
