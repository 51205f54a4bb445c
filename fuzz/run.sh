#!/bin/sh
# Fuzzes each named parser for some seconds. Builds, inputs and findings go to $ROWBACK_DEV/fuzz.
# Usage: fuzz/run.sh SECONDS binlog|ddl|dump...
set -eu
cd "$(dirname "$0")/.."
. scripts/env.sh
work="$ROWBACK_DEV/fuzz"
seconds=$1
shift

# libFuzzer's instrumentation is an unstable option of rustc.
export PATH="$ROWBACK_DEV/cargo-fuzz/bin:$PATH" CARGO_TARGET_DIR="$work/target" RUSTC_BOOTSTRAP=1

# libFuzzer reads its inputs from a folder and those below it.
seed() {
    mkdir -p "$work/$1"
    case $1 in
    binlog) pattern='*.binlog' ;;
    *) pattern='*.sql' ;;
    esac
    find formats tests tools -name "$pattern" -exec cp --parents -t "$work/$1" {} +
}

for target in "$@"; do
    seed "$target"
    # There is no unsafe code for a sanitizer to watch.
    cargo fuzz run --sanitizer none --codegen-units 16 "$target" "$work/$target" -- -artifact_prefix="$work/$target-" \
        -max_total_time="$seconds" -max_len=16384 -timeout=20 -rss_limit_mb=1024 -malloc_limit_mb=256
done
