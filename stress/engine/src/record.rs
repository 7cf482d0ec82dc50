//! A failure on disk: everything needed to run it again, whatever the generator has become.

use crate::digest::Digest;
use crate::files::{self, FileError};
use crate::json::Json;
use crate::plan::Plan;
use crate::seed::Seed;
use crate::subject::Violation;
use serde::{Deserialize, Serialize};
use std::hash::Hasher;
use std::path::{Path, PathBuf};

/// A recorded failure.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    /// Always [`Record::FORMAT`].
    pub format: String,
    /// The version of the format.
    pub version: u32,
    /// What was under test, such as `pool`.
    pub subject: String,
    /// The scenario or test that the run belonged to.
    pub scenario: String,
    /// The seed of the run, before shrinking.
    pub seed: Seed,
    /// The commit that was under test.
    pub commit: String,
    /// The clause that broke.
    pub clause: String,
    /// The check that fired.
    pub cause: String,
    /// What broke.
    pub message: String,
    /// The fingerprint of the failing run. Without one, the plan is not known to repeat it.
    pub digest: Option<Digest>,
    /// The operations, in the subject's own form.
    pub workload: Json,
    /// The choices and faults.
    pub plan: Plan,
}

impl Record {
    /// The `format` of every record.
    pub const FORMAT: &str = "joggle-record";
    /// The version that this release writes. It reads every earlier one.
    pub const VERSION: u32 = 1;
    /// The largest record file.
    pub const MAX_BYTES: u64 = 256 << 20;

    /// What the record says broke.
    pub fn violation(&self) -> Violation {
        Violation::new(&self.clause, &self.cause, &self.message)
    }

    /// Reads a record from its text.
    pub fn parse(text: &str) -> Result<Self, String> {
        files::parse_versioned(text, Self::FORMAT, Self::VERSION)
    }

    /// Reads a record file.
    pub fn load(path: &Path) -> Result<Self, FileError> {
        Self::parse(&files::read_text(path, Self::MAX_BYTES)?)
            .map_err(|cause| FileError::new(path, cause))
    }

    /// Writes the record into `folder`, under a name that only an identical record would share.
    pub fn save(&self, folder: &Path) -> Result<PathBuf, FileError> {
        self.save_as(folder, "")
    }

    pub(crate) fn save_as(&self, folder: &Path, prefix: &str) -> Result<PathBuf, FileError> {
        let text =
            serde_json::to_string_pretty(self).map_err(|error| FileError::new(folder, error))?;
        let text = fold(&text);
        let mut hash = Digest::default();
        hash.write(text.as_bytes());
        let title = files::slug(&format!("{}-{}", self.clause, self.cause));
        let path = folder.join(format!("{prefix}{title}-{:012x}.json", hash.finish() >> 16));
        files::write_atomically(&path, text.as_bytes())?;
        Ok(path)
    }
}

/// Puts each object in a list on one line of pretty JSON, so that a line is an operation, a choice
/// or a fault.
fn fold(pretty: &str) -> String {
    let mut text = String::new();
    // The indentation of the object that is being put on one line.
    let mut folding = None;
    for line in pretty.lines() {
        let content = line.trim_start_matches(' ');
        let indentation = line.len() - content.len();
        text += if folding.is_some() { content } else { line };
        folding = match folding {
            None if content == "{" && indentation > 0 => Some(indentation),
            _ => folding.filter(|&opened| opened != indentation),
        };
        text.push(if folding.is_some() { ' ' } else { '\n' });
    }
    text
}
