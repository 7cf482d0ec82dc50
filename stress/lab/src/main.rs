//! The `joggle` command.

use clap::Parser;

/// A fault-injection and stress-testing lab for thread pools.
#[derive(Debug, Parser)]
#[command(name = "joggle", version)]
struct Cli {}

fn main() {
    Cli::parse();
}
