//! Notices, mailboxes, quotas and owners (S2 to S4).

use crate::support::*;
use joggle_pool::stage::{Delivery, Reason};
use joggle_pool::{Builder, Cancelled, Patience, ShutdownMode};
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::task::Poll;
use std::time::Duration;

fn reason<T, I>(taken: Poll<Result<T, joggle_pool::stage::CallError<I>>>) -> Reason {
    let Poll::Ready(Err(error)) = taken else { panic!("the job did not fail") };
    error.reason
}

#[test]
fn a_burst_is_spread_over_turns_that_need_no_wake() {
    let (pool, mut attachment, stage) = start(2, 10);
    attachment.set_quota(NonZeroUsize::new(4).unwrap());
    for value in 0..10 {
        stage.submit(Job::Echo(value), None).unwrap();
    }
    let _stopped = pool.shutdown(ShutdownMode::Drain, &Patience::FOREVER).unwrap();
    for (notices, timeout) in [(4, Some(Duration::ZERO)), (4, Some(Duration::ZERO)), (2, None)] {
        assert_eq!(attachment.turn(|_| Delivery::Delivered), notices);
        assert_eq!(attachment.timeout(), timeout);
        assert!(!is_readable(&attachment));
    }
}

#[test]
fn a_full_mailbox_delays_its_notices_in_order_and_nobody_elses() {
    let (pool, mut attachment, stage) = start(1, 4);
    let (full, other) = (stage.new_owner(), stage.new_owner());
    let tickets = [1, 2, 3].map(|value| full.submit(Job::Echo(value), None).unwrap());
    other.submit(Job::Echo(4), None).unwrap();
    let _stopped = pool.shutdown(ShutdownMode::Drain, &Patience::FOREVER).unwrap();

    let mut offers = Vec::new();
    attachment.turn(|notice| {
        offers.push(notice.owner);
        if notice.owner == full.id() { Delivery::MailboxFull } else { Delivery::Delivered }
    });
    assert_eq!(offers, [full.id(), other.id()]);
    assert_eq!(attachment.timeout(), None, "a full mailbox is not polled");
    for (ticket, value) in tickets.into_iter().zip(1..) {
        assert_eq!(full.next_delayed(), Some(ticket));
        assert!(matches!(full.take(ticket), Poll::Ready(Ok(got)) if got == value));
    }
    assert_eq!(full.next_delayed(), None);
}

#[test]
fn a_stale_notice_reads_nothing_from_a_reused_slot() {
    let (_pool, mut attachment, stage) = start(1, 1);
    let old = stage.submit(Job::Echo(1), None).unwrap();
    assert_eq!(collect(&mut attachment, 1)[0].ticket, old);
    assert!(matches!(stage.cancel(old), Ok(Cancelled::Completed(Ok(1)))));
    let new = stage.submit(Job::Echo(2), None).unwrap();
    collect(&mut attachment, 1);
    assert_eq!(reason(stage.take(old)), Reason::Gone);
    assert!(matches!(stage.take(new), Poll::Ready(Ok(2))));
}

#[test]
fn a_job_that_did_not_come_through_the_stage_is_left_alone() {
    let (pool, mut attachment, stage) = start(1, 2);
    let outside = pool.submit(Job::Echo(1)).unwrap();
    let ticket = stage.submit(Job::Echo(2), None).unwrap();
    assert_eq!(collect(&mut attachment, 1)[0].ticket, ticket);
    assert!(matches!(pool.take_now(outside), Ok(Poll::Ready(Ok(1)))));
}

#[test]
fn a_refused_actor_gets_its_input_and_a_turn_when_the_epoch_moves() {
    let (_pool, mut attachment, stage) = start(1, 1);
    let first = stage.submit(Job::Echo(1), None).unwrap();
    let refused = stage.submit(Job::Echo(2), None).unwrap_err();
    let Reason::Saturated(epoch) = refused.reason else { panic!("{refused}") };
    collect(&mut attachment, 1);
    assert_eq!(stage.epoch_moved(epoch), Ok(false));
    assert!(stage.take(first).is_ready());
    next_turn(&mut attachment, no_mailbox);
    assert_eq!(stage.epoch_moved(epoch), Ok(true));
    stage.submit(refused.input.unwrap(), None).unwrap();
}

#[test]
fn an_actor_that_panics_has_all_its_waiters_cancelled() {
    let (_pool, mut attachment, stage) = start(1, 2);
    let owner = stage.new_owner();
    let handle = owner.handle();
    let (job, latch) = held();
    let running = owner.submit(job, None).unwrap();
    latch.await_start();
    let queued = Task::suspended(owner.call(Job::Echo(1)));
    let in_line = Task::suspended(owner.call(Job::Echo(2)));

    let actor = AssertUnwindSafe(move || {
        let _owner = owner;
        resume_unwind(Box::new("planted"))
    });
    assert!(catch_unwind(actor).is_err());
    assert_eq!(reason(handle.take(running)), Reason::Retired);
    assert_eq!(queued.ended().unwrap_err().reason, Reason::Retired);
    assert!(matches!(in_line.ended().unwrap_err().input, Some(Job::Echo(2))));
    assert_eq!(handle.submit(Job::Echo(3), None).unwrap_err().reason, Reason::Retired);
    assert!(latch.release());
    assert_eq!(Task::new(stage.call(Job::Echo(4))).finish(&mut attachment).unwrap(), 4);
}

#[test]
fn a_new_owner_in_an_old_place_gets_only_its_own_results() {
    let (_pool, mut attachment, stage) = start(1, 2);
    let old = stage.new_owner();
    let (old_id, (job, latch)) = (old.id(), held());
    let old_ticket = old.submit(job, None).unwrap();
    latch.await_start();
    drop(old);

    let new = stage.new_owner();
    let ticket = new.submit(Job::Echo(1), None).unwrap();
    latch.release();
    let notices = collect(&mut attachment, 1);
    assert_ne!(new.id(), old_id);
    assert_eq!((notices.len(), notices[0].owner, notices[0].ticket), (1, new.id(), ticket));
    assert_eq!(reason(new.take(old_ticket)), Reason::Gone);
}

#[test]
fn a_ticket_is_refused_by_other_owners_and_other_stages() {
    let (_pool, _attachment, stage) = start(1, 1);
    let (_other_pool, _other_attachment, other_stage) = start(1, 1);
    let ticket = stage.submit(Job::Echo(1), None).unwrap();
    other_stage.submit(Job::Echo(2), None).unwrap();
    assert_eq!(reason(stage.new_owner().take(ticket)), Reason::Foreign);
    assert_eq!(other_stage.cancel(ticket).err(), Some(Reason::Foreign));
}

#[test]
fn a_mailbox_may_use_the_stage_and_may_panic() {
    let (pool, mut attachment, stage) = start(1, 2);
    let tickets = [1, 2].map(|value| stage.submit(Job::Echo(value), None).unwrap());
    let _stopped = pool.shutdown(ShutdownMode::Drain, &Patience::FOREVER).unwrap();
    let turn = AssertUnwindSafe(|| attachment.turn(|_| resume_unwind(Box::new("planted"))));
    assert!(catch_unwind(turn).is_err());
    assert_eq!(attachment.timeout(), Some(Duration::ZERO));
    let notices = attachment.turn(|notice| {
        assert!(matches!(stage.take(notice.ticket), Poll::Ready(Ok(2))));
        Delivery::Delivered
    });
    assert_eq!(notices, 1);
    assert!(matches!(stage.take(tickets[0]), Poll::Ready(Ok(1))));
}

#[test]
fn retiring_survives_outputs_whose_destructors_panic() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            resume_unwind(Box::new("planted"));
        }
    }
    let (_pool, mut attachment, stage) = Builder::new().max_jobs(2).attach(|(), _| Bomb).unwrap();
    for _ in 0..2 {
        let owner = stage.new_owner();
        owner.submit((), None).unwrap();
        owner.submit((), None).unwrap();
        collect(&mut attachment, 2);
    }
}
