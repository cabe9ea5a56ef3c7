#!/usr/bin/env bash
# Prints callqueue's instructions and locked operations per item, which no other load can disturb.
# Rows with threads are left out, since their counts depend on who waits for whom. It needs valgrind.
#
# Usage: instructions.sh [--commit COMMIT] [--of CONTESTANT] [FILTER]...
#
# A filter picks every row whose name contains it. With a commit, today's rows run on that commit's
# library, which must be the last release or later.
set -euo pipefail

peers=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$peers/../.." && pwd)
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$peers/target}

library=$root contestant=callqueue
while [ $# -gt 0 ]; do
    case $1 in
    --of) contestant=${2:?--of needs a name} ;;
    --commit)
        if ! commit=$(git -C "$root" rev-parse --quiet --verify "${2:-}^{commit}"); then
            echo "error: '${2:-}' is not a commit in this clone" >&2
            exit 1
        fi
        library=$CARGO_TARGET_DIR/commits/$commit
        if [ ! -d "$library" ]; then
            mkdir -p "$library.partial"
            git -C "$root" archive "$commit" | tar -x -C "$library.partial"
            mv "$library.partial" "$library"
        fi
        ;;
    *) break ;;
    esac
    shift 2
done

# Each library gets a package of its own, so that builds in one target folder do not replace each other.
name=counts-$(echo "$root $library" | cksum | cut -d' ' -f1)
package=$CARGO_TARGET_DIR/counts/$name
mkdir -p "$package"
cp "$peers/Cargo.lock" "$package"
{
    sed -e "s/^name = \"callqueue-peers\"$/name = \"$name\"/" -e '/^callqueue = /d' "$peers/Cargo.toml"
    cat <<END

[dependencies.callqueue]
path = '$library'

[[bin]]
name = "$name"
path = '$peers/src/main.rs'
END
} >"$package/Cargo.toml"
cargo build --quiet --release --manifest-path "$package/Cargo.toml"

# callgrind writes a numbered file for each row.
counts=$(mktemp -d)
trap 'rm -r "$counts"' EXIT
counted=${name//-/_}::race::run_untimed
valgrind --quiet --tool=callgrind --collect-bus=yes --callgrind-out-file="$counts/row" \
    --zero-before="$counted" --dump-after="$counted" \
    "$CARGO_TARGET_DIR/release/$name" --only "$contestant" --no-threads "$@" >"$counts/items"

printf '%12s %7s  %s\n' Instructions Locked Work
row=0
while IFS=$'\t' read -r items work; do
    row=$((row + 1))
    awk -v items="$items" -v work="$work" \
        '/^totals:/ { printf "%12.1f %7.2f  %s\n", $2 / items, $3 / items, work }' "$counts/row.$row"
    # For callgrind_annotate, which would take the calls that were under way for costs of their own.
    sed '/^calls=0 /,+1d' "$counts/row.$row" >"$package/row.$row"
done <"$counts/items"
echo "The profiles are $package/row.N, in this order." >&2
