# shellcheck shell=bash
# Sourced by the checks that need more than a stock toolchain.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/joggle

# With the standard library for Apple silicon, and the source that a sanitizer needs.
conda_rust=({rust,rust-std-aarch64-apple-darwin,rust-src}"=1.96.0")

# Installs packages from conda-forge in $tools/$1, unless just those are there already.
conda_install() {
    local prefix=$tools/$1
    shift
    if [[ $(cat "$prefix/.installed" 2>/dev/null) != "$*" ]]; then
        micromamba create -q -y -p "$prefix" -c conda-forge "$@" >&2
        echo "$*" >"$prefix/.installed"
    fi
}

# Keeps the toolchain in use if its sysroot has lib/rustlib/$1, which the command $2 would add.
# Otherwise it puts conda-forge's first on PATH.
need_in_toolchain() {
    [[ ! -d $(rustc --print sysroot)/lib/rustlib/$1 ]] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "error: run \`$2\`, or install micromamba to use conda-forge's Rust" >&2
        exit 2
    fi
    conda_install toolchain "${conda_rust[@]}"
    export PATH=$tools/toolchain/bin:$PATH
}
