//! A slot map whose keys are never issued twice (S4), and which can grow fallibly (S8).
//!
//! The `slotmap` crate reuses a key once a slot's generation wraps, which takes a busy slot less
//! than an hour. This wrapper stops using the slot instead.

use crate::lifecycle::OwnerTag;
use slotmap::{Key as _, KeyData};
use std::collections::TryReserveError;
use std::ops::{Index, IndexMut};

slotmap::new_key_type! {
    /// A slot and its generation.
    pub(super) struct Key;
}

impl Key {
    /// The key as it travels in a job's entry.
    pub(super) fn to_tag(self) -> OwnerTag {
        OwnerTag(self.data().as_ffi())
    }

    pub(super) fn from_tag(OwnerTag(bits): OwnerTag) -> Self {
        KeyData::from_ffi(bits).into()
    }
}

pub(super) struct SlotMap<T> {
    slots: slotmap::SlotMap<Key, T>,
    /// A slot is not reused after this generation. Only tests lower it.
    last_generation: u32,
    /// How many slots have reached it.
    exhausted: usize,
}

impl<T> SlotMap<T> {
    /// The size of one slot: a value and its generation.
    pub(super) const SLOT_BYTES: usize = size_of::<(T, u32)>();

    pub(super) fn new() -> Self {
        Self { slots: slotmap::SlotMap::with_key(), last_generation: u32::MAX, exhausted: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }

    /// Whether the next [`insert`](Self::insert) would allocate.
    pub(super) fn is_full(&self) -> bool {
        self.slots.len() + self.exhausted == self.slots.capacity()
    }

    pub(super) fn try_reserve(&mut self, more: usize) -> Result<(), TryReserveError> {
        self.slots.try_reserve(self.exhausted + more)
    }

    pub(super) fn insert(&mut self, value: T) -> Key {
        self.slots.insert(value)
    }

    pub(super) fn remove(&mut self, key: Key) -> Option<T> {
        let generation = (key.data().as_ffi() >> 32) as u32;
        if generation < self.last_generation {
            return self.slots.remove(key);
        }
        self.slots.detach(key).inspect(|_| self.exhausted += 1)
    }

    pub(super) fn get(&self, key: Key) -> Option<&T> {
        self.slots.get(key)
    }

    pub(super) fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        self.slots.get_mut(key)
    }
}

impl<T> Index<Key> for SlotMap<T> {
    type Output = T;

    fn index(&self, key: Key) -> &T {
        &self.slots[key]
    }
}

impl<T> IndexMut<Key> for SlotMap<T> {
    fn index_mut(&mut self, key: Key) -> &mut T {
        &mut self.slots[key]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_is_not_reused_after_its_last_generation() {
        // The generations of occupied slots are odd, so each slot is used twice.
        let mut map = SlotMap { last_generation: 3, ..SlotMap::new() };
        let slots = (0..20).map(|value| {
            if map.is_full() {
                map.try_reserve(1).unwrap();
            }
            let capacity = map.slots.capacity();
            let key = map.insert(value);
            assert_eq!(map.slots.capacity(), capacity, "the insertion allocated");
            assert_eq!((map.remove(key), map.remove(key)), (Some(value), None));
            key.to_tag().0 as u32
        });
        assert!(slots.eq((1..=10).flat_map(|slot| [slot, slot])));
    }
}
