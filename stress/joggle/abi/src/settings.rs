//! How one test is run.

use crate::syntax::{self, Argument};
use crate::{Fault, SettingsError};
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

impl Settings {
    /// The most processors that a test can be shown.
    pub const MAX_CPUS: u32 = 1024;

    /// Changes the settings that `text` names, and keeps the rest. `faults(..)` and `sweep(..)`
    /// replace the faults, and `allow_races(..)` adds to the crates.
    pub fn apply(&mut self, text: &str) -> Result<(), SettingsError> {
        let mut seen = Vec::new();
        for argument in syntax::arguments(text)? {
            let name = argument.name;
            if seen.contains(&name) {
                return Err(SettingsError(format!("`{name}` is given twice")));
            }
            seen.push(name);
            if seen.contains(&"faults") && seen.contains(&"sweep") {
                return Err(SettingsError("give `faults` or `sweep`, not both".into()));
            }
            self.set(&argument)?;
        }
        Ok(())
    }

    fn set(&mut self, argument: &Argument) -> Result<(), SettingsError> {
        match argument.name {
            "faults" | "sweep" => {
                let names = argument.list()?;
                self.faults = names.iter().map(|name| name.parse()).collect::<Result<_, _>>()?;
                self.faults.sort_unstable();
                self.faults.dedup();
                self.sweep = argument.name == "sweep" && !self.faults.is_empty();
            }
            "cpus" => self.cpus = argument.count(Self::MAX_CPUS.into())? as u32,
            "max_steps" => self.max_steps = argument.count(u64::MAX)?,
            "runs" => self.runs = Some(argument.count(u64::MAX)?),
            "max_time" => match argument.duration()? {
                Duration::ZERO => return Err(argument.error("must be more than zero")),
                time => self.max_time = time,
            },
            "max_delay" => self.max_delay = argument.duration()?,
            "allow_panics" => self.allow_panics = argument.switch()?,
            "memory_checks" => self.memory_checks = argument.switch()?,
            "allow_races" => {
                self.allow_races.extend(argument.list()?.iter().map(|&name| name.to_owned()));
                self.allow_races.sort_unstable();
                self.allow_races.dedup();
            }
            unknown => {
                return Err(SettingsError(format!(
                    "unknown option `{unknown}`: expected `faults`, `sweep`, `cpus`, `runs`, \
                     `max_steps`, `max_time`, `max_delay`, `allow_panics`, `memory_checks` or \
                     `allow_races`"
                )));
            }
        }
        Ok(())
    }
}

impl FromStr for Settings {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        let mut settings = Self::default();
        settings.apply(text)?;
        Ok(settings)
    }
}

/// Writes only what differs from the defaults.
impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let default = Self::default();
        let faults: Vec<_> = self.faults.iter().map(|fault| fault.name()).collect();
        let mode = if self.sweep { "sweep" } else { "faults" };
        let crates: Vec<_> = self.allow_races.iter().map(|name| format!("\"{name}\"")).collect();
        let time = |name, time| format!("{name} = \"{}\"", syntax::duration_text(time));
        let arguments = [
            (!faults.is_empty()).then(|| format!("{mode}({})", faults.join(", "))),
            (self.cpus != default.cpus).then(|| format!("cpus = {}", self.cpus)),
            self.runs.map(|runs| format!("runs = {runs}")),
            (self.max_steps != default.max_steps)
                .then(|| format!("max_steps = {}", self.max_steps)),
            (self.max_time != default.max_time).then(|| time("max_time", self.max_time)),
            (self.max_delay != default.max_delay).then(|| time("max_delay", self.max_delay)),
            self.allow_panics.then(|| "allow_panics".into()),
            (!self.memory_checks).then(|| "memory_checks = false".into()),
            (!crates.is_empty()).then(|| format!("allow_races({})", crates.join(", "))),
        ];
        f.write_str(&arguments.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}
