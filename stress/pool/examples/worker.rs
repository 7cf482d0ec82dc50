//! A campaign's worker with no command line around it, which is much quicker to build again.
//! `joggle` starts it in its own place when `JOGGLE_WORKER_PROGRAM` names it, as `ci/mutants` does.

use joggle_baselines::alloc::Instrumented;

#[global_allocator]
static ALLOCATOR: Instrumented = Instrumented;

fn main() -> std::io::Result<()> {
    joggle_pool_lab::serve()
}
