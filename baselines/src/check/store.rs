//! This platform's baseline file.

use super::Kind;
use crate::gate::{Amount, Baseline, PerFigure};
use joggle_engine::files::{self, FileError};
use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

const USUAL_DIR: &str = "baselines";

/// Where the file belongs, and what it held if it was there.
pub struct Store {
    path: PathBuf,
    stored: Option<Baseline>,
}

impl Store {
    /// A folder that the user names must exist. The usual one need not.
    pub fn open(dir: Option<&Path>) -> Result<Self, FileError> {
        if let Some(dir) = dir {
            fs::read_dir(dir).map_err(|error| FileError::new(dir, error))?;
        }
        let path = Baseline::path_in(dir.unwrap_or(Path::new(USUAL_DIR)));
        // A link to nowhere is a damaged file and not a missing one.
        if fs::symlink_metadata(&path).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            return Ok(Self { path, stored: None });
        }
        let text = files::read_text(&path, Baseline::MAX_BYTES)?;
        let stored = Baseline::parse(&text).map_err(|cause| FileError::new(&path, cause))?;
        Ok(Self { path, stored: Some(stored) })
    }

    /// Whether there is a folder of baselines, with or without this platform's file.
    pub fn has_folder(&self) -> bool {
        self.path.parent().is_some_and(Path::is_dir)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The baseline, if there is one, provided that it lists exactly these kinds. A file that was
    /// cut off between two cycles is still good TOML, and must not check less.
    pub fn complete(
        &self,
        kinds: &[Kind],
        record_command: &str,
    ) -> Result<Option<&Baseline>, FileError> {
        let Some(stored) = &self.stored else { return Ok(None) };
        let unknown = stored.cycles.keys().find(|&name| kinds.iter().all(|kind| kind.name != name));
        let missing = kinds
            .iter()
            .find(|kind| kind.has_stored_costs && !stored.cycles.contains_key(kind.name));
        let cause = match (unknown, missing) {
            (Some(name), _) => format!("there is no cycle called {name:?}"),
            (_, Some(kind)) => format!("it has no figures for the cycle {:?}", kind.name),
            (None, None) => return Ok(Some(stored)),
        };
        Err(FileError::new(&self.path, format!("{cause}; `{record_command}` rewrites the file")))
    }

    /// Writes new figures under the old tolerances.
    pub fn replace(&self, cycles: BTreeMap<String, PerFigure<Amount>>) -> Result<(), FileError> {
        let mut baseline = self.stored.clone().unwrap_or_else(Baseline::empty);
        baseline.cycles = cycles;
        files::write_atomically(&self.path, baseline.to_toml().as_bytes())
    }
}
