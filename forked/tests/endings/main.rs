//! What ends a process that uses the pool, and beside it what must not.

mod allocation;
mod exits;
mod fork;
mod panics;
mod start_up;
mod support;
mod wake_pipe;

#[global_allocator]
static ALLOCATOR: joggle_baselines::alloc::Instrumented = joggle_baselines::alloc::Instrumented;
