//! The futures that found the service full, oldest first (S6).
//!
//! Each freed slot wakes one future, so a long queue causes no thundering herd.

use super::slot_map::{Key, SlotMap};
use super::waiter::{DeadlineList, StateList, Wait, Waiter};
use crate::lifecycle::CapacityEpoch;
use std::time::Instant;

#[derive(Default)]
pub(super) struct WaitQueue {
    by_arrival: StateList,
    by_deadline: DeadlineList,
    arrivals: u64,
    /// The epoch up to which freed slots have been counted into `free_slots`.
    counted: Option<CapacityEpoch>,
    /// Slots freed since the last refusal for which no future has been woken. It may be too high,
    /// which costs a retry, but never too low.
    free_slots: u64,
}

impl WaitQueue {
    /// Numbers its waiters from `arrivals`.
    pub(super) fn new(arrivals: u64) -> Self {
        Self { arrivals, ..Self::default() }
    }

    /// The epoch to compare with, if anyone is waiting for it to move.
    pub(super) fn awaited_epoch(&self) -> Option<CapacityEpoch> {
        self.by_arrival.first().and(self.counted)
    }

    /// Notes that no slot was free at `epoch`.
    pub(super) fn refused_at(&mut self, epoch: CapacityEpoch) {
        (self.counted, self.free_slots) = (Some(epoch), 0);
    }

    pub(super) fn count_up_to(&mut self, epoch: CapacityEpoch) {
        let freed = self.counted.replace(epoch).map_or(0, |counted| epoch.since(counted));
        self.free_slots = self.free_slots.saturating_add(freed);
    }

    /// Has every future retry, and so find out that admission has closed.
    pub(super) fn wake_all(&mut self) {
        self.free_slots = u64::MAX;
    }

    /// Takes back the slot of a future that was woken and then dropped.
    pub(super) fn return_slot(&mut self) {
        self.free_slots = self.free_slots.saturating_add(1);
    }

    pub(super) fn can_wake(&self) -> bool {
        self.free_slots > 0 && self.by_arrival.first().is_some()
    }

    pub(super) fn next_deadline(&self, waiters: &SlotMap<Waiter>) -> Option<Instant> {
        waiters[self.by_deadline.first()?].deadline
    }

    /// Adds a waiter. One that was woken and found the slot gone keeps its position.
    pub(super) fn push(&mut self, waiters: &mut SlotMap<Waiter>, key: Key, until: Option<Instant>) {
        let waiter = &mut waiters[key];
        if waiter.wait != Wait::Retrying {
            self.arrivals += 1;
            waiter.arrival = self.arrivals;
        }
        (waiter.wait, waiter.deadline) = (Wait::Slot, until);
        self.by_arrival.insert_sorted(waiters, key, |waiter| waiter.arrival);
        if until.is_some() {
            self.by_deadline.insert_sorted(waiters, key, |waiter| waiter.deadline);
        }
    }

    pub(super) fn remove(&mut self, waiters: &mut SlotMap<Waiter>, key: Key) {
        self.by_arrival.remove(waiters, key);
        if waiters[key].deadline.take().is_some() {
            self.by_deadline.remove(waiters, key);
        }
    }

    /// Takes out the next waiter that is overdue or has a slot to try for.
    pub(super) fn pop(
        &mut self,
        waiters: &mut SlotMap<Waiter>,
        clock: impl FnOnce() -> Instant,
    ) -> Option<Key> {
        let (key, wait) = if self.next_deadline(waiters).is_some_and(|at| at <= clock()) {
            (self.by_deadline.first()?, Wait::Expired)
        } else {
            let key = self.by_arrival.first()?;
            self.free_slots = self.free_slots.checked_sub(1)?;
            (key, Wait::Retrying)
        };
        self.remove(waiters, key);
        waiters[key].wait = wait;
        Some(key)
    }
}
