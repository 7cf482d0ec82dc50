//! Lists the files to embed, so that adding a record or a scenario takes no change to the code.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    embed("built-in", "toml")?;
    embed("recorded", "json")
}

/// Writes an array of the name and text of each file in `folder` with that extension.
fn embed(folder: &str, extension: &str) -> io::Result<()> {
    println!("cargo::rerun-if-changed={folder}");
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if Path::new(&name).extension().is_some_and(|found| found.eq_ignore_ascii_case(extension)) {
            names.push(name);
        }
    }
    names.sort();
    let row = |name: &String| {
        let path = format!("/{folder}/{name}");
        format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))),")
    };
    let rows: String = names.iter().map(row).collect();
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(out.join(format!("{folder}.rs")), format!("&[{rows}]"))
}
