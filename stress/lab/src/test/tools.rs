//! Running Cargo, the compiler and their like, and looking into the files that they make.

use memmap2::Mmap;
use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::path::Path;
use std::process::Command;

/// The program that the environment `variable` names, or else the `usual` one.
pub(super) fn named_by(variable: &str, usual: &str) -> Command {
    Command::new(env::var_os(variable).filter(|name| !name.is_empty()).unwrap_or(usual.into()))
}

/// What `command` prints. Its own complaint is the error.
pub(super) fn output_of(command: &mut Command) -> Result<Vec<u8>, String> {
    let name = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot run {name}: {error}"))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(match String::from_utf8_lossy(&output.stderr).trim() {
        "" => format!("{name} ended with {}", output.status),
        complaint => complaint.trim_start_matches("error: ").to_owned(),
    })
}

/// Puts `first` at the start of the list that `command` would get in the environment `variable`.
pub(super) fn put_first(command: &mut Command, variable: &str, first: impl AsRef<OsStr>) {
    let set = command.get_envs().find(|(name, _)| *name == variable);
    let rest = set.map_or_else(|| env::var_os(variable), |(_, value)| value.map(OsStr::to_owned));
    let parts = [first.as_ref()].into_iter().chain(rest.as_deref().filter(|it| !it.is_empty()));
    command.env(variable, parts.collect::<Vec<_>>().join(OsStr::new(":")));
}

/// The contents of a file that the compiler has finished.
pub(super) fn map(path: &Path) -> Result<Mmap, String> {
    // SAFETY: the compiler and the linker replace their outputs, and never write into them.
    let mapped = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
    mapped.map_err(|error| format!("{}: {error}", path.display()))
}

/// Whether a compiled file holds the name of `symbol`. Names are near the end, so it looks there first.
pub(super) fn holds(file: &[u8], symbol: &str) -> bool {
    memchr::memmem::rfind(file, symbol.as_bytes()).is_some()
}
