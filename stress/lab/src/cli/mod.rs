//! The command line. Each command has a module, with its options and a `run` that gives the exit.
//!
//! | Shared by the commands | Job |
//! |---|---|
//! | `campaign`, `values` | The options of a campaign, and how their values are read |
//! | `console`, `progress` | Results on standard output; everything else on standard error |
//! | `error` | Why a command could not do its work |
//! | `origin` | The commit under test, and commands that start this program again |

mod baseline;
mod campaign;
mod completions;
mod console;
mod error;
#[allow(dead_code, reason = "no command runs a campaign yet")]
mod origin;
mod progress;
mod replay;
mod report;
mod test;
mod values;

use clap::{Parser, Subcommand};
use error::Error;
use joggle_engine::Exit;

const AFTER_HELP: &str = "\
Examples:
  joggle stress --seed               Search for ten seconds from a fresh seed
  joggle stress --scenario canary    See what a finding looks like
  joggle replay RECORD               Show a recorded failure step by step

Exit codes:
  0  passed
  1  a finding or a regression
  2  bad usage or input
  3  no verdict: the lab failed or was interrupted";

/// A fault-injection and stress-testing lab for thread pools.
#[derive(Debug, Parser)]
#[command(name = "joggle", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Baseline(baseline::Options),
    Replay(replay::Options),
    Test(test::Options),
    Report(report::Options),
    Completions(completions::Options),
}

/// Runs the command that the process's arguments name.
pub fn main() -> Exit {
    if let Some(exit) = test::assist_cargo() {
        return exit;
    }
    let ended = match Cli::parse().command {
        Command::Baseline(options) => options.run(),
        Command::Replay(options) => options.run(),
        Command::Test(options) => options.run(),
        Command::Report(options) => options.run(),
        Command::Completions(options) => options.run(),
    };
    ended.unwrap_or_else(Error::report)
}
