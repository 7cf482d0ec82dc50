//! Permits and closes as futures (R1 to R5 on the stage).

use crate::support::*;
use joggle_pool::stage::{Attachment, CleanupHandle, Reason};
use joggle_pool::{Builder, Owner, Retirement};
use std::sync::mpsc::{Sender, channel};
use std::thread::{self, ThreadId};

/// Cleaning it up reports the thread, and panics if nobody listens.
type Resource = Sender<ThreadId>;
type Closer = CleanupHandle<Resource, u8>;

fn start() -> (Retirement<Resource, u8>, Attachment, Closer) {
    let cleanup = |resource: Resource| match resource.send(thread::current().id()) {
        Ok(()) => 7,
        Err(_) => std::panic::resume_unwind(Box::new("planted")),
    };
    Builder::new().max_workers(1).max_jobs(1).attach_retirement(cleanup).unwrap()
}

fn own(closer: &Closer, resource: Resource) -> Owner<Resource, u8> {
    Task::new(closer.reserve()).ended().unwrap().own(resource)
}

#[test]
fn a_close_runs_off_the_stage_and_frees_room_for_a_waiting_reservation() {
    let (_retirement, mut attachment, closer) = start();
    let (resource, cleaned) = channel();
    let owner = own(&closer, resource);
    let next = Task::suspended(closer.reserve());
    assert_eq!(Task::new(closer.close(owner)).finish(&mut attachment), Ok(7));
    assert_ne!(cleaned.try_recv().unwrap(), thread::current().id());
    next.finish(&mut attachment).unwrap();
}

#[test]
fn a_dropped_close_still_cleans_up_and_frees_its_room() {
    let (_retirement, mut attachment, closer) = start();
    for polled in [false, true] {
        let (resource, cleaned) = channel();
        let mut close = Task::new(closer.close(own(&closer, resource)));
        assert!(!polled || close.poll().is_pending());
        drop(close);
        assert_ne!(cleaned.recv_timeout(HANG).unwrap(), thread::current().id());
        Task::new(closer.reserve()).finish(&mut attachment).unwrap();
    }
}

#[test]
fn a_panic_in_the_cleanup_reaches_the_waiter() {
    let (_retirement, mut attachment, closer) = start();
    let close = Task::new(closer.close(own(&closer, channel().0)));
    assert_eq!(close.finish(&mut attachment), Err(Reason::WorkerLost));
}

#[test]
fn a_close_that_cannot_be_awaited_says_why_and_still_cleans_up() {
    for reason in [Reason::Closed, Reason::Retired, Reason::Foreign] {
        let (retirement, attachment, mut closer) = start();
        let (resource, cleaned) = channel();
        let owner = own(&closer, resource);
        match reason {
            Reason::Closed => drop(retirement),
            Reason::Retired => drop(attachment),
            _ => closer = start().2,
        }
        assert_eq!(Task::new(closer.close(owner)).ended(), Err(reason));
        cleaned.recv_timeout(HANG).unwrap();
    }
}

#[test]
fn a_shutdown_wakes_close_waiters() {
    let (retirement, mut attachment, closer) = start();
    let (resource, _cleaned) = channel();
    let close = Task::suspended(closer.close(own(&closer, resource)));
    retirement.shutdown().unwrap();
    assert_eq!(close.finish(&mut attachment), Err(Reason::Closed));
}
