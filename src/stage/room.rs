//! The line of futures that found the service full (S6).
//!
//! Each freed slot calls one future out of the line, so a long line causes no stampede.

use super::places::{Key, Places};
use super::waiter::{HeldLine, TimedLine, Wait, Waiter};
use crate::lifecycle::CapacityEpoch;
use std::time::Instant;

#[derive(Default)]
pub(super) struct Room {
    line: HeldLine,
    timed: TimedLine,
    arrivals: u64,
    /// The epoch up to which freed slots have been counted into `calls_owed`.
    counted: Option<CapacityEpoch>,
    /// Slots freed since the last refusal for which nobody has been called. It may be too high,
    /// which costs a retry, but never too low.
    calls_owed: u64,
}

impl Room {
    /// The epoch to compare with, if anyone is waiting for it to move.
    pub(super) fn awaited_epoch(&self) -> Option<CapacityEpoch> {
        self.line.first().and(self.counted)
    }

    /// Notes that no slot was free at `epoch`.
    pub(super) fn refused_at(&mut self, epoch: CapacityEpoch) {
        (self.counted, self.calls_owed) = (Some(epoch), 0);
    }

    pub(super) fn count_up_to(&mut self, epoch: CapacityEpoch) {
        let freed = self.counted.replace(epoch).map_or(0, |counted| epoch.since(counted));
        self.calls_owed = self.calls_owed.saturating_add(freed);
    }

    /// Admission has closed, and everyone has to find that out.
    pub(super) fn call_everyone(&mut self) {
        self.calls_owed = u64::MAX;
    }

    /// Takes back a call that was not used.
    pub(super) fn pass_on(&mut self) {
        self.calls_owed = self.calls_owed.saturating_add(1);
    }

    pub(super) fn owes_a_call(&self) -> bool {
        self.calls_owed > 0 && self.line.first().is_some()
    }

    pub(super) fn next_deadline(&self, waiters: &Places<Waiter>) -> Option<Instant> {
        waiters[self.timed.first()?].deadline
    }

    /// Puts a waiter in line. One that was called and found the slot gone keeps its place.
    pub(super) fn join(&mut self, waiters: &mut Places<Waiter>, key: Key, until: Option<Instant>) {
        match std::mem::replace(&mut waiters[key].wait, Wait::Room) {
            Wait::Called => self.line.put_back(waiters, key),
            _ => {
                self.arrivals += 1;
                waiters[key].arrival = self.arrivals;
                self.line.push_back(waiters, key);
            }
        }
        if let Some(deadline) = until {
            self.timed.insert(waiters, key, deadline);
        }
    }

    pub(super) fn leave(&mut self, waiters: &mut Places<Waiter>, key: Key) {
        self.line.remove(waiters, key);
        if waiters[key].deadline.take().is_some() {
            self.timed.remove(waiters, key);
        }
    }

    /// Takes out the next waiter that is overdue or has a slot to try for.
    pub(super) fn call(
        &mut self,
        waiters: &mut Places<Waiter>,
        clock: impl FnOnce() -> Instant,
    ) -> Option<Key> {
        let (key, wait) = if self.next_deadline(waiters).is_some_and(|at| at <= clock()) {
            (self.timed.first()?, Wait::Overdue)
        } else {
            let key = self.line.first()?;
            self.calls_owed = self.calls_owed.checked_sub(1)?;
            (key, Wait::Called)
        };
        self.leave(waiters, key);
        waiters[key].wait = wait;
        Some(key)
    }
}
