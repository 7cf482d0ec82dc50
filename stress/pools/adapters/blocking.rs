//! The `blocking` crate's one global pool.

use joggle::pool::{Job, Pool, Promise};

struct Blocking;

impl Pool for Blocking {
    type Handle = blocking::Task<()>;
    const PROMISES: &[Promise] = &[Promise::DropDrains, Promise::OutlivesPanics];

    fn start(workers: usize) -> Option<Self> {
        // SAFETY: no other thread uses the environment. Each run starts with fresh statics.
        unsafe { std::env::set_var("BLOCKING_MAX_THREADS", workers.to_string()) };
        Some(Self)
    }
    fn submit(&self, job: Job) -> Option<Self::Handle> {
        Some(blocking::unblock(|| job.run()))
    }
    fn detach(task: Self::Handle) {
        task.detach();
    }
    fn wait(&self, task: Self::Handle) {
        futures_lite::future::block_on(task);
    }
    fn cancel(&self, task: Self::Handle) -> bool {
        drop(task);
        false
    }
}

joggle::pool::qualify!(pool: Blocking);

#[joggle::test(faults(alloc))]
fn alloc() {
    joggle::pool::check::<Blocking>();
}
