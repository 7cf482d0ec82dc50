//! The stored baseline: one versioned TOML file for each platform.

use super::figure::{Amount, PerFigure, Tolerance};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;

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

impl Baseline {
    /// The largest file.
    pub const MAX_BYTES: u64 = 64 << 10;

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

    /// Reads the text of a file. An error says what is wrong, with the line if there is one.
    pub fn parse(text: &str) -> Result<Self, String> {
        /// Read first, because nothing else in a file of another version means anything here.
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        // No key or name has a capital or a space, so changing those changes no meaning.
        let text = text.to_ascii_lowercase().replace('\u{a0}', " ");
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

    /// The text of the file.
    pub fn to_toml(&self) -> String {
        HEADER.to_owned() + &toml::to_string(self).expect("every key is a string")
    }
}
