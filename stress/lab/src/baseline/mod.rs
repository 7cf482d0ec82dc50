//! `joggle baseline`: repeats cycles of the real pool, and fails on a leak or a rise in cost.
//!
//! | File | Job |
//! |---|---|
//! | `cycles/` | What is repeated |
//! | `child` | A fresh process for each kind of cycle |
//! | `store` | The committed file |
//! | `result`, `text`, `page` | The verdict as JSON, for a terminal and as plots |

mod child;
mod cycles;
mod page;
mod result;
mod store;
mod text;

use super::console::{self, Format};
use super::{Error, origin, values};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand, value_parser};
use cycles::{CYCLES, Row};
use joggle_baselines::gate::{self, Baseline, Plant, Series};
use joggle_engine::{Exit, files};
use result::{Judged, Outcome};
use std::path::PathBuf;
use std::time::Instant;
use store::Store;

const AFTER_HELP: &str = "\
Examples:
  joggle baseline check                  Look for leaks, and compare costs with the stored ones
  joggle baseline check --plant bytes    Leak on purpose, to see the check fail
  joggle baseline record                 Store today's costs";

/// Check that the pool leaks no thread, descriptor or memory, and costs no more than it did
#[derive(Debug, Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Fail if the pool leaks, or costs more than this platform's baseline allows
    Check {
        /// Run only this kind of cycle; may be repeated
        #[arg(long, value_name = "CYCLE", value_parser = named(CYCLES, |row| row.name))]
        only: Vec<&'static Row>,
        #[command(flatten)]
        common: Common,
    },
    /// Measure the pool and rewrite this platform's baseline, unless it leaks
    Record(Common),
    /// Measure one kind of cycle in this process
    #[command(hide = true)]
    Measure {
        #[arg(value_parser = named(CYCLES, |row| row.name))]
        row: &'static Row,
        #[command(flatten)]
        load: Load,
    },
}

#[derive(Debug, Args)]
struct Common {
    /// The folder that holds the baseline files [default: baselines]
    #[arg(long, value_name = "DIR", value_parser = values::path)]
    dir: Option<PathBuf>,
    /// Where to write the HTML page
    #[arg(long, value_name = "DIR", value_parser = values::path, default_value = "joggle-out")]
    out: PathBuf,
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    format: Format,
}

#[derive(Debug, Args)]
struct Load {
    /// How many cycles of each kind to run, from 500 to 100000
    #[arg(long, value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = value_parser!(u32).range(Series::FEWEST_CYCLES as i64..=100_000))]
    cycles: u32,
    /// Leak this in every cycle, to see the check fail
    #[arg(long, value_name = "LEAK")]
    #[arg(value_parser = named(&Plant::ALL, |plant| plant.name()).map(|plant| *plant))]
    plant: Option<Plant>,
}

/// Parses the name of one of `items`.
fn named<T: Sync>(
    items: &'static [T],
    name: fn(&T) -> &'static str,
) -> impl TypedValueParser<Value = &'static T> {
    PossibleValuesParser::new(items.iter().map(name)).map(move |text| {
        items.iter().find(|item| name(item) == text).expect("clap lets only these names through")
    })
}

impl Options {
    pub fn run(self) -> Result<Exit, Error> {
        match self.action {
            Action::Check { only, common } => common.check(&only),
            Action::Record(common) => common.record(),
            Action::Measure { row, load } => {
                Ok(console::print(&child::measure_here(row, &load)?, Exit::Passed))
            }
        }
    }
}

impl Common {
    fn check(&self, only: &[&Row]) -> Result<Exit, Error> {
        let store = Store::open(self.dir.as_deref())?;
        let stored = store.complete()?;
        let wanted = |row: &&Row| only.is_empty() || only.iter().any(|one| one.name == row.name);
        let mut outcome = self.judge(CYCLES.iter().filter(wanted).collect(), stored)?;
        let path = store.path().display();
        outcome.baseline = stored.map(|_| store.path().to_owned());
        outcome.note = match stored {
            Some(_) => format!("Costs were held against {path}."),
            None => format!(
                "There is no baseline for {} at {path}, so only leaks were checked. \
                 `{}` makes one.",
                outcome.platform,
                self.record_command()
            ),
        };
        Ok(self.report(outcome))
    }

    fn record(&self) -> Result<Exit, Error> {
        let store = Store::open(self.dir.as_deref())?;
        let mut outcome = self.judge(CYCLES.iter().collect(), None)?;
        if outcome.passed {
            let figures = |one: &Judged| Some((one.name.to_owned(), one.series.as_ref()?.figures));
            store.replace(outcome.cycles.iter().filter_map(figures).collect())?;
            outcome.note = format!("Recorded in {}.", store.path().display());
            outcome.baseline = Some(store.path().to_owned());
        } else {
            outcome.note = "Nothing was recorded.".to_owned();
        }
        Ok(self.report(outcome))
    }

    fn record_command(&self) -> String {
        let dir = self.dir.iter().flat_map(|dir| ["--dir".to_owned(), dir.display().to_string()]);
        origin::command(["baseline", "record"].map(str::to_owned).into_iter().chain(dir))
    }

    fn judge(&self, rows: Vec<&'static Row>, stored: Option<&Baseline>) -> Result<Outcome, Error> {
        let started = Instant::now();
        let measured = rows.iter().zip(child::measure_all(&rows, &self.load)?);
        let cycles: Vec<_> = measured.map(|(row, it)| Judged::new(row.name, it, stored)).collect();
        Ok(Outcome {
            version: 1,
            platform: gate::platform(),
            passed: cycles.iter().all(Judged::passed),
            seconds: started.elapsed().as_secs_f64(),
            baseline: None,
            note: String::new(),
            page: None,
            cycles,
        })
    }

    /// Writes the page and prints the outcome. A page that cannot be written changes no verdict.
    fn report(&self, mut outcome: Outcome) -> Exit {
        let path = self.out.join("baseline.html");
        match files::write_atomically(&path, page::render(&outcome).as_bytes()) {
            Ok(()) => outcome.page = Some(path),
            Err(error) => console::warn(&format!("the page was not written: {error}")),
        }
        if self.format.json {
            console::note(&outcome.note);
        }
        self.format.print(&outcome, if outcome.passed { Exit::Passed } else { Exit::Found })
    }
}
