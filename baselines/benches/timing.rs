//! The gate's check on the pool's cost, which `ci/timing` runs on one core.
//!
//! It compares the CPU time of an awaited call with that of tokio's `spawn_blocking` in alternating
//! slices, so neither the machine's speed nor its load moves the result much. It also counts
//! allocations.

#[allow(dead_code, reason = "the pool benchmark uses the rest")]
mod rig;

use joggle_baselines::alloc::{self, Instrumented};
use joggle_pool::Builder;
use rig::contender;
use rig::job::{Job, Load};
use rig::series::{Series, quantile};
use std::process::ExitCode;
use std::time::Duration;

#[global_allocator]
static ALLOCATOR: Instrumented = Instrumented;

/// The CPU time of `spawn_blocking` for a job over ours. After a change that is meant to move it,
/// commit the middle of several runs. It varies with the processor, so use the lowest one's.
const COMMITTED_RATIO: f64 = 1.15;

/// The share of the committed ratio that may be lost to noise.
const TOLERANCE: f64 = 0.25;

const LOAD: Load = Load { tasks: 128, job: Job::Nothing, rare_job: None };
const ROUNDS: usize = 40;

fn ratio() -> f64 {
    // What a spin costs depends on what else the core is running.
    let mut ours = Series::new(contender::joggle(Builder::new().spin(Duration::ZERO)), LOAD);
    let mut peer = Series::new(contender::tokio(), LOAD);
    quantile((0..ROUNDS).map(|_| peer.slice().cpu / ours.slice().cpu), 0.5)
}

/// The allocations of every thread during `jobs` jobs, once the worker has started. There is no
/// runtime here, since tokio's own queues grow at moments of their choosing.
fn allocations(jobs: usize) -> usize {
    let builder = Builder::new().max_workers(1);
    let (pool, mut wakes) = builder.start(|job: Job, _| job.run()).expect("the pool starts");
    let mut run_one = || {
        let id = pool.submit(Job::Nothing).expect("a slot is free");
        while pool.take_now(id).expect("the job is ours").is_pending() {
            wakes.wait(None);
        }
    };
    run_one();
    alloc::count_by_default(true);
    let before = alloc::counts().allocations;
    (0..jobs).for_each(|_| run_one());
    alloc::count_by_default(false);
    alloc::counts().allocations - before
}

fn main() -> ExitCode {
    rig::refuse_unfit_build();
    let (ratio, floor) = (ratio(), COMMITTED_RATIO * (1.0 - TOLERANCE));
    let allocations = allocations(10_000);
    println!(
        "spawn_blocking's CPU a job over ours: {ratio:.2} (committed {COMMITTED_RATIO:.2}, \
         floor {floor:.2}, load {:.1}); allocations in 10,000 jobs: {allocations}",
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
