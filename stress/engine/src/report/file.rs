//! Writes a report without ever replacing a file that Joggle did not write.

use crate::files::{self, FileError};
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

/// For each kind of report, of any release: how it begins, and something that soon follows.
const SIGNATURES: [(&str, &str); 4] = [
    ("<!DOCTYPE html>", "initial-scale=1\"><title>Joggle: "),
    ("<?xml ", "<testsuites name=\"joggle\""),
    ("## ", "\n\nCampaign: "),
    ("{", "\"joggle-summary\""),
];

/// Fails if there is something at `path` that is not one of Joggle's reports.
pub fn ensure_replaceable(path: &Path) -> Result<(), FileError> {
    // If the folder cannot be looked into, it cannot be written to either.
    let Ok(existing) = fs::symlink_metadata(path) else { return Ok(()) };
    let mut start = Vec::new();
    if existing.is_file() {
        let read = File::open(path).and_then(|file| file.take(512).read_to_end(&mut start));
        read.map_err(|error| FileError::new(path, error))?;
    }
    let start = String::from_utf8_lossy(&start);
    match SIGNATURES.iter().any(|(first, later)| start.starts_with(first) && start.contains(later))
    {
        true => Ok(()),
        false => Err(FileError::new(
            path,
            "Joggle did not write this, and will not replace it; move it, or choose another --out",
        )),
    }
}

/// Writes a report whole. If that fails, the earlier report is removed, as its verdict is stale.
pub fn save(path: &Path, text: &str) -> Result<(), FileError> {
    ensure_replaceable(path)?;
    files::write_atomically(path, text.as_bytes()).inspect_err(|_| drop(fs::remove_file(path)))
}
