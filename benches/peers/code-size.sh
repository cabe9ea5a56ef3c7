#!/usr/bin/env bash
# Prints the bytes that one more closure type and its push add to a release binary. Needs binutils.
set -euo pipefail
cd "$(dirname "$0")"

bytes() {
    CLOSURE_TYPES=$1 cargo build --quiet --release --example code_size
    size "${CARGO_TARGET_DIR:-target}/release/examples/code_size" | awk 'NR == 2 { print $1 + $2 }'
}

echo "callqueue: $((($(bytes 101) - $(bytes 1)) / 100))"
export BOXED=1
echo "Vec<Box>: $((($(bytes 101) - $(bytes 1)) / 100))"
