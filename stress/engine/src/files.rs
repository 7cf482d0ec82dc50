//! Reads and writes the lab's files: bounded, whole or not at all, with errors that name the file.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// A file that cannot be used, and why.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// What is wrong, with the key or line where there is one.
    pub cause: String,
}

impl FileError {
    /// An error about `path`.
    pub fn new(path: &Path, cause: impl ToString) -> Self {
        Self { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// Reads a UTF-8 file of at most `limit` bytes, less any byte order mark.
pub fn read_text(path: &Path, limit: u64) -> Result<String, FileError> {
    let failed = |error: io::Error| FileError::new(path, error);
    let too_large =
        || FileError::new(path, format!("it is larger than the limit of {limit} bytes"));
    let file = File::open(path).map_err(failed)?;
    if file.metadata().map_err(failed)?.len() > limit {
        return Err(too_large());
    }
    // A pipe or a device has no length to check beforehand.
    let mut bytes = Vec::new();
    if file.take(limit + 1).read_to_end(&mut bytes).map_err(failed)? as u64 > limit {
        return Err(too_large());
    }
    let mut text = String::from_utf8(bytes).map_err(|error| {
        FileError::new(path, format!("it is not UTF-8 text ({error}); save it as UTF-8"))
    })?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}

/// Text as part of a file's name: short, and the same on any file system and in a URL.
pub(crate) fn slug(text: &str) -> String {
    let keep = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '-' };
    text.chars().map(keep).take(60).collect()
}

/// Parses a JSON file of the named `format`, at a version from 1 to `newest`.
pub fn parse_versioned<T: DeserializeOwned>(
    text: &str,
    format: &str,
    newest: u32,
) -> Result<T, String> {
    /// Read first, so that a newer file is called newer and not malformed.
    #[derive(Deserialize)]
    #[serde(expecting = "an object with `format` and `version`")]
    struct Header {
        format: String,
        version: u32,
    }
    if text.trim().is_empty() {
        return Err("it is empty".to_owned());
    }
    let header: Header = parse_json(text)?;
    if header.format != format {
        return Err(format!("format: it is {:?}, where {format:?} was expected", header.format));
    }
    if !(1..=newest).contains(&header.version) {
        return Err(format!(
            "version: it is {}, and this release reads 1 to {newest}",
            header.version
        ));
    }
    parse_json(text)
}

fn parse_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let value = serde_path_to_error::deserialize(&mut parser).map_err(|error| error.to_string())?;
    parser.end().map_err(|error| error.to_string())?;
    Ok(value)
}

/// Writes a file, and any folders above it, so that a reader sees all of it or none.
pub fn write_atomically(path: &Path, contents: &[u8]) -> Result<(), FileError> {
    let write = || -> io::Result<()> {
        let folder =
            path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        // Through the file itself, so that an error does not name a draft that is gone.
        draft.as_file_mut().write_all(contents)?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        Ok(())
    };
    write().map_err(|error| FileError::new(path, error))
}
