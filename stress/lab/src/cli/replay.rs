//! `joggle replay`.

use super::console::Format;
use super::{Error, test, values};
use clap::Args;
use joggle_engine::campaign::ReplayError;
use joggle_engine::replay::Replayed;
use joggle_engine::report::{Count, Plain};
use joggle_engine::{Exit, Record, Verdict};
use std::fmt;
use std::path::PathBuf;

/// Show a recorded failure step by step
#[derive(Debug, Args)]
pub struct Options {
    /// The record of a finding
    #[arg(value_parser = values::path)]
    record: PathBuf,

    /// Make the run of a marked test under gdb or lldb
    #[arg(long, value_name = "PROGRAM", conflicts_with = "json")]
    debugger: Option<String>,

    #[command(flatten)]
    format: Format,
}

impl Options {
    pub fn run(self) -> Result<Exit, Error> {
        let record = Record::load(&self.record)?;
        let launcher = match (record.subject.as_str(), &self.debugger) {
            (test::SUBJECT, None) => test::Recorded::build(&record)?.launcher(),
            (test::SUBJECT, Some(debugger)) => {
                return Err(test::Recorded::build(&record)?.debug(debugger, &self.record));
            }
            (other, _) => {
                return Err(Error::bad_input(format!(
                    "the record is of {other:?}; replay it with the command printed beside it"
                )));
            }
        };
        let replayed = launcher.replay(&record).map_err(|error| match error {
            ReplayError::BadRecord(why) => Error::bad_input(why),
            ReplayError::Lab(why) => Error::lab(why),
        })?;
        let verdict = match replayed.verdict {
            Verdict::Passed => Exit::Passed,
            Verdict::Broke(_) => Exit::Found,
            Verdict::LabFailed(_) => Exit::LabFailed,
        };
        Ok(self.format.print(&Shown(replayed), verdict))
    }
}

#[derive(serde::Serialize)]
struct Shown(Replayed);

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Replayed { fits, searched, verdict, trace, .. } = &self.0;
        trace.fmt(f)?;
        if !fits {
            let others = Count(*searched, "other schedule");
            writeln!(f, "\nThe record no longer fits the code. {others} searched.")?;
        }
        match verdict {
            Verdict::Passed => writeln!(f, "\nPASSED"),
            Verdict::LabFailed(why) => writeln!(f, "\nNO VERDICT: {}", Plain(why)),
            Verdict::Broke(broke) => {
                let [clause, cause, message] =
                    [&broke.clause, &broke.cause, &broke.message].map(|text| Plain(text));
                writeln!(f, "\nFINDING {clause} ({cause}): {message}")
            }
        }
    }
}
