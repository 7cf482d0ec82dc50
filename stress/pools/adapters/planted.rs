//! The one planted fault that takes an instrumented build to see. stress/joggle/tests/pool.rs has
//! the others.

use joggle::pool::{Job, Pool, Promise};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

/// A thread for each job, of which only so many run. A waiter polls a flag that the job sets.
struct Flagged<const IS_RELAXED: bool>(Arc<(Mutex<usize>, Condvar)>);

impl<const IS_RELAXED: bool> Pool for Flagged<IS_RELAXED> {
    type Handle = Arc<AtomicBool>;
    const PROMISES: &[Promise] = &[Promise::DropDrains];

    fn start(workers: usize) -> Option<Self> {
        Some(Self(Arc::new((Mutex::new(workers), Condvar::new()))))
    }
    fn submit(&self, job: Job) -> Option<Self::Handle> {
        let (slots, done) = (Arc::clone(&self.0), Arc::new(AtomicBool::new(false)));
        let handle = Arc::clone(&done);
        thread::spawn(move || {
            *slots.1.wait_while(slots.0.lock().unwrap(), |free| *free == 0).unwrap() -= 1;
            job.run();
            done.store(true, if IS_RELAXED { Ordering::Relaxed } else { Ordering::Release });
            *slots.0.lock().unwrap() += 1;
            slots.1.notify_one();
        });
        Some(handle)
    }
    fn wait(&self, done: Self::Handle) {
        while !done.load(Ordering::Acquire) {
            thread::sleep(Duration::from_millis(20));
        }
    }
}

#[joggle::test]
fn relaxed() {
    joggle::pool::check::<Flagged<true>>();
}

#[joggle::test]
fn released() {
    joggle::pool::check::<Flagged<false>>();
}
