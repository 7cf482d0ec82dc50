//! The gate's check on the pool's cost, which `ci/timing` runs on one core.
//!
//! It compares CPU time with a peer's in alternating slices, so neither the machine's speed nor
//! its load moves the result much. It also counts allocations.

mod rig;

use joggle_baselines::alloc::{self, Instrumented};
use joggle_pool::Builder;
use rig::flow::{Flow, Load};
use rig::ours::Ours;
use rig::series::{Series, quantile};
use std::process::ExitCode;
use std::time::Duration;

#[global_allocator]
static ALLOCATOR: Instrumented = Instrumented;

/// The `threadpool` crate's CPU time for a job over ours. After a change that is meant to move it,
/// commit the middle of several runs. It varies with the processor, so use the lowest one's.
const COMMITTED_RATIO: f64 = 1.62;

/// The share of the committed ratio that may be lost: three times the most that noise has cost.
const TOLERANCE: f64 = 0.2;

const LOAD: Load = Load { in_flight: 1024, file: None };
const WORKERS: usize = 2;
const ROUNDS: usize = 80;

fn ratio() -> f64 {
    let mut ours = Series::new(Ours::boxed(Builder::new().max_workers(WORKERS)), LOAD);
    let mut peer = Series::new(rig::channel::threadpool(WORKERS, Duration::ZERO), LOAD);
    quantile((0..ROUNDS).map(|_| peer.slice().cpu / ours.slice().cpu), 0.5)
}

/// The allocations of every thread during `jobs` jobs, once the workers have started.
fn allocations(jobs: usize) -> usize {
    let mut ours = Ours::boxed(Builder::new().max_workers(1));
    ours.run(&mut Flow::new(LOAD, jobs));
    let mut flow = Flow::new(LOAD, jobs);
    alloc::count_by_default(true);
    let before = alloc::counts().allocations;
    ours.run(&mut flow);
    alloc::count_by_default(false);
    alloc::counts().allocations - before
}

fn main() -> ExitCode {
    rig::refuse_unfit_build();
    let (ratio, floor) = (ratio(), COMMITTED_RATIO * (1.0 - TOLERANCE));
    let allocations = allocations(100_000);
    println!(
        "threadpool's CPU a job over ours: {ratio:.2} (committed {COMMITTED_RATIO:.2}, \
         floor {floor:.2}, load {:.1}); allocations in 100,000 jobs: {allocations}",
        rig::load()
    );
    let faults = [(ratio < floor, "has become slower"), (allocations > 0, "allocates for jobs")];
    let mut code = ExitCode::SUCCESS;
    for (_, fault) in faults.into_iter().filter(|(found, _)| *found) {
        eprintln!("error: the pool {fault}");
        code = ExitCode::FAILURE;
    }
    code
}
