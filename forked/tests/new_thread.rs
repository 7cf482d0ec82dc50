//! std allocates on a new thread before the thread's body runs. Failing that needs an allocator
//! that picks a thread by its name, and so a test program of its own.

use joggle_baselines::alloc::{self, Instrumented, Mode};
use joggle_forked::{Ending, reached, run};
use joggle_pool::Builder;
use nix::libc;
use std::alloc::{GlobalAlloc, Layout};

struct StarvesWorkers;

fn on_a_worker() -> bool {
    let mut name = [0_u8; 64];
    // SAFETY: the thread is the caller, and the buffer is as long as stated.
    unsafe { libc::pthread_getname_np(libc::pthread_self(), name.as_mut_ptr().cast(), name.len()) };
    name.starts_with(b"joggle-worker")
}

// SAFETY: every call is passed on unchanged.
unsafe impl GlobalAlloc for StarvesWorkers {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let _counted = on_a_worker().then(|| {
            alloc::fail_after(Some(0));
            alloc::enter(Mode::Counted)
        });
        // SAFETY: the caller keeps the same contract.
        unsafe { Instrumented.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { Instrumented.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: StarvesWorkers = StarvesWorkers;

#[test]
fn an_allocation_failing_as_a_worker_begins_aborts() {
    run(|| {
        reached();
        drop(Builder::new().max_workers(1).start(|(), _| ()));
    })
    .ends(Ending::ABORT)
    .says("memory allocation of");
}
