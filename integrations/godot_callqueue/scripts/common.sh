# Shared by the scripts in this folder.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
crate=$PWD

CARGO_TARGET_DIR=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR

fail() { echo "error: $*" >&2; exit 1; }

# Empties the folder $1, and puts there this crate's paths $2... as the last release had them.
unpack_release() {
    local release=2034ba1 folder=$1
    shift
    git cat-file -e "$release^{commit}" 2>/dev/null ||
        fail "the released commit $release is not in this clone; if that is shallow, run 'git fetch --unshallow'"
    rm -rf "$folder"
    mkdir -p "$folder"
    git -C ../.. archive "$release" "$@" | tar -x -C "$folder"
}

# Copies the Godot project $1 to $2, and has it load the library $3.
copy_project() {
    rm -rf "$2"
    mkdir -p "$2/.godot"
    find "$1" -maxdepth 1 -type f -exec cp {} "$2" \;
    cp "$1/.godot/extension_list.cfg" "$2/.godot"
    cp "$3" "$2"
    sed -i "s|^linux = .*|linux = \"res://${3##*/}\"|" "$2"/*.gdextension
}

# Exports the project $1 with Godot's release template. "$2/play" then runs it, headless.
export_project() {
    local found godot system libraries
    found=$(scripts/find-godot --template)
    { read -r godot && read -r system; } <<<"$found"
    cat >"$1/export_presets.cfg" <<END
[preset.0]
name="Linux"
platform="Linux"
export_filter="all_resources"
include_filter=""
exclude_filter=""

[preset.0.options]
custom_template/release="$system/usr/bin/godot-template-release"
END
    rm -rf "$2"
    mkdir -p "$2"
    # The editor's settings stay out of the user's home.
    XDG_CONFIG_HOME=$1/.godot XDG_DATA_HOME=$1/.godot XDG_CACHE_HOME=$1/.godot \
        "$godot" --headless --path "$1" --export-release Linux "$2/game" >"$2/export.log" 2>&1 ||
        { cat "$2/export.log" >&2 && fail "Godot could not export $1"; }

    # The template needs its Debian's libraries, and finds its pack by the name of the running program.
    libraries=$system/usr/lib/$(uname -m)-linux-gnu
    cp "$libraries"/ld-linux*.so.* "$2/loader"
    mv "$2/game.pck" "$2/loader.pck"
    printf '#!/usr/bin/env bash\ncd %q\nXDG_DATA_HOME=$PWD exec ./loader --library-path %q ./game --headless --fixed-fps 60 "$@"\n' \
        "$2" "$libraries:$libraries/pulseaudio" >"$2/play"
    chmod +x "$2/play"
}

# Passes a log on, and fails if it has an error, a warning or a leak.
expect_clean_log() {
    awk '{ print } /ERROR|WARNING|[Ll]eaked/ { faults++ } END { exit faults > 0 }' || fail "Godot logged a fault"
}
