//! The `joggle` command. Each command has a module, with its options and a `run` that gives the exit.
//!
//! | Shared by the commands | Job |
//! |---|---|
//! | `campaign`, `values` | The options of a campaign, and how their values are read |
//! | `progress` | The progress bar. Other output, errors and exit codes are in `joggle_engine::cli`. |
//! | `debugger` | Replays a record of the pool under gdb or lldb |
//! | `scenarios` | Scenarios by name or path |
//! | `origin` | The commit under test, and commands that start this program again |

mod baseline;
mod campaign;
mod completions;
mod debugger;
mod list;
mod origin;
mod progress;
mod replay;
mod report;
mod scenarios;
mod stress;
mod test;
mod values;

use clap::{CommandFactory, Parser, Subcommand};
use joggle_baselines::alloc::{self, Instrumented};
use joggle_engine::Exit;
use joggle_engine::campaign::{Mode, give_up, is_worker};
use joggle_engine::cli::{Error, console, exits};
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: Instrumented = Instrumented;

const AFTER_HELP: &str = "\
Examples:
  joggle stress --seed               Search for ten seconds from a fresh seed
  joggle stress --scenario canary    See what a finding looks like
  joggle replay RECORD               Show a recorded failure step by step

Exit codes:
  0  passed
  1  a finding or a regression
  2  bad usage or input
  3  no verdict: something could not be judged, or the lab failed or was interrupted";

/// A fault-injection and stress-testing lab for thread pools.
#[derive(Debug, Parser)]
#[command(name = "joggle", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Search the pool's schedules and faults from a seed
    #[command(after_help = stress::STRESS_HELP)]
    Stress(stress::Options),
    Replay(replay::Options),
    /// Fail the 1st, 2nd, ... n-th call that can fail, once and for good
    #[command(after_help = stress::SWEEP_HELP)]
    Sweep(stress::Options),
    Baseline(baseline::Options),
    Report(report::Options),
    List(list::Options),
    Test(test::Options),
    Completions(completions::Options),
}

fn main() -> ExitCode {
    run().into()
}

/// Runs the command that the process's arguments name.
fn run() -> Exit {
    // In a worker, a lack of memory would otherwise look like a crash or like an injected fault.
    alloc::on_exhaustion(|| give_up("the lab ran out of memory"));
    if let Some(exit) = test::assist_cargo() {
        return exit;
    }
    if is_worker() {
        return stress::work().unwrap_or_else(Error::report);
    }
    match Cli::try_parse() {
        // A panic in a measured cycle is the pool's, and its parent must see it as one.
        Ok(Cli { command: Command::Baseline(options) }) if options.is_child() => {
            options.run().unwrap_or_else(Error::report)
        }
        Ok(Cli { command }) => exits::on_panic(|| dispatch(command).unwrap_or_else(Error::report)),
        Err(usage) => console::usage(&usage),
    }
}

fn dispatch(command: Command) -> Result<Exit, Error> {
    match command {
        Command::Stress(options) => options.run(Mode::Stress),
        Command::Sweep(options) => options.run(Mode::Sweep),
        Command::List(options) => options.run(),
        Command::Baseline(options) => options.run(),
        Command::Replay(options) => options.run(),
        Command::Test(options) => options.run(),
        Command::Report(options) => options.run(),
        Command::Completions(options) => options.run(Cli::command()),
    }
}
