//! Two threads wait in `join`, and each then submits a job that waits for both to have returned.
//!
//! In 1.7.0 the second joiner wakes, sees the first one's new job, and waits again: a hang.
//!
//! From 1.7.1 the first joiner to leave advances a generation, which lets the second go. But a
//! joiner can leave without a notification: `join` sees that there is no work as soon as the worker
//! has lowered `active_count`, and the worker looks for work again before it notifies. If the first
//! joiner wakes spuriously in between and submits its job, the worker finds work and notifies nobody,
//! and the second joiner sleeps on.

use std::sync::{Arc, RwLock, mpsc};
use std::thread;
use std::time::Duration;
use threadpool::ThreadPool;

#[joggle::test]
fn both_return_without_spurious_wakes() {
    joggle::without_faults(join_twice);
}

#[joggle::test]
fn both_return() {
    join_twice();
}

fn join_twice() {
    let pool = ThreadPool::new(2);
    let (release, gate) = mpsc::channel::<()>();
    pool.execute(move || _ = gate.recv());
    let returned = Arc::new(RwLock::new(()));
    let held = returned.write().unwrap();
    let joiners = [(); 2].map(|()| {
        let (pool, returned) = (pool.clone(), returned.clone());
        thread::spawn(move || {
            pool.join();
            pool.execute(move || drop(returned.read()));
        })
    });
    // Time passes only once every other thread is blocked, so both are then waiting.
    thread::sleep(Duration::from_secs(1));
    drop(release);
    for joiner in joiners {
        joiner.join().unwrap();
    }
    drop(held);
}
