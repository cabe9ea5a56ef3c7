#!/usr/bin/env bash
# Runs the benchmarks with an earlier commit as one more contestant, called `earlier`.
# The last column is then today's time over that commit's, so less than 1x means that today is faster.
set -euo pipefail

if [ $# -eq 0 ]; then
    echo "Usage: $0 COMMIT [ARGUMENTS OF THE BENCHMARKS]" >&2
    exit 2
fi

peers=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$peers/../.." && pwd)
if ! commit=$(git -C "$root" rev-parse --quiet --verify "$1^{commit}"); then
    echo "error: $1 is not a commit in this clone" >&2
    exit 1
fi
shift

# Each commit has a folder of its own. The files of an archive carry their commit's date, so in a
# shared folder cargo could take one commit's build for another's.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$peers/target}
folder=$CARGO_TARGET_DIR/against/$commit

if [ ! -d "$folder/earlier" ]; then
    mkdir -p "$folder/unpacking" "$folder/peers"
    git -C "$root" archive "$commit" | tar -x -C "$folder/unpacking"
    # A lock file cannot hold two local packages with the same name and version.
    git -C "$root" show "$commit:Cargo.toml" |
        sed 's/^name = "callqueue"$/name = "callqueue-earlier"/' >"$folder/unpacking/Cargo.toml"
    mv "$folder/unpacking" "$folder/earlier"
fi

# The manifest and the lock file are copies, so that plain builds know nothing of the earlier commit.
cp "$peers/Cargo.lock" "$folder/peers"
{
    sed -e 's/^name = "callqueue-peers"$/name = "callqueue-against"/' -e '/^callqueue = /d' "$peers/Cargo.toml"
    cat <<END

[dependencies.callqueue]
path = '$root'

[dependencies.callqueue-earlier]
path = "../earlier"

[features]
default = ["earlier"]
earlier = []

[[bin]]
name = "callqueue-against"
path = '$peers/src/main.rs'
END
} >"$folder/peers/Cargo.toml"

cargo run --release --manifest-path "$folder/peers/Cargo.toml" -- "$@"
