//! A whole program that checks one cycle of the user's own.

use super::{Kind, Load, Options, Program, Task};
use crate::alloc;
use crate::gate::Work;
use clap::Parser;
use joggle_engine::campaign::give_up;
use joggle_engine::cli::{Error, console, exits};
use joggle_engine::report::shell_command;
use std::env;
use std::process::ExitCode;

const KINDS: [Kind; 1] = [Kind { name: "cycle", has_stored_costs: true }];

/// Check that the pool leaks no thread, descriptor or memory, and costs no more than it did
#[derive(Debug, Parser)]
enum Action {
    /// Fail if the pool leaks, or costs more than this platform's baseline allows
    Check {
        /// Read no baseline, and check only for leaks
        #[arg(long)]
        leaks_only: bool,
        #[command(flatten)]
        options: Options,
    },
    /// Measure the pool and rewrite this platform's baseline, unless it leaks
    Record(Options),
    /// Measure the cycle in this process
    #[command(hide = true)]
    Measure {
        kind: String,
        #[command(flatten)]
        load: Load,
    },
}

/// The `main` of a program with the commands `check` and `record`, as `joggle baseline` has.
///
/// `cycle` must create a pool, give it that many jobs, drain it and drop it. The program's
/// allocator must be [`Instrumented`](alloc::Instrumented). It is started again to take the
/// measurements, so whatever comes before this call is done in both processes, and is not measured.
///
/// ```no_run
/// use joggle_baselines::alloc::Instrumented;
///
/// #[global_allocator]
/// static ALLOCATOR: Instrumented = Instrumented;
///
/// fn main() -> std::process::ExitCode {
///     joggle_baselines::check::main(|jobs| {
///         let (queue, taken) = std::sync::mpsc::channel::<fn()>();
///         let worker = std::thread::spawn(|| taken.into_iter().for_each(|job| job()));
///         (0..jobs).for_each(|_| queue.send(|| ()).unwrap());
///         drop(queue);
///         worker.join().unwrap();
///     })
/// }
/// ```
pub fn main(mut cycle: impl FnMut(usize)) -> ExitCode {
    alloc::on_exhaustion(|| give_up("the check ran out of memory"));
    let program = Program { kinds: &KINDS, prefix: &[], pasted: &pasted };
    let run = |options: Options, task| {
        exits::on_panic(|| options.run(&program, task).unwrap_or_else(Error::report))
    };
    let exit = match Action::try_parse() {
        Ok(Action::Check { leaks_only: true, options }) => run(options, Task::CheckLeaks(&KINDS)),
        Ok(Action::Check { options, .. }) => run(options, Task::Check(&KINDS)),
        Ok(Action::Record(options)) => run(options, Task::Record),
        // A panic here is the pool's, and the parent must see it as one.
        Ok(Action::Measure { load, .. }) => {
            let measured = load.measure(|jobs| {
                cycle(jobs);
                Work { jobs, wake_writes: 0 }
            });
            measured.unwrap_or_else(Error::report)
        }
        Err(usage) => console::usage(&usage),
    };
    exit.into()
}

fn pasted(arguments: Vec<String>) -> String {
    let program = env::args_os().next().unwrap_or_default().to_string_lossy().into_owned();
    shell_command([&program].into_iter().chain(&arguments).map(String::as_str))
}
