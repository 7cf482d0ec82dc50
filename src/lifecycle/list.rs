//! Doubly linked lists threaded through one preallocated array.

use std::ops::{Index, IndexMut, Range};

/// A position in the array.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Slot(u32);

impl Slot {
    const NONE: Self = Self(u32::MAX);

    /// Slots `0..count`. The limits keep `count` below [`Self::NONE`].
    pub(super) fn all(count: usize) -> Slots {
        Slots(0..count as u32)
    }

    #[inline]
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A run of slots, in order.
pub(super) struct Slots(Range<u32>);

impl Iterator for Slots {
    type Item = Slot;

    #[inline]
    fn next(&mut self) -> Option<Slot> {
        self.0.next().map(Slot)
    }
}

/// Aligned so that a small node moves between cores as one cache line.
#[repr(align(64))]
pub(super) struct Node<T> {
    previous: Slot,
    next: Slot,
    value: T,
}

/// The array. Each node is on at most one [`List`].
pub(super) struct Nodes<T>(Vec<Node<T>>);

impl<T> Nodes<T> {
    /// Fills `storage`, which must be able to hold `count` nodes.
    pub(super) fn new(mut storage: Vec<Node<T>>, count: usize, value: impl Fn() -> T) -> Self {
        storage.resize_with(count, || Node {
            previous: Slot::NONE,
            next: Slot::NONE,
            value: value(),
        });
        Self(storage)
    }
}

impl<T> Index<Slot> for Nodes<T> {
    type Output = T;

    fn index(&self, slot: Slot) -> &T {
        &self.0[slot.index()].value
    }
}

impl<T> IndexMut<Slot> for Nodes<T> {
    fn index_mut(&mut self, slot: Slot) -> &mut T {
        &mut self.0[slot.index()].value
    }
}

#[derive(Clone, Copy)]
pub(super) struct List {
    first: Slot,
    last: Slot,
}

impl List {
    pub(super) const EMPTY: Self = Self { first: Slot::NONE, last: Slot::NONE };

    #[inline]
    pub(super) fn first(&self) -> Option<Slot> {
        (self.first != Slot::NONE).then_some(self.first)
    }

    #[inline]
    fn last(&self) -> Option<Slot> {
        (self.last != Slot::NONE).then_some(self.last)
    }

    pub(super) fn push<T>(&mut self, nodes: &mut Nodes<T>, slot: Slot) {
        let node = &mut nodes.0[slot.index()];
        (node.previous, node.next) = (self.last, Slot::NONE);
        match self.last() {
            Some(last) => nodes.0[last.index()].next = slot,
            None => self.first = slot,
        }
        self.last = slot;
    }

    /// Unlinks `slot`, which must be on this list.
    pub(super) fn remove<T>(&mut self, nodes: &mut Nodes<T>, slot: Slot) {
        let Node { previous, next, .. } = nodes.0[slot.index()];
        match previous {
            Slot::NONE => self.first = next,
            _ => nodes.0[previous.index()].next = next,
        }
        match next {
            Slot::NONE => self.last = previous,
            _ => nodes.0[next.index()].previous = previous,
        }
    }
}
