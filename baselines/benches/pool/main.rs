//! The pool beside tokio's `spawn_blocking` and the `blocking` crate, in one run.
//! Run it with `ci/bench pool`.
//!
//! Criterion chooses the number of rounds, and compares our figures with the last run's.
//! Each of its iterations gives
//! every contender a short slice, so the ratios hold on a machine whose speed drifts.

mod cells;
mod contenders;
mod costs;
mod report;
#[path = "../rig/mod.rs"]
mod rig;

use criterion::Criterion;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::time::Duration;

fn main() -> io::Result<()> {
    rig::refuse_unfit_build();
    // Criterion prints to stdout, which is kept for the report.
    let mut out = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    nix::unistd::dup2_stdout(io::stderr())?;

    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(5))
        .configure_from_args();
    let listing = std::env::args().any(|argument| argument == "--list");
    let load = rig::load();
    let (cells, costs) = (cells::run(&mut criterion), costs::run(&mut criterion));
    if cells.is_empty() && costs.is_empty() && !listing {
        eprintln!("error: nothing was measured; `ci/bench pool --list` names the benchmarks");
        std::process::exit(2);
    }
    let report = report::Report::new(cells, costs, [load, rig::load()]);
    // Criterion refuses options that it does not know, so this one comes by the environment.
    match std::env::var_os("JOGGLE_BENCH_JSON") {
        Some(_) => writeln!(out, "{}", serde_json::to_string_pretty(&report)?),
        None => write!(out, "{report}"),
    }
}
