//! A position in a service's preallocated entries.

use std::iter::Map;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut, Range};

/// One more than the index, so that an `Option<Slot>` takes no more space.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Slot(NonZeroU32);

/// A run of slots, in order.
pub(super) type Slots = Map<Range<u32>, fn(u32) -> Slot>;

impl Slot {
    /// The first `count` slots. The limits keep `count` below `u32::MAX`.
    pub(super) fn all(count: usize) -> Slots {
        (0..count as u32).map(|index| Self(NonZeroU32::MIN.saturating_add(index)))
    }

    #[inline]
    pub(super) fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

impl<T> Index<Slot> for Vec<T> {
    type Output = T;

    fn index(&self, slot: Slot) -> &T {
        &self[slot.index()]
    }
}

impl<T> IndexMut<Slot> for Vec<T> {
    fn index_mut(&mut self, slot: Slot) -> &mut T {
        &mut self[slot.index()]
    }
}
