//! blocking 1.3.0 unwraps a failed spawn while it holds the pool's lock, which poisons the lock for
//! every later job.

use futures_lite::future::block_on;
use joggle::{Calls, Fault};
use std::sync::mpsc;

#[joggle::test]
fn the_pool_outlives_one_failed_spawn() {
    let (started, running) = mpsc::channel();
    let (release, gate) = mpsc::channel::<()>();
    let mut busy = Box::pin(blocking::unblock(move || {
        started.send(()).unwrap();
        gate.recv().unwrap_err();
    }));
    block_on(futures_lite::future::poll_once(&mut busy));
    running.recv().unwrap();

    let script = joggle::fail(Fault::Spawn, Calls::nth(1));
    // Whatever becomes of this job, the next must not suffer for it.
    let _ = std::panic::catch_unwind(|| {
        block_on(futures_lite::future::poll_once(blocking::unblock(|| ())))
    });
    assert_eq!(script.fired(), 1);
    drop(release);
    assert_eq!(block_on(blocking::unblock(|| 7)), 7);
}
