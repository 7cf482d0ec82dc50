//! Closing, draining, cancelling, giving up and dropping (L12, A7 to A9).

use crate::support::*;
use joggle_pool::{
    GaveUpReason, IdError, JobContext, Leftover, Patience, Refusal, ShutdownMode, ShutdownToken,
};
use std::sync::{Mutex, mpsc};
use std::task::Poll;
use std::thread;
use std::time::Instant;

#[test]
fn a_drain_finishes_what_was_admitted() {
    let (pool, _) = task_pool(1, 3);
    let (running, gate) = occupy(&pool, |job| job.is_cancelled());
    let queued = pool.submit(task(|job| job.is_cancelled())).unwrap();
    pool.close();
    assert_eq!(pool.submit(task(|_| true)).unwrap_err().reason, Refusal::Closed);
    gate.open();
    let stopped = pool.shutdown(ShutdownMode::Drain, &Patience::until(Instant::now() + HANG));
    let stopped = stopped.unwrap();
    for id in [running, queued] {
        assert!(matches!(stopped.take_now(id), Ok(Poll::Ready(Ok(false)))));
    }
}

#[test]
fn a_cancel_abandons_the_running_and_gives_back_the_rest_even_after_giving_up() {
    let (pool, mut wakes) = task_pool(1, 3);
    let unread = pool.submit(task(|_| 1)).unwrap();
    await_completion(&pool, &mut wakes, unread);
    let (tell, told) = mpsc::channel();
    let (running, gate) = occupy(&pool, move |job| tell.send(job.is_cancelled()).map_or(0, |()| 2));
    let unstarted = pool.submit(task(|_| 3)).unwrap();

    let gave_up = pool.shutdown(ShutdownMode::Cancel, &Patience::until(Instant::now()));
    let gave_up = gave_up.unwrap_err();
    assert_eq!(gave_up.reason, GaveUpReason::Deadline);
    assert!(matches!(gave_up.pool.take_now(running), Err(IdError::Closed)));

    gate.open();
    let stopped = gave_up.pool.shutdown(ShutdownMode::Cancel, &Patience::FOREVER).unwrap();
    assert_eq!(told.try_recv(), Ok(true));
    let left: Vec<_> = stopped.cancel_all().collect();
    let [Leftover::Unstarted(first, _), Leftover::Unread(second, Ok(1))] = left[..] else {
        panic!("the wrong leftovers came back");
    };
    assert_eq!([first, second], [unstarted, unread]);
}

#[test]
fn a_token_ends_the_wait_from_another_thread() {
    let (pool, mut wakes) = task_pool(1, 1);
    let (_, gate) = occupy(&pool, |_| ());
    let token = ShutdownToken::new();
    let patience = Patience { deadline: None, token: Some(token.clone()) };
    let waiter = thread::spawn(move || pool.shutdown(ShutdownMode::Drain, &patience).unwrap_err());
    wakes.wait(Some(HANG)).expect("closing publishes a wake");
    token.cancel();
    let gave_up = waiter.join().unwrap();
    assert_eq!(gave_up.reason, GaveUpReason::Cancelled);
    gate.open();
}

#[test]
fn a_drop_destroys_everything_and_frees_a_call_that_waits_on_a_queued_input() {
    let census = Census::default();
    let captured = Mutex::new(census.value());
    let operation = move |task: Task<OnDrop>, job: &JobContext<'_>| {
        let _ = &captured;
        task(job)
    };
    let (pool, _) = sized(1, 3).start(operation).unwrap();
    let (output, input) = (census.value(), census.value());
    let (tell, told) = mpsc::channel();
    let (_, gate) = occupy(&pool, move |job| {
        tell.send(job.is_cancelled()).unwrap();
        output
    });
    let bomb = on_drop(|| quiet_panic(()));
    let key = on_drop(move || gate.open());
    pool.submit(task(|_| bomb)).unwrap();
    pool.submit(task(move |_| {
        drop(input);
        key
    }))
    .unwrap();
    let handle = pool.handle();
    drop(pool);
    assert_eq!(told.try_recv(), Ok(true));
    assert_eq!(census.alive(), 0);
    assert_eq!(handle.submit(task(|_| on_drop(|| ()))).unwrap_err().reason, Refusal::Closed);
}

#[test]
fn a_worker_cannot_wait_for_its_own_pool_but_can_drop_it() {
    let (pool, _) = task_pool::<()>(2, 1);
    let (tell, told) = mpsc::channel();
    let handle = pool.handle();
    let end_it = task(move |_| {
        let gave_up = pool.shutdown(ShutdownMode::Drain, &Patience::FOREVER).unwrap_err();
        drop(gave_up.pool);
        tell.send(gave_up.reason).unwrap();
    });
    handle.submit(end_it).unwrap();
    assert_eq!(told.recv_timeout(HANG), Ok(GaveUpReason::OwnWorker));
}
