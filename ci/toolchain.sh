# shellcheck shell=bash
# Sourced by the checks that need more than a stock toolchain.

# Puts conda-forge's Rust first on PATH, and installs it if need be. It has the standard library
# for Apple silicon, and the source that a sanitizer needs.
use_conda_toolchain() {
    local version=1.96.0 prefix=${XDG_CACHE_HOME:-$HOME/.cache}/joggle/toolchain
    if [[ ! -x $prefix/bin/cargo ]]; then
        if ! command -v micromamba >/dev/null; then
            echo "error: run \`$1\`, or install micromamba to use conda-forge's Rust" >&2
            exit 2
        fi
        micromamba create -q -y -p "$prefix" -c conda-forge \
            "rust=$version" "rust-std-aarch64-apple-darwin=$version" "rust-src=$version" >&2
    fi
    export PATH=$prefix/bin:$PATH
}

# Keeps the toolchain in use if its sysroot has lib/rustlib/$1. The command $2 would add that.
need_in_toolchain() {
    [[ -d $(rustc --print sysroot)/lib/rustlib/$1 ]] || use_conda_toolchain "$2"
}
