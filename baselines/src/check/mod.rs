//! Repeats cycles of a pool, and fails on a leak or a rise in cost. [`main`] does so for your own
//! pool, and `joggle baseline` for Joggle's.
//!
//! | File | Job |
//! |---|---|
//! | `options`, `program` | The options of both commands, and the one that [`main`] makes |
//! | `cycles/` | What `joggle baseline` repeats |
//! | `child` | A fresh process for each kind of cycle |
//! | `store` | The committed file |
//! | `outcome`, `page` | The verdict as JSON, as text and as plots |

mod child;
#[cfg(feature = "pool-cycles")]
mod cycles;
mod options;
mod outcome;
mod page;
mod program;
mod store;

#[cfg(feature = "pool-cycles")]
pub use cycles::{CYCLES, CycleKind};
pub use options::{Load, Options, Program, Task, named};
pub use program::main;

use crate::gate::{self, Baseline};
use joggle_engine::Exit;
use joggle_engine::files::FileError;
use joggle_engine::report;
use outcome::{Judged, Outcome};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use store::Store;

/// A kind of cycle, as a check knows it.
#[derive(Debug, Clone, Copy)]
pub struct Kind {
    /// Its name in a baseline file and on the command line.
    pub name: &'static str,
    /// Whether a baseline file has its costs. Otherwise it is checked only for leaks.
    pub has_stored_costs: bool,
}

/// A run of the cycles. Its methods fail, before measuring anything, on a file that is wrong.
struct Run<'a> {
    /// Every kind that there is.
    kinds: &'a [Kind],
    /// The folder of baseline files, if the user named one.
    dir: Option<&'a Path>,
    /// Where to write the page.
    out: &'a Path,
    /// The command whose process measures the kind with this name.
    command: &'a dyn Fn(&str) -> Command,
}

impl Run<'_> {
    /// Checks these kinds for leaks, and their costs against the stored ones.
    ///
    /// A folder of baselines that lacks this platform's file gives no pass, or losing the file would
    /// silently turn the check of costs off. `record_command` is how the user can make one.
    fn check(&self, kinds: &[Kind], record_command: &str) -> Result<Outcome, FileError> {
        let store = Store::open(self.dir)?;
        let (stored, path) = (store.complete(self.kinds, record_command)?, store.path().display());
        let mut outcome = self.judge(kinds, stored)?;
        if stored.is_some() {
            outcome.baseline = Some(store.path().to_owned());
            outcome.note = format!("Costs were held against {path}.");
        } else {
            outcome.note = format!(
                "There is no baseline for {} at {path}, so only leaks were checked. \
                 `{record_command}` makes one.",
                gate::platform()
            );
            if store.has_folder() {
                outcome.withhold_pass("To pass without one, add --leaks-only.");
            }
        }
        Ok(self.publish(outcome))
    }

    /// Checks these kinds for leaks, and reads no baseline.
    fn check_leaks(&self, kinds: &[Kind]) -> Result<Outcome, FileError> {
        let mut outcome = self.judge(kinds, None)?;
        outcome.note = "Only leaks were checked.".to_owned();
        Ok(self.publish(outcome))
    }

    /// Measures every kind and stores its costs, unless any leaks.
    fn record(&self) -> Result<Outcome, FileError> {
        let store = Store::open(self.dir)?;
        let mut outcome = self.judge(self.kinds, None)?;
        let figures = |one: &Judged| Some((one.name.to_owned(), one.series.as_ref()?.figures));
        let stored =
            self.kinds.iter().zip(&outcome.cycles).filter(|(kind, _)| kind.has_stored_costs);
        let figures = stored.filter_map(|(_, one)| figures(one)).collect();
        match (outcome.exit() == Exit::Passed).then(|| store.replace(figures)) {
            Some(Ok(())) => {
                outcome.note = format!("Recorded in {}.", store.path().display());
                outcome.baseline = Some(store.path().to_owned());
            }
            Some(Err(error)) => outcome.withhold_pass(&format!("Nothing was recorded: {error}.")),
            None => outcome.note = "Nothing was recorded.".to_owned(),
        }
        Ok(self.publish(outcome))
    }

    fn page(&self) -> PathBuf {
        self.out.join("baseline.html")
    }

    fn judge(&self, kinds: &[Kind], stored: Option<&Baseline>) -> Result<Outcome, FileError> {
        report::ensure_replaceable(&self.page())?;
        let began = Instant::now();
        let measured =
            child::measure_all(kinds.iter().map(|kind| (self.command)(kind.name)).collect());
        let cycles =
            kinds.iter().zip(measured).map(|(kind, it)| Judged::new(kind.name, it, stored));
        Ok(Outcome::new(cycles.collect(), began.elapsed().as_secs_f64()))
    }

    fn publish(&self, mut outcome: Outcome) -> Outcome {
        match report::save(&self.page(), &page::render(&outcome)) {
            Ok(()) => outcome.page = Some(self.page()),
            Err(error) => {
                outcome.withhold_pass(&format!("The page could not be written to {error}."))
            }
        }
        outcome
    }
}
