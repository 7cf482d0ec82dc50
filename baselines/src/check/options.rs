//! What the commands that check baselines have in common.

use super::{Kind, Run, child};
use crate::gate::{Cycle, Plant, Series};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use joggle_engine::Exit;
use joggle_engine::cli::console::{self, Format};
use joggle_engine::cli::{self, Error, exits};
use std::path::PathBuf;
use std::process::Command;

/// The program that is running.
pub struct Program<'a> {
    /// Every kind of cycle that it has.
    pub kinds: &'a [Kind],
    /// The arguments that come before `check`, `record` or `measure`.
    pub prefix: &'a [&'a str],
    /// Makes a command that the user can paste to run it with these arguments.
    pub pasted: &'a dyn Fn(Vec<String>) -> String,
}

/// What the user has asked for.
#[derive(Debug, Clone, Copy)]
pub enum Task<'a> {
    /// Check these kinds for leaks, and their costs against the stored ones.
    Check(&'a [Kind]),
    /// Check these kinds for leaks, and read no baseline.
    CheckLeaks(&'a [Kind]),
    /// Measure every kind and store its costs, unless any leaks.
    Record,
}

/// The options of `check` and `record`.
#[derive(Debug, Args)]
#[group(id = "baseline")]
pub struct Options {
    /// The folder that holds the baseline files [default: baselines]
    #[arg(long, value_name = "DIR", value_parser = cli::path)]
    dir: Option<PathBuf>,
    /// Where to write the HTML page
    #[arg(long, value_name = "DIR", value_parser = cli::path, default_value = "joggle-out")]
    out: PathBuf,
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    format: Format,
}

/// What each measuring process does.
#[derive(Debug, Args)]
pub struct Load {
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
pub fn named<T: Sync>(
    items: &'static [T],
    name: fn(&T) -> &'static str,
) -> impl TypedValueParser<Value = &'static T> {
    PossibleValuesParser::new(items.iter().map(name)).map(move |text| {
        items.iter().find(|item| name(item) == text).expect("clap lets only these names through")
    })
}

impl Options {
    /// Does the task and prints its outcome. For each kind it starts the program again, with
    /// `measure`, the kind's name and the options of a [`Load`].
    pub fn run(&self, program: &Program<'_>, task: Task<'_>) -> Result<Exit, Error> {
        exits::on_interrupt().map_err(Error::lab)?;
        let path = std::env::current_exe().map_err(Error::lab)?;
        let command = |kind: &str| {
            let mut command = Command::new(&path);
            command.args(program.prefix).args(["measure", kind]);
            command.args(["--cycles", &self.load.cycles.to_string()]);
            command.args(self.load.plant.iter().flat_map(|plant| ["--plant", plant.name()]));
            command
        };
        let (dir, out) = (self.dir.as_deref(), &self.out);
        let run = Run { kinds: program.kinds, dir, out, command: &command };
        let outcome = match task {
            Task::Check(kinds) => run.check(kinds, &self.record_command(program)),
            Task::CheckLeaks(kinds) => run.check_leaks(kinds),
            Task::Record => run.record(),
        }?;
        if self.format.json {
            console::note(&outcome.note);
        }
        Ok(self.format.print(&outcome, outcome.exit()))
    }

    fn record_command(&self, program: &Program<'_>) -> String {
        let words = program.prefix.iter().chain(&["record"]).map(|&word| word.to_owned());
        let dir = self.dir.iter().flat_map(|dir| ["--dir".to_owned(), dir.display().to_string()]);
        (program.pasted)(words.chain(dir).collect())
    }
}

impl Load {
    /// Measures `cycle` in this process, and prints the series for the one that started it.
    pub fn measure(&self, cycle: impl Cycle) -> Result<Exit, Error> {
        let series = child::measure_here(cycle, self.cycles as usize, self.plant);
        Ok(console::print(&series.map_err(Error::lab)?, Exit::Passed))
    }
}
