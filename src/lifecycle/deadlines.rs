//! The deadlines of queued jobs: a binary heap that can also remove by slot.
//!
//! Jobs without a deadline never enter it. Those with one cost O(log n) to remove, and O(1) to add
//! when they come in order, as they do with one timeout for all.

use super::limits::OpenError;
use super::slot::Slot;
use crate::failpoint::{Site, allocate};
use crate::host::Host;
use std::time::Instant;

const ABSENT: u32 = u32::MAX;

pub(super) struct Deadlines {
    heap: Vec<(Instant, Slot)>,
    /// For each slot, where it is in the heap.
    positions: Vec<u32>,
}

impl Deadlines {
    pub(super) fn new<H: Host>(slots: usize) -> Result<Self, OpenError> {
        let heap = allocate::<H, _>(Site::AllocDeadlines, slots).or(Err(OpenError::OutOfMemory))?;
        let mut positions =
            allocate::<H, _>(Site::AllocDeadlines, slots).or(Err(OpenError::OutOfMemory))?;
        positions.resize(slots, ABSENT);
        Ok(Self { heap, positions })
    }

    #[inline]
    pub(super) fn earliest(&self) -> Option<(Instant, Slot)> {
        self.heap.first().copied()
    }

    pub(super) fn insert(&mut self, slot: Slot, deadline: Instant) {
        self.heap.push((deadline, slot));
        self.settle(self.heap.len() - 1);
    }

    #[inline]
    pub(super) fn remove(&mut self, slot: Slot) -> Option<Instant> {
        if self.heap.is_empty() || self.positions[slot.index()] == ABSENT {
            return None;
        }
        let position = std::mem::replace(&mut self.positions[slot.index()], ABSENT) as usize;
        let (deadline, _) = self.heap.swap_remove(position);
        if position < self.heap.len() {
            self.settle(position);
        }
        Some(deadline)
    }

    /// Moves the item at `hole` up or down to where it belongs.
    fn settle(&mut self, mut hole: usize) {
        let item = self.heap[hole];
        while hole > 0 && item.0 < self.heap[(hole - 1) / 2].0 {
            self.place(hole, self.heap[(hole - 1) / 2]);
            hole = (hole - 1) / 2;
        }
        while let Some(child) =
            self.earlier_child(hole).filter(|&child| self.heap[child].0 < item.0)
        {
            self.place(hole, self.heap[child]);
            hole = child;
        }
        self.place(hole, item);
    }

    fn earlier_child(&self, parent: usize) -> Option<usize> {
        (2 * parent + 1..self.heap.len()).take(2).min_by_key(|&child| self.heap[child].0)
    }

    fn place(&mut self, position: usize, item: (Instant, Slot)) {
        self.heap[position] = item;
        self.positions[item.1.index()] = position as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Os;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::collections::HashMap;
    use std::time::Duration;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_a_map(steps in prop::collection::vec((0..24usize, 0..50u64), 0..200)) {
            let base = Instant::now();
            let slots: Vec<_> = Slot::all(24).collect();
            let mut heap = Deadlines::new::<Os>(slots.len()).unwrap();
            let mut model = HashMap::new();
            for (slot, seconds) in steps {
                let (slot, deadline) = (slots[slot], base + Duration::from_secs(seconds));
                let held = model.remove(&slot);
                prop_assert_eq!(heap.remove(slot), held);
                if held.is_none() {
                    heap.insert(slot, deadline);
                    model.insert(slot, deadline);
                }
                prop_assert_eq!(heap.earliest().map(|item| item.0), model.values().min().copied());
            }
        }
    }
}
