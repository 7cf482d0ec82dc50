//! rayon's `ThreadPool::spawn`.

use joggle::pool::{Job, Pool, Promise, Promise::*};

struct Rayon(rayon::ThreadPool);

impl Pool for Rayon {
    type Handle = ();
    const PROMISES: &[Promise] = &[DropDrains, OutlivesPanics, MayBeDroppedByJob, FreesThreads];

    fn start(workers: usize) -> Option<Self> {
        // Without a handler, a job's panic aborts the process by design.
        let builder = rayon::ThreadPoolBuilder::new().num_threads(workers).panic_handler(drop);
        builder.build().ok().map(Self)
    }
    fn submit(&self, job: Job) -> Option<()> {
        Some(self.0.spawn(|| job.run()))
    }
}

joggle::pool::qualify!(pool: Rayon);

#[joggle::test(faults(alloc))]
fn alloc() {
    joggle::pool::check::<Rayon>();
}
