//! The `joggle` command.

mod cli;

use joggle_baselines::alloc::Instrumented;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: Instrumented = Instrumented;

fn main() -> ExitCode {
    cli::main().into()
}
