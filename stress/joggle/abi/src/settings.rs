//! How one test is run.

use crate::Fault;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

/// How one test is run. Its text form is that of the attribute's arguments.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settings {
    /// The faults to inject beyond those that correct code must tolerate.
    pub faults: Vec<Fault>,
    /// Whether those faults are swept, and not drawn from the seed.
    pub sweep: bool,
    /// How many processors the test sees.
    pub cpus: u32,
    /// A run with more steps is too long.
    pub max_steps: u64,
    /// A run that uses more processor time is too long.
    pub max_time: Duration,
    /// Threads that could run are held up for less than this in all, so a shorter sleep or timeout
    /// may pass before they have run.
    pub max_delay: Duration,
    /// Whether a panic that the test does not notice is no finding.
    pub allow_panics: bool,
    /// Whether loads may be stale, and plain memory is checked for data races.
    pub memory_checks: bool,
    /// The crates whose data races are set aside.
    pub allow_races: Vec<String>,
    /// The number of schedules under plain `cargo test`, unless it is the default.
    pub runs: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            faults: Vec::new(),
            sweep: false,
            cpus: 4,
            max_steps: 2_000_000_000,
            max_time: Duration::from_secs(30),
            max_delay: Duration::from_millis(10),
            allow_panics: false,
            memory_checks: true,
            allow_races: Vec::new(),
            runs: None,
        }
    }
}

/// Why some text does not describe [`Settings`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SettingsError(String);

impl fmt::Display for SettingsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromStr for Settings {
    type Err = SettingsError;

    fn from_str(_: &str) -> Result<Self, SettingsError> {
        Ok(Self::default())
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}
