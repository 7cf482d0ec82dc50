//! The recent stores to one atomic, in modification order, and who has seen each.
//!
//! A load may go back as far as the newest store that it *cannot miss*: one that was made or read
//! at an epoch that is visible to it. That one rule gives write-read and read-read coherence, and,
//! since `SeqCst` accesses are stamped with an epoch too, the rules of the `SeqCst` order.

use super::clock::{Clock, Epoch};
use super::outcome::{Cell, MissedStore};
use crate::ids::TaskId;

/// How many stores an atomic remembers.
const LENGTH: usize = 16;

#[derive(Default)]
pub(super) struct Store {
    pub value: u128,
    /// What a load acquires by reading it.
    pub released: Clock,
    /// Its place among all stores of the run, counted from 1. An initial value has 0.
    pub serial: u64,
    /// The serial number of the last store that was merged into it, or its own.
    pub last_serial: u64,
    task: u32,
    step: u64,
    made: Epoch,
    /// When it was read or repeated. Epochs that follow one of these are left out.
    seen: Vec<Epoch>,
}

impl Store {
    #[inline]
    pub fn is_visible_to(&self, clock: &Clock) -> bool {
        clock.sees(self.made) || self.seen.iter().any(|&epoch| clock.sees(epoch))
    }

    /// Makes it visible to whoever sees `now`, which is the present epoch of `clock`.
    #[inline]
    pub fn mark_seen(&mut self, now: Epoch, clock: &Clock) {
        if !self.is_visible_to(clock) {
            self.seen.push(now);
        }
    }

    pub fn as_missed(&self) -> MissedStore {
        MissedStore { task: TaskId(self.task), step: self.step }
    }
}

/// Who makes a store, and when.
pub(super) struct Origin {
    pub task: TaskId,
    pub step: u64,
    pub epoch: Epoch,
    pub serial: u64,
}

/// Stores are named by their age: the latest is 0.
#[derive(Default)]
pub(super) struct History {
    /// Whether an atomic of another size or address overlaps this one. It is then never stale.
    pub is_mixed: bool,
    address: usize,
    size: u8,
    /// A ring, which grows to `LENGTH` as it is first used.
    stores: Vec<Store>,
    latest: usize,
    oldest_age: usize,
}

impl History {
    /// Starts again, from a value that every task sees and that releases nothing.
    #[inline]
    pub fn begin(&mut self, cell: Cell, value: u128) {
        (self.address, self.size, self.is_mixed) = (cell.address, cell.size, false);
        self.latest = 0;
        if self.stores.is_empty() {
            self.stores.push(Store::default());
        }
        let store = &mut self.stores[0];
        store.released.clear();
        (store.serial, store.last_serial) = (0, 0);
        self.overwrite(value);
    }

    /// Forgets all but the latest store, and gives that a value which every task sees.
    #[inline]
    pub fn overwrite(&mut self, value: u128) {
        self.oldest_age = 0;
        let store = self.store_mut(0);
        (store.value, store.made) = (value, Epoch::default());
        store.seen.clear();
    }

    #[inline]
    pub fn cell(&self) -> Cell {
        Cell { address: self.address, size: self.size }
    }

    #[inline]
    pub fn store(&self, age: usize) -> &Store {
        &self.stores[self.latest.wrapping_sub(age) % LENGTH]
    }

    #[inline]
    pub fn store_mut(&mut self, age: usize) -> &mut Store {
        &mut self.stores[self.latest.wrapping_sub(age) % LENGTH]
    }

    /// The age of the oldest store that a load may read.
    #[inline]
    pub fn oldest_readable(&self, cannot_miss: impl Fn(&Store) -> bool) -> usize {
        let oldest = if self.is_mixed { 0 } else { self.oldest_age };
        (0..oldest).find(|&age| cannot_miss(self.store(age))).unwrap_or(oldest)
    }

    /// Adds a store. One that no load could tell from the latest is merged into it.
    #[inline]
    pub fn push(&mut self, value: u128, released: &Clock, origin: &Origin) -> &mut Store {
        let latest = self.store(0);
        if latest.value != value || latest.released != *released {
            self.latest = (self.latest + 1) % LENGTH;
            self.oldest_age = (self.oldest_age + 1).min(LENGTH - 1);
            if self.latest == self.stores.len() {
                self.stores.push(Store::default());
            }
            let store = self.store_mut(0);
            (store.value, store.serial, store.made) = (value, origin.serial, origin.epoch);
            (store.task, store.step) = (origin.task.0, origin.step);
            store.released.copy_from(released);
            store.seen.clear();
        }
        let store = self.store_mut(0);
        store.last_serial = origin.serial;
        store
    }
}
