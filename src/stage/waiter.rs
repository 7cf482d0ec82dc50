//! The stage's record of one waiter, and the lines that waiters stand in.
//!
//! A record says whom to tell. It never holds an input or an outcome: those stay with the caller
//! or in the job's entry (L1).

use super::places::{Key, Places};
use crate::lifecycle::JobId;
use std::iter::successors;
use std::task::Waker;
use std::time::Instant;

/// What a waiter is waiting for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Wait {
    /// About to ask for admission for the first time.
    New,
    /// In the line for room.
    Room,
    /// Called out of that line for one freed slot, which passes on if it goes unused.
    Called,
    /// Its deadline passed in that line.
    Overdue,
    /// Admitted, with no notice yet.
    Job(JobId),
    /// In its owner's line of notices that a full mailbox refused.
    Delayed(JobId),
    /// It has had its notice.
    Told(JobId),
}

impl Wait {
    pub(super) fn job(self) -> Option<JobId> {
        match self {
            Self::Job(id) | Self::Delayed(id) | Self::Told(id) => Some(id),
            Self::New | Self::Room | Self::Called | Self::Overdue => None,
        }
    }
}

/// Where a waiter's notice goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    Waker,
    Mailbox,
}

#[derive(Clone, Copy, Default)]
struct Link {
    previous: Option<Key>,
    next: Option<Key>,
}

pub(super) struct Waiter {
    pub(super) owner: Key,
    pub(super) route: Route,
    pub(super) wait: Wait,
    pub(super) waker: Option<Waker>,
    /// Set while it is in a [`TimedLine`].
    pub(super) deadline: Option<Instant>,
    /// When it first joined the line for room, in the order of all that have.
    pub(super) arrival: u64,
    links: [Link; 3],
}

impl Waiter {
    pub(super) fn new(owner: Key, route: Route) -> Self {
        let links = Default::default();
        Self { owner, route, wait: Wait::New, waker: None, deadline: None, arrival: 0, links }
    }
}

/// All the waiters of one owner.
pub(super) type OwnedLine = Line<0>;
/// Waiters for room, or for a mailbox. No waiter is in both.
pub(super) type HeldLine = Line<1>;
/// Waiters for room that have a deadline, earliest first.
pub(super) type TimedLine = Line<2>;

/// A doubly linked list through one of each waiter's links, so joining it needs no memory.
#[derive(Default)]
pub(super) struct Line<const LINK: usize> {
    first: Option<Key>,
    last: Option<Key>,
}

impl<const LINK: usize> Line<LINK> {
    pub(super) fn first(&self) -> Option<Key> {
        self.first
    }

    pub(super) fn push_back(&mut self, waiters: &mut Places<Waiter>, key: Key) {
        self.insert_after(waiters, self.last, key);
    }

    /// Puts `key` behind those that arrived before it. They are few, if it has been at the front.
    pub(super) fn put_back(&mut self, waiters: &mut Places<Waiter>, key: Key) {
        let line = successors(self.first, |&other| waiters[other].links[LINK].next);
        let earlier = line.take_while(|&other| waiters[other].arrival < waiters[key].arrival);
        self.insert_after(waiters, earlier.last(), key);
    }

    fn insert_after(&mut self, waiters: &mut Places<Waiter>, previous: Option<Key>, key: Key) {
        let next = previous.map_or(self.first, |previous| waiters[previous].links[LINK].next);
        self.join(waiters, previous, Some(key));
        self.join(waiters, Some(key), next);
    }

    /// Unlinks `key`, which must be in this line.
    pub(super) fn remove(&mut self, waiters: &mut Places<Waiter>, key: Key) {
        let Link { previous, next } = waiters[key].links[LINK];
        self.join(waiters, previous, next);
    }

    fn join(&mut self, waiters: &mut Places<Waiter>, left: Option<Key>, right: Option<Key>) {
        *left.map_or(&mut self.first, |key| &mut waiters[key].links[LINK].next) = right;
        *right.map_or(&mut self.last, |key| &mut waiters[key].links[LINK].previous) = left;
    }
}

impl TimedLine {
    /// Searches from both ends. When all calls have one timeout, a new one belongs at the back, and
    /// one that was called and found the slot gone belongs near the front.
    pub(super) fn insert(&mut self, waiters: &mut Places<Waiter>, key: Key, deadline: Instant) {
        waiters[key].deadline = Some(deadline);
        let is_later = |&other: &Key| waiters[other].deadline > Some(deadline);
        let (mut front, mut back) = (self.first, self.last);
        while let Some((from_front, from_back)) = front.zip(back.filter(is_later)) {
            if is_later(&from_front) {
                back = waiters[from_front].links[2].previous;
                break;
            }
            (front, back) =
                (waiters[from_front].links[2].next, waiters[from_back].links[2].previous);
        }
        self.insert_after(waiters, back, key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::time::Duration;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_timed_line_is_a_stable_sort(seconds in prop::collection::vec(0..8u64, 0..30)) {
            let (base, owner) = (Instant::now(), Places::new().insert(()));
            let (mut waiters, mut line, mut model) = (Places::new(), TimedLine::default(), vec![]);
            for time in seconds.into_iter().map(Duration::from_secs) {
                let key = waiters.insert(Waiter::new(owner, Route::Waker));
                line.insert(&mut waiters, key, base + time);
                model.push((time, key));
            }
            model.sort_by_key(|&(time, _)| time);
            let order = successors(line.first(), |&key| waiters[key].links[2].next);
            prop_assert!(order.eq(model.into_iter().map(|(_, key)| key)));
        }
    }
}
