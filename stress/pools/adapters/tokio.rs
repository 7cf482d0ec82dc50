//! tokio's `spawn_blocking`.

use joggle::pool::{Job, Pool, Promise, Promise::*};
use std::sync::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};

struct Tokio(Handle, Mutex<Option<Runtime>>);

impl Pool for Tokio {
    type Handle = tokio::task::JoinHandle<()>;
    const PROMISES: &[Promise] =
        &[DropJoins, ShutDownJoins, OutlivesPanics, FreesThreads, FreesDescriptors, FreesMemory];

    fn start(workers: usize) -> Option<Self> {
        let runtime = Builder::new_current_thread().max_blocking_threads(workers).build().ok()?;
        Some(Self(runtime.handle().clone(), Mutex::new(Some(runtime))))
    }
    fn submit(&self, job: Job) -> Option<Self::Handle> {
        Some(self.0.spawn_blocking(|| job.run()))
    }
    fn wait(&self, handle: Self::Handle) {
        _ = self.0.block_on(handle);
    }
    fn cancel(&self, handle: Self::Handle) -> bool {
        handle.abort();
        false
    }
    fn shut_down(&self) {
        drop(self.1.lock().unwrap().take());
    }
}

joggle::pool::qualify!(pool: Tokio);

#[joggle::test(faults(alloc))]
fn alloc() {
    joggle::pool::check::<Tokio>();
}
