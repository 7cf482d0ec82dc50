//! Joggle's own pool. It has no blocking wait, so waiting threads take turns at its wake pipe.
//! A job whose handle is let go keeps its slot, so there are slots for a whole workload.

use joggle::pool::{Job, Pool, Promise, Promise::*};
use joggle_pool::{Builder, Cancelled, Handle, JobId, Patience, ShutdownMode, WakeReader};
use std::sync::{Condvar, Mutex};
use std::task::Poll;

struct Joggle {
    pool: Mutex<Option<joggle_pool::Pool<Job, ()>>>,
    handle: Handle<Job, ()>,
    wakes: Mutex<Option<WakeReader>>,
    drained: Condvar,
}

impl Pool for Joggle {
    type Handle = JobId;
    #[rustfmt::skip]
    const PROMISES: &[Promise] = &[
        DropJoins, DropDiscards, ShutDownJoins, ShutDownDrains, StartsInOrder, OutlivesPanics,
        MayBeDroppedByJob, FreesThreads, FreesDescriptors, FreesMemory,
    ];

    fn start(workers: usize) -> Option<Self> {
        let builder = Builder::new().max_workers(workers).max_jobs(32);
        let (pool, wakes) = builder.start(|job: Job, _| job.run()).ok()?;
        let (handle, wakes) = (pool.handle(), Mutex::new(Some(wakes)));
        Some(Self { pool: Mutex::new(Some(pool)), handle, wakes, drained: Condvar::new() })
    }
    fn submit(&self, job: Job) -> Option<JobId> {
        self.handle.submit(job).ok()
    }
    fn wait(&self, id: JobId) {
        let mut wakes = self.wakes.lock().unwrap();
        while matches!(self.handle.take_now(id), Ok(Poll::Pending)) {
            let Some(mut reader) = wakes.take() else {
                wakes = self.drained.wait(wakes).unwrap();
                continue;
            };
            drop(wakes);
            reader.wait(None);
            wakes = self.wakes.lock().unwrap();
            *wakes = Some(reader);
            self.drained.notify_all();
        }
    }
    fn cancel(&self, id: JobId) -> bool {
        matches!(self.handle.cancel(id), Ok(Cancelled::Queued(_)))
    }
    fn shut_down(&self) {
        let pool = self.pool.lock().unwrap().take().unwrap();
        _ = pool.shutdown(ShutdownMode::Drain, &Patience::FOREVER);
    }
}

joggle::pool::qualify!(pool: Joggle);

#[joggle::test(faults(alloc))]
fn alloc() {
    joggle::pool::check::<Joggle>();
}
