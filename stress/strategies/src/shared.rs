//! Threads, locks and variables, from std or from shuttle.

#[cfg(feature = "shuttle")]
use shuttle::{sync, thread};
#[cfg(not(feature = "shuttle"))]
use std::{sync, thread};

use std::sync::Arc;
use sync::atomic::{AtomicI32, Ordering::SeqCst};
pub(crate) use sync::{Condvar, Mutex};

/// What one thread does with the shared state.
pub(crate) type Role<S> = fn(&S);

/// Starts a thread for each role in order, joins them all, and gives the state back.
pub(crate) fn run<S: Send + Sync + 'static>(state: S, roles: &[Role<S>]) -> Arc<S> {
    let state = Arc::new(state);
    let start = |&role: &Role<S>| {
        let state = Arc::clone(&state);
        thread::spawn(move || role(&state))
    };
    let threads: Vec<_> = roles.iter().map(start).collect();
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    state
}

/// An integer that threads share without a lock. It begins as 0.
#[derive(Default)]
pub(crate) struct Int(AtomicI32);

impl Int {
    pub(crate) fn new(value: i32) -> Self {
        Self(AtomicI32::new(value))
    }

    pub(crate) fn get(&self) -> i32 {
        self.0.load(SeqCst)
    }

    pub(crate) fn set(&self, value: i32) {
        self.0.store(value, SeqCst);
    }

    /// Adds in one step, and gives the sum.
    pub(crate) fn add(&self, more: i32) -> i32 {
        self.0.fetch_add(more, SeqCst) + more
    }

    /// Adds with a load and then a store, as C's `+=` does, and gives the sum.
    pub(crate) fn add_in_two_steps(&self, more: i32) -> i32 {
        let sum = self.get() + more;
        self.set(sum);
        sum
    }

    pub(crate) fn swap(&self, value: i32) -> i32 {
        self.0.swap(value, SeqCst)
    }

    pub(crate) fn compare_exchange(&self, expected: i32, new: i32) -> Result<i32, i32> {
        self.0.compare_exchange(expected, new, SeqCst, SeqCst)
    }
}
