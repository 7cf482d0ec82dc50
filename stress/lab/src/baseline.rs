//! `joggle baseline`.

use super::console::{self, Format};
use super::{Error, exits, origin, values};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand, value_parser};
use joggle_baselines::check::{self, CYCLES, CycleKind, Outcome, Run};
use joggle_baselines::gate::{Plant, Series};
use joggle_engine::Exit;
use joggle_engine::files::FileError;
use std::path::PathBuf;
use std::process::Command;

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
        #[arg(long, value_name = "CYCLE", value_parser = named(CYCLES, |kind| kind.name))]
        only: Vec<&'static CycleKind>,
        /// Read no baseline, and check only for leaks
        #[arg(long)]
        leaks_only: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Measure the pool and rewrite this platform's baseline, unless it leaks
    Record(Common),
    /// Measure one kind of cycle in this process
    #[command(hide = true)]
    Measure {
        #[arg(value_parser = named(CYCLES, |kind| kind.name))]
        kind: &'static CycleKind,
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
    /// Whether this is the process of one kind of cycle, started by `check` or `record`.
    pub fn is_child(&self) -> bool {
        matches!(self.action, Action::Measure { .. })
    }

    pub fn run(self) -> Result<Exit, Error> {
        match self.action {
            Action::Check { only, leaks_only, common } => {
                let is_wanted = |kind: &&CycleKind| {
                    only.is_empty() || only.iter().any(|it| it.name == kind.name)
                };
                let kinds: Vec<_> = CYCLES.iter().filter(is_wanted).collect();
                common.run(|run| match leaks_only {
                    true => run.check_leaks(&kinds),
                    false => run.check(&kinds, &common.record_command()),
                })
            }
            Action::Record(common) => common.run(|run| run.record()),
            Action::Measure { kind, load } => {
                let series = check::measure_here(kind, load.cycles as usize, load.plant);
                Ok(console::print(&series.map_err(Error::lab)?, Exit::Passed))
            }
        }
    }
}

impl Common {
    fn run(&self, action: impl Fn(Run<'_>) -> Result<Outcome, FileError>) -> Result<Exit, Error> {
        exits::on_interrupt().map_err(Error::lab)?;
        let program = std::env::current_exe().map_err(Error::lab)?;
        let command = |kind: &CycleKind| {
            let mut command = Command::new(&program);
            command.args([
                "baseline",
                "measure",
                kind.name,
                "--cycles",
                &self.load.cycles.to_string(),
            ]);
            command.args(self.load.plant.iter().flat_map(|plant| ["--plant", plant.name()]));
            command
        };
        let outcome = action(Run { dir: self.dir.as_deref(), out: &self.out, command: &command })?;
        if self.format.json {
            console::note(&outcome.note);
        }
        Ok(self.format.print(&outcome, outcome.exit()))
    }

    fn record_command(&self) -> String {
        let dir = self.dir.iter().flat_map(|dir| ["--dir".to_owned(), dir.display().to_string()]);
        origin::command(["baseline", "record"].map(str::to_owned).into_iter().chain(dir))
    }
}
