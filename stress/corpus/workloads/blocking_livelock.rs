//! After a failed spawn, blocking lowers its thread limit so that it stops trying. From 1.6.1 to
//! 1.7.0, `grow_pool` reads the limit once, before its loop, and so tries for ever with the lock held.

use futures_lite::future::block_on;
use joggle::{Calls, Fault};
use std::sync::mpsc;

#[joggle::test]
fn spawns_keep_failing_while_the_worker_is_busy() {
    let (started, running) = mpsc::channel();
    let (release, gate) = mpsc::channel::<()>();
    let busy = blocking::unblock(move || {
        started.send(()).unwrap();
        gate.recv().unwrap_err();
    });
    running.recv().unwrap();

    let _script = joggle::fail(Fault::Spawn, Calls::ALL);
    let queued = blocking::unblock(|| 7);
    drop(release);
    block_on(busy);
    assert_eq!(block_on(queued), 7);
}
