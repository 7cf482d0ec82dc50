//! The stored baseline: one versioned TOML file for each platform.

use super::figure::{Amount, PerFigure, Tolerance};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;
const MOST_BYTES: u64 = 64 << 10;

const HEADER: &str = "\
# Measured and written by `joggle baseline record`, which keeps the tolerances as it finds them.
# A figure passes up to its baseline, raised by `percent` and then by `plus`.

";

/// The name of this platform, such as `linux-x86_64` or `macos-aarch64`.
pub fn platform() -> String {
    format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH)
}

/// What each cycle cost on one platform when it was recorded.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    version: u32,
    platform: String,
    /// How far each figure may move.
    pub tolerances: PerFigure<Tolerance>,
    /// The figures, by the name of the cycle.
    pub cycles: BTreeMap<String, PerFigure<Amount>>,
}

/// A baseline file that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// What is wrong, with the line if there is one.
    pub cause: String,
}

impl Baseline {
    /// A baseline for this platform, with the usual tolerances and no cycles.
    pub fn empty() -> Self {
        Self {
            version: VERSION,
            platform: platform(),
            tolerances: Tolerance::USUAL,
            cycles: BTreeMap::new(),
        }
    }

    /// Where this platform's file is in `dir`.
    pub fn path_in(dir: &Path) -> PathBuf {
        dir.join(format!("{}.toml", platform()))
    }

    /// Reads a file, or gives `None` if there is none.
    pub fn read(path: &Path) -> Result<Option<Self>, FileError> {
        // A link to nowhere is a damaged file and not a missing one.
        if fs::symlink_metadata(path).is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            return Ok(None);
        }
        let text = read_text(path).map_err(|error| error.to_string());
        let baseline = text.and_then(|text| Self::parse(&text));
        baseline.map(Some).map_err(|cause| FileError { path: path.to_owned(), cause })
    }

    fn parse(text: &str) -> Result<Self, String> {
        /// Read first, because nothing else in a file of another version means anything here.
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        // Every key and name is in lower case, so no other case can mean anything else.
        let text = text.to_ascii_lowercase();
        let describe = |error: toml::de::Error| {
            let before = text.as_bytes().iter().take(error.span().map_or(0, |span| span.start));
            let line = 1 + before.filter(|&&byte| byte == b'\n').count();
            format!("line {line}: {}", error.message().replace(char::is_control, " "))
        };
        let Versioned { version } = toml::from_str(&text).map_err(describe)?;
        if version != VERSION {
            return Err(format!("it has version {version}, and this joggle reads {VERSION}"));
        }
        let baseline: Self = toml::from_str(&text).map_err(describe)?;
        if baseline.platform.trim() != platform() {
            return Err(format!("it was measured on {:?}, not {}", baseline.platform, platform()));
        }
        Ok(baseline)
    }

    /// Replaces the file in one step, so that a failure leaves the old one whole.
    pub fn write(&self, path: &Path) -> Result<(), FileError> {
        let write = || -> io::Result<()> {
            let text = toml::to_string(self).map_err(io::Error::other)?;
            let mut file = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(path.parent().unwrap_or(Path::new(".")))?;
            write!(file, "{HEADER}{text}")?;
            file.as_file().sync_all()?;
            file.persist(path)?;
            Ok(())
        };
        write().map_err(|error| FileError {
            path: path.to_owned(),
            cause: format!("it cannot be written: {error}"),
        })
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > MOST_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {} KiB", MOST_BYTES >> 10)));
    }
    fs::read_to_string(path)
}
