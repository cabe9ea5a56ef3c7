# Shared by the scripts in this folder.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD

# One build folder for all the packages, so that they share dependencies.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}

step() { printf '\n== %s (%d s)\n' "$*" "$SECONDS"; }

# Runs the fuzzer under AddressSanitizer for $1 seconds. The cfg lets that see a stale page.
fuzz() {
    command -v cargo-fuzz >/dev/null || cargo install --locked --debug cargo-fuzz
    RUSTC_BOOTSTRAP=1 RUSTFLAGS="${RUSTFLAGS:-} --cfg callqueue_sanitize" cargo fuzz run --codegen-units 16 programs -- \
        -max_total_time="$1" -max_len=1500 -len_control=0 -timeout=60 -verbosity=0 -print_final_stats=1
}
