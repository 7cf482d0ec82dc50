//! The `threadpool` crate.

use joggle::pool::{Job, Pool, Promise, Promise::*};

struct ThreadPool(threadpool::ThreadPool);

impl Pool for ThreadPool {
    type Handle = ();
    const PROMISES: &[Promise] =
        &[DropDrains, StartsInOrder, OutlivesPanics, WakesAllWaiters, FreesThreads, FreesMemory];

    fn start(workers: usize) -> Option<Self> {
        Some(Self(threadpool::ThreadPool::new(workers)))
    }
    fn submit(&self, job: Job) -> Option<()> {
        Some(self.0.execute(|| job.run()))
    }
    fn wait_idle(&self) {
        self.0.join();
    }
}

joggle::pool::qualify!(pool: ThreadPool);

#[joggle::test(faults(alloc))]
fn alloc() {
    joggle::pool::check::<ThreadPool>();
}
