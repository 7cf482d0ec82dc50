//! The stage's record of one waiter: a future, or a job that an actor submitted.
//!
//! A record says whom to notify. It never holds an input or an outcome: those stay with the caller
//! or in the job's entry (L1).

use super::slot_map::Key;
use crate::lifecycle::JobId;
use crate::list::{Link, Linked, List};
use std::task::Waker;
use std::time::Instant;

/// What a waiter is waiting for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Wait {
    /// It has not asked for admission yet.
    New,
    /// It is in the wait queue, because the service was full.
    Slot,
    /// It was woken to try for a freed slot. If it is dropped first, the next waiter is woken.
    Retrying,
    /// Its deadline passed in the wait queue.
    Expired,
    /// Its job was admitted, and has had no notice.
    Job(JobId),
    /// Its job has completed, and the current turn is about to tell it.
    Completed(JobId),
    /// Its job has completed, and the owner's mailbox had no space for the notice.
    Delayed(JobId),
    /// Its job has completed, and it has been told so.
    Notified(JobId),
}

impl Wait {
    pub(super) fn job(self) -> Option<JobId> {
        match self {
            Self::Job(id) | Self::Completed(id) | Self::Delayed(id) | Self::Notified(id) => {
                Some(id)
            }
            Self::New | Self::Slot | Self::Retrying | Self::Expired => None,
        }
    }
}

/// Where a waiter's notice goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    Waker,
    Mailbox,
}

/// All the waiters of one owner.
pub(super) type OwnedList = List<Key, 0>;
/// Waiters in one state: [`Wait::Slot`], [`Wait::Job`], [`Wait::Completed`] or [`Wait::Delayed`].
pub(super) type StateList = List<Key, 1>;
/// Waiters in the wait queue that have a deadline, earliest first.
pub(super) type DeadlineList = List<Key, 2>;

pub(super) struct Waiter {
    pub(super) owner: Key,
    pub(super) route: Route,
    pub(super) wait: Wait,
    pub(super) waker: Option<Waker>,
    /// Set while it is in a [`DeadlineList`].
    pub(super) deadline: Option<Instant>,
    /// Orders waiters by when they first joined the wait queue.
    pub(super) arrival: u64,
    links: [Link<Key>; 3],
}

impl Waiter {
    pub(super) fn new(owner: Key, route: Route) -> Self {
        let links = Default::default();
        Self { owner, route, wait: Wait::New, waker: None, deadline: None, arrival: 0, links }
    }
}

impl Linked<Key> for Waiter {
    fn links(&mut self) -> &mut [Link<Key>] {
        &mut self.links
    }
}
