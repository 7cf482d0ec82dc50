//! Calls as futures (S6, S9).

use crate::support::*;
use joggle_pool::stage::Reason;
use std::time::{Duration, Instant};

#[test]
fn a_call_gives_the_output() {
    let (_pool, mut attachment, stage) = start(2, 4);
    assert_eq!(Task::new(stage.call(Job::Echo(7))).finish(&mut attachment).unwrap(), 7);
}

#[test]
fn a_panic_fails_that_call_alone() {
    let (_pool, mut attachment, stage) = start(1, 1);
    let error = Task::new(stage.call(Job::Panic)).finish(&mut attachment).unwrap_err();
    assert_eq!(error.reason, Reason::WorkerLost);
    assert_eq!(Task::new(stage.call(Job::Echo(1))).finish(&mut attachment).unwrap(), 1);
}

#[test]
fn a_full_pool_suspends_calls_and_admits_them_in_order() {
    let (_pool, mut attachment, stage) = start(1, 1);
    let (job, latch) = held();
    let holder = Task::suspended(stage.call(job));
    let first = Task::suspended(stage.call(Job::Echo(1)));
    let second = Task::suspended(stage.call(Job::Echo(2)));
    attachment.turn(no_mailbox);
    assert!(!first.is_woken());
    assert_eq!(attachment.timeout(), None, "a full pool is not polled");

    latch.release();
    assert_eq!(holder.finish(&mut attachment).unwrap(), HELD);
    // A slot is free at this moment, but it is not the newcomer's.
    let newcomer = Task::suspended(stage.call(Job::Echo(3)));
    first.await_wake(&mut attachment);
    assert!(!second.is_woken(), "one slot calls one waiter");
    for (task, value) in [(first, 1), (second, 2), (newcomer, 3)] {
        assert_eq!(task.finish(&mut attachment).unwrap(), value);
    }
}

#[test]
fn a_waiter_that_is_called_and_dropped_passes_its_slot_on() {
    let (_pool, mut attachment, stage) = start(1, 1);
    let holder = Task::suspended(stage.call(Job::Echo(0)));
    let first = Task::suspended(stage.call(Job::Echo(1)));
    let second = Task::suspended(stage.call(Job::Echo(2)));
    holder.finish(&mut attachment).unwrap();
    first.await_wake(&mut attachment);
    drop(first);
    assert_eq!(attachment.timeout(), Some(Duration::ZERO));
    assert_eq!(second.finish(&mut attachment).unwrap(), 2);
}

#[test]
fn or_refuse_gives_the_input_back() {
    let (_pool, _attachment, stage) = start(1, 1);
    let _holder = Task::suspended(stage.call(Job::Echo(0)));
    let error = Task::new(stage.call(Job::Echo(5)).or_refuse()).ended().unwrap_err();
    assert!(matches!((error.reason, error.input), (Reason::Saturated(_), Some(Job::Echo(5)))));
}

#[test]
fn dropping_a_call_trips_its_token_and_keeps_its_slot_until_it_returns() {
    let (_pool, mut attachment, stage) = start(1, 1);
    let (job, latch) = held();
    let call = Task::suspended(stage.call(job));
    latch.await_start();
    drop(call);
    let next = Task::suspended(stage.call(Job::Echo(1)));
    attachment.turn(no_mailbox);
    assert!(!next.is_woken());
    assert!(latch.release());
    assert_eq!(next.finish(&mut attachment).unwrap(), 1);
}

#[test]
fn a_deadline_is_noticed_in_the_queue_and_in_line_while_the_worker_is_stuck() {
    let (_pool, mut attachment, stage) = start(1, 2);
    let (job, latch) = held();
    let _holder = Task::suspended(stage.call(job));
    latch.await_start();
    let soon = Instant::now() + Duration::from_millis(2);
    let queued = Task::suspended(stage.call(Job::Echo(1)).deadline(soon));
    let patient = Task::suspended(stage.call(Job::Echo(2)).deadline(soon + HANG * 2));
    let in_line = Task::suspended(stage.call(Job::Echo(3)).deadline(soon));
    for (task, value) in [(in_line, 3), (queued, 1)] {
        assert!(!patient.is_woken());
        let error = task.finish(&mut attachment).unwrap_err();
        assert_eq!(error.reason, Reason::Expired);
        assert!(matches!(error.input, Some(Job::Echo(back)) if back == value));
    }
}

#[test]
fn closing_the_pool_ends_the_wait_for_room() {
    let (pool, mut attachment, stage) = start(1, 1);
    let admitted = Task::suspended(stage.call(Job::Echo(1)));
    let waiting = Task::suspended(stage.call(Job::Echo(2)));
    pool.close();
    let error = waiting.finish(&mut attachment).unwrap_err();
    assert!(matches!((error.reason, error.input), (Reason::Closed, Some(Job::Echo(2)))));
    assert_eq!(admitted.finish(&mut attachment).unwrap(), 1);
}

#[test]
fn shutting_the_pool_down_wakes_every_call() {
    let (pool, mut attachment, stage) = start(1, 4);
    let (job, latch) = held();
    let calls = [job, Job::Echo(1), Job::Echo(2)].map(|job| Task::suspended(stage.call(job)));
    latch.await_start();
    drop(pool.cancel_all());
    for call in calls {
        assert_eq!(call.finish(&mut attachment).unwrap_err().reason, Reason::Closed);
    }
}

#[test]
fn a_stuck_pool_takes_nothing_from_another() {
    let (_stuck_pool, mut stuck_attachment, stuck) = start(1, 1);
    let (_pool, mut attachment, stage) = start(1, 1);
    let (job, latch) = held();
    let _calls = [job, Job::Echo(0)].map(|job| Task::suspended(stuck.call(job)));
    latch.await_start();
    for value in 0..20 {
        assert_eq!(Task::new(stage.call(Job::Echo(value))).finish(&mut attachment).unwrap(), value);
        assert_eq!(stuck_attachment.turn(no_mailbox), 0);
    }
}
