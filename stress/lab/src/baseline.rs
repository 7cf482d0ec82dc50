//! `joggle baseline`.

use super::{Error, origin};
use clap::{Args, Subcommand};
use joggle_baselines::check::{self, CYCLES, CycleKind, Load, Program, Task, named};
use joggle_engine::Exit;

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
        common: check::Options,
    },
    /// Measure the pool and rewrite this platform's baseline, unless it leaks
    Record(check::Options),
    /// Measure one kind of cycle in this process
    #[command(hide = true)]
    Measure {
        #[arg(value_parser = named(CYCLES, |kind| kind.name))]
        kind: &'static CycleKind,
        #[command(flatten)]
        load: Load,
    },
}

impl Options {
    /// Whether this is the process of one kind of cycle, started by `check` or `record`.
    pub fn is_child(&self) -> bool {
        matches!(self.action, Action::Measure { .. })
    }

    pub fn run(self) -> Result<Exit, Error> {
        let kinds: Vec<_> = CYCLES.iter().map(CycleKind::kind).collect();
        let program = Program { kinds: &kinds, prefix: &["baseline"], pasted: &origin::command };
        match self.action {
            Action::Check { only, leaks_only, common } => {
                let mut wanted = kinds.clone();
                wanted.retain(|kind| only.is_empty() || only.iter().any(|it| it.name == kind.name));
                let task = if leaks_only { Task::CheckLeaks } else { Task::Check };
                common.run(&program, task(&wanted))
            }
            Action::Record(common) => common.run(&program, Task::Record),
            Action::Measure { kind, load } => load.measure(kind.prepare()),
        }
    }
}
