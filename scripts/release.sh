#!/usr/bin/env bash
# Builds the release archive and the HiveOS package for this machine, in target/dist.
# The binaries need a C library at least as new as this machine's, so build on an old system.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --release --locked
target=$(cargo metadata --no-deps --format-version 1 | jq -r .target_directory)
version=$("$target/release/veinhop" --version | cut -d' ' -f2)
name=veinhop-$version-$(rustc --print host-tuple)
stage=$(mktemp -d)
trap 'rm -r "$stage"' EXIT

archive=$stage/$name
install -Ds -t "$archive" "$target"/release/{veinhop,veinhop-kale}
cp -r README.md CHANGELOG.md LICENSE-* pools.toml docs packaging/veinhop.service "$archive"
mkdir "$archive/completions"
"$archive/veinhop" completions bash >"$archive/completions/veinhop.bash"
"$archive/veinhop" completions fish >"$archive/completions/veinhop.fish"
"$archive/veinhop" completions zsh >"$archive/completions/_veinhop"
"$archive/veinhop" man >"$archive/veinhop.1"

# HiveOS takes the miner's name from the file's, and wants one folder of that name in it.
cp -r packaging/hiveos "$stage/veinhop"
cp "$archive/veinhop" LICENSE-* "$stage/veinhop"
echo "CUSTOM_VERSION=$version" >>"$stage/veinhop/h-manifest.conf"

mkdir -p "$target/dist"
pack() {
  tar --create --gzip --owner 0 --group 0 --file "$target/dist/$1.tar.gz" --directory "$stage" "$2"
}
pack "$name" "$name"
pack "veinhop-$version" veinhop
cd "$target/dist"
sha256sum "$name.tar.gz" "veinhop-$version.tar.gz" | tee SHA256SUMS
