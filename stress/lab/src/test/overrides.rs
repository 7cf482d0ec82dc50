//! The settings that the command line gives to every test.

use clap::Args;
use joggle_abi::{Fault, Settings, SettingsError};
use std::time::Duration;

/// They outrank the attribute and Cargo.toml.
#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Settings for every test")]
pub(super) struct Overrides {
    /// Also inject these faults: spawn, descriptors, eintr, short_io, full_pipe, alloc, stall,
    /// network, disk
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = fault)]
    faults: Vec<Fault>,

    /// Fail the 1st, 2nd, ... n-th call that these faults can strike, once and for good
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = fault)]
    #[arg(conflicts_with = "faults")]
    sweep: Vec<Fault>,

    /// A run with more steps is too long [default: 2_000_000_000]
    #[arg(long, value_name = "N", value_parser = crate::values::runs)]
    max_steps: Option<u64>,

    /// A run that uses more processor time is too long [default: 30s]
    #[arg(long, value_name = "T", value_parser = crate::values::duration)]
    max_time: Option<Duration>,

    /// A sleep or timeout that is shorter may pass before other threads have run [default: 10ms]
    #[arg(long, value_name = "T", value_parser = delay)]
    max_delay: Option<Duration>,

    /// A panic on another thread is a finding only if it fails the test
    #[arg(long)]
    allow_panics: bool,

    /// Give no stale reads and look for no data races, for speed
    #[arg(long)]
    no_memory_checks: bool,
}

fn fault(text: &str) -> Result<Fault, SettingsError> {
    text.trim().to_lowercase().replace('-', "_").parse()
}

fn delay(text: &str) -> Result<Duration, SettingsError> {
    Ok(format!("max_delay = {text:?}").parse::<Settings>()?.max_delay)
}

impl Overrides {
    pub(super) fn apply(&self, settings: &mut Settings) {
        if !self.sweep.is_empty() {
            (settings.faults, settings.sweep) = (self.sweep.clone(), true);
        } else if !self.faults.is_empty() {
            settings.faults.extend(&self.faults);
            settings.sweep = false;
        }
        settings.faults.sort_unstable();
        settings.faults.dedup();
        settings.max_steps = self.max_steps.unwrap_or(settings.max_steps);
        settings.max_time = self.max_time.unwrap_or(settings.max_time);
        settings.max_delay = self.max_delay.unwrap_or(settings.max_delay);
        settings.allow_panics |= self.allow_panics;
        settings.memory_checks &= !self.no_memory_checks;
    }

    /// The options as they would be typed.
    pub(super) fn words(&self) -> Vec<String> {
        let names = |faults: &[Fault]| {
            let names: Vec<_> = faults.iter().map(|fault| fault.name()).collect();
            Some(names.join(",")).filter(|names| !names.is_empty())
        };
        let time = |time| humantime::format_duration(time).to_string().replace(' ', "");
        let valued = [
            ("--faults", names(&self.faults)),
            ("--sweep", names(&self.sweep)),
            ("--max-steps", self.max_steps.map(|steps| steps.to_string())),
            ("--max-time", self.max_time.map(time)),
            ("--max-delay", self.max_delay.map(time)),
        ];
        let valued = valued.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]));
        let switches =
            [("--allow-panics", self.allow_panics), ("--no-memory-checks", self.no_memory_checks)];
        let switches = switches.into_iter().filter(|(_, on)| *on).map(|(name, _)| name.to_owned());
        valued.flatten().chain(switches).collect()
    }
}
