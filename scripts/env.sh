# shellcheck shell=sh
# Sourced before cargo: keeps builds and servers outside the checkout, and links the prebuilt RocksDB if there is one.

export ROWBACK_DEV="${ROWBACK_DEV:-${XDG_CACHE_HOME:-$HOME/.cache}/rowback-dev}"
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$ROWBACK_DEV/target}"

if [ -e "$ROWBACK_DEV/rocksdb/lib/librocksdb.so" ]; then
    export ROCKSDB_LIB_DIR="$ROWBACK_DEV/rocksdb/lib"
    export CARGO_BUILD_RUSTFLAGS="-C link-arg=-Wl,-rpath,$ROCKSDB_LIB_DIR"
fi
