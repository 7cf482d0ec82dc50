//! The release and the drain (S5, S7).

use crate::support::*;
use joggle_pool::stage::{Reason, Released};
use joggle_pool::{Patience, ShutdownMode};
use std::time::{Duration, Instant};

#[test]
fn a_release_cancels_everything_while_a_worker_is_still_blocked() {
    let (pool, attachment, stage) = start(1, 2);
    let owner = stage.new_owner();
    let (job, latch) = held();
    let running = Task::suspended(owner.call(job));
    latch.await_start();
    let others = [1, 2].map(|value| Task::suspended(stage.call(Job::Echo(value))));

    let Released { cancelled, still_running, .. } = attachment.release();
    assert_eq!((cancelled, still_running), (3, 1));
    for call in others.into_iter().chain([running]) {
        assert_eq!(call.ended().unwrap_err().reason, Reason::Retired);
    }
    assert!(owner.is_retired() && stage.new_owner().is_retired());
    assert_eq!(Task::new(stage.call(Job::Echo(3))).ended().unwrap_err().reason, Reason::Retired);

    drop((owner, stage));
    assert!(latch.release());
    let stopped = pool.shutdown(ShutdownMode::Drain, &Patience::FOREVER).unwrap();
    assert_eq!(stopped.cancel_all().count(), 0, "the stage left nothing in the pool");
}

#[test]
fn dropping_the_attachment_releases_it() {
    let (_pool, attachment, stage) = start(1, 1);
    let mut owner = stage.new_owner();
    let listener = Task::suspended(owner.notice());
    drop(attachment);
    assert_eq!(listener.ended(), Err(Reason::Retired));
}

#[test]
fn a_drain_lets_an_owner_finish_and_ends_when_it_has() {
    let (_pool, mut attachment, stage) = start(1, 1);
    let owner = stage.new_owner();
    let (job, latch) = held();
    let call = Task::suspended(owner.call(job));
    attachment.begin_drain(Instant::now() + HANG * 2);
    assert!(!latch.release());
    assert_eq!(call.finish(&mut attachment).unwrap(), HELD);
    assert_eq!(Task::new(owner.call(Job::Echo(1))).finish(&mut attachment).unwrap(), 1);
    attachment.turn(no_mailbox);
    assert_eq!(attachment.drained(), None);

    drop(owner);
    next_turn(&mut attachment, no_mailbox);
    assert_eq!(attachment.drained(), Some(Released::default()));
    assert_eq!(attachment.timeout(), None);
}

#[test]
fn the_grace_deadline_abandons_what_is_left() {
    let (_pool, mut attachment, stage) = start(1, 1);
    let (job, latch) = held();
    let call = Task::suspended(stage.call(job));
    latch.await_start();
    let deadline = Instant::now() + Duration::from_millis(2);
    attachment.begin_drain(deadline);
    attachment.begin_drain(deadline + HANG * 2);
    assert_eq!(call.finish(&mut attachment).unwrap_err().reason, Reason::Retired);
    assert!(Instant::now() >= deadline);
    assert_eq!(attachment.drained().unwrap().still_running, 1);
    assert!(latch.release());
}
