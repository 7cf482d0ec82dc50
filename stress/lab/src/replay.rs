//! `joggle replay`.

use super::campaign::Watchdog;
use super::console::{self, Format};
use super::{Error, debugger, origin, stress, test, values};
use clap::Args;
use joggle_engine::campaign::{self, Launcher, ReplayError};
use joggle_engine::files::FileError;
use joggle_engine::report::{self, Replay};
use joggle_engine::{Exit, Record};
use joggle_pool_lab::{HostKind, Setup};
use std::path::PathBuf;
use std::time::Instant;

const AFTER_HELP: &str = "\
If the code has changed so that the recorded choices no longer fail, other schedules of the same
workload are searched. It exits with 1 if any fails, and with 0 if none does.

Example:
  joggle stress --scenario canary --runs 100 --out found
  joggle replay found/*.json";

/// Show a recorded failure step by step
#[derive(Debug, Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// The record of a finding
    #[arg(value_parser = values::path)]
    record: PathBuf,

    /// Make the run under gdb or lldb
    #[arg(long, value_name = "PROGRAM", conflicts_with = "json")]
    debugger: Option<String>,

    /// Make the run in this process, which is what a debugger needs
    #[arg(long, hide = true)]
    in_process: bool,

    #[command(flatten)]
    watchdog: Watchdog,

    /// Write the failure's HTML timeline here
    #[arg(long, value_name = "DIR", value_parser = values::path)]
    out: Option<PathBuf>,

    #[command(flatten)]
    format: Format,

    /// Arguments for Cargo, for the record of a test
    #[arg(last = true, value_name = "CARGO ARGS")]
    cargo: Vec<String>,
}

impl Options {
    pub fn run(self) -> Result<Exit, Error> {
        let record = Record::load(&self.record)?;
        let mut launcher = self.launcher(&record)?;
        launcher.run_timeout = self.watchdog.run_timeout.unwrap_or(launcher.run_timeout);
        let began = Instant::now();
        let replayed = if self.in_process {
            debugger::replay_in_process(&record).map_err(ReplayError::BadRecord)
        } else {
            launcher.interrupted = campaign::catch_interrupts().map_err(Error::lab)?;
            launcher.replay(&record)
        };
        let replayed = replayed.map_err(|error| match error {
            ReplayError::BadRecord(why) => self.refuse(why),
            ReplayError::Lab(why) => Error::lab(why),
        })?;
        let mut replay = Replay::new(&record, replayed, began.elapsed());
        for finding in &mut replay.findings {
            finding.record = Some(self.record.clone());
            finding.commands = vec![self.command()];
            if let Some(Err(error)) =
                self.out.as_ref().map(|out| report::publish_timeline(out, finding))
            {
                console::error(&format!("the timeline could not be written to {error}"));
            }
        }
        Ok(self.format.print(&replay, replay.exit()))
    }

    fn launcher(&self, record: &Record) -> Result<Launcher, Error> {
        match (record.subject.as_str(), &self.debugger) {
            (joggle_pool_lab::SUBJECT, None) => {
                // With no exact steps, it may be a failure that only real threads have.
                let host = if record.digest.is_some() { HostKind::Sim } else { HostKind::Native };
                let setup =
                    Setup { host, scenarios: joggle_scenarios::defaults(), memory_checks: true };
                stress::launcher(&setup, self.watchdog, Default::default())
            }
            (joggle_pool_lab::SUBJECT, Some(program)) => {
                match debugger::start(program, &self.record)? {}
            }
            (test::SUBJECT, None) => {
                Ok(test::Recorded::build_with(record, &self.cargo)?.launcher())
            }
            (test::SUBJECT, Some(debugger)) => {
                Err(test::Recorded::build_with(record, &self.cargo)?.debug(debugger, &self.record))
            }
            (other, _) => Err(self.refuse(format!(
                "subject: it is {other:?}; replay it with the command that was printed beside it"
            ))),
        }
    }

    /// This replay, as a command to paste.
    fn command(&self) -> String {
        let mut words = vec!["replay".to_owned(), self.record.display().to_string()];
        words.extend(self.watchdog.words());
        words.extend((!self.cargo.is_empty()).then(|| "--".to_owned()));
        origin::command(words.iter().chain(&self.cargo))
    }

    fn refuse(&self, why: impl ToString) -> Error {
        FileError::new(&self.record, why).into()
    }
}
