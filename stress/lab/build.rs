//! Copies the runtime library, which the `joggle` crate has built, to where the command embeds it.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let copy = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("runtime.so");
    println!("cargo::rerun-if-changed=build.rs");
    // The path is empty for a target that has no runtime.
    match env::var("DEP_JOGGLE_RUNTIME").ok().filter(|path| !path.is_empty()) {
        Some(library) => {
            println!("cargo::rerun-if-changed={library}");
            fs::write(copy, fs::read(library)?)
        }
        None => fs::write(copy, []),
    }
}
