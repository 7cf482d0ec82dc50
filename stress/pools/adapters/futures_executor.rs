//! futures-executor's `ThreadPool`. It does not claim to outlive a panic, and is held to that only to
//! show what happens.

use futures_executor::ThreadPool;
use joggle::pool::{Job, Pool, Promise, Promise::*};

struct Futures(ThreadPool);

impl Pool for Futures {
    type Handle = ();
    const PROMISES: &[Promise] =
        &[DropDrains, StartsInOrder, OutlivesPanics, MayBeDroppedByJob, FreesThreads, FreesMemory];

    fn start(workers: usize) -> Option<Self> {
        ThreadPool::builder().pool_size(workers).create().ok().map(Self)
    }
    fn submit(&self, job: Job) -> Option<()> {
        Some(self.0.spawn_ok(async { job.run() }))
    }
}

joggle::pool::qualify!(pool: Futures);

#[joggle::test(faults(alloc))]
fn alloc() {
    joggle::pool::check::<Futures>();
}
