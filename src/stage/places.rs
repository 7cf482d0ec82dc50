//! An array whose places are reused under rising generations, so that an old key finds nothing.

use crate::lifecycle::OwnerTag;
use std::collections::TryReserveError;
use std::mem;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

/// A place, and which of its tenants is meant. No two values ever get the same key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    place: u32,
    generation: NonZeroU32,
}

impl Key {
    /// The key as it travels in a job's entry.
    pub(super) fn to_tag(self) -> OwnerTag {
        OwnerTag(u64::from(self.generation.get()) << 32 | u64::from(self.place))
    }

    /// `None` for the default tag, which no key has.
    pub(super) fn from_tag(OwnerTag(bits): OwnerTag) -> Option<Self> {
        Some(Self { place: bits as u32, generation: NonZeroU32::new((bits >> 32) as u32)? })
    }
}

enum Tenancy<T> {
    Vacant { next: Option<u32> },
    Taken(T),
}

struct Place<T> {
    generation: NonZeroU32,
    tenancy: Tenancy<T>,
}

pub(super) struct Places<T> {
    places: Vec<Place<T>>,
    vacant: Option<u32>,
    taken: usize,
}

impl<T> Places<T> {
    /// The size of one place in bytes.
    pub(super) const PLACE_BYTES: usize = size_of::<Place<T>>();

    pub(super) const fn new() -> Self {
        Self { places: Vec::new(), vacant: None, taken: 0 }
    }

    /// How many values there are.
    pub(super) fn len(&self) -> usize {
        self.taken
    }

    /// One more than the highest place that has ever been taken.
    pub(super) fn extent(&self) -> usize {
        self.places.len()
    }

    /// Whether the next [`insert`](Self::insert) would allocate.
    pub(super) fn is_full(&self) -> bool {
        self.vacant.is_none() && self.places.len() == self.places.capacity()
    }

    pub(super) fn try_reserve(&mut self, more: usize) -> Result<(), TryReserveError> {
        self.places.try_reserve(more)
    }

    pub(super) fn insert(&mut self, value: T) -> Key {
        self.taken += 1;
        let Some(place) = self.vacant else {
            let place = u32::try_from(self.places.len()).expect("fewer than 2³² places are in use");
            self.places.push(Place { generation: NonZeroU32::MIN, tenancy: Tenancy::Taken(value) });
            return Key { place, generation: NonZeroU32::MIN };
        };
        let Place { generation, tenancy } = &mut self.places[place as usize];
        if let Tenancy::Vacant { next } = mem::replace(tenancy, Tenancy::Taken(value)) {
            self.vacant = next;
        }
        Key { place, generation: *generation }
    }

    pub(super) fn remove(&mut self, key: Key) -> Option<T> {
        self.get(key)?;
        self.taken -= 1;
        let Place { generation, tenancy } = &mut self.places[key.place as usize];
        let old = mem::replace(tenancy, Tenancy::Vacant { next: self.vacant });
        // A place that has used up its generations is never let again.
        if let Some(next) = generation.checked_add(1) {
            (*generation, self.vacant) = (next, Some(key.place));
        }
        match old {
            Tenancy::Taken(value) => Some(value),
            Tenancy::Vacant { .. } => None,
        }
    }

    pub(super) fn get(&self, key: Key) -> Option<&T> {
        match self.places.get(key.place as usize)? {
            Place { generation, tenancy: Tenancy::Taken(value) }
                if *generation == key.generation =>
            {
                Some(value)
            }
            _ => None,
        }
    }

    pub(super) fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        match self.places.get_mut(key.place as usize)? {
            Place { generation, tenancy: Tenancy::Taken(value) }
                if *generation == key.generation =>
            {
                Some(value)
            }
            _ => None,
        }
    }

    /// The key of whatever is in `place` now.
    pub(super) fn key_at(&self, place: usize) -> Option<Key> {
        let key = Key { generation: self.places.get(place)?.generation, place: place as u32 };
        self.get(key).map(|_| key)
    }
}

impl<T> Index<Key> for Places<T> {
    type Output = T;

    fn index(&self, key: Key) -> &T {
        self.get(key).expect("the key is live")
    }
}

impl<T> IndexMut<Key> for Places<T> {
    fn index_mut(&mut self, key: Key) -> &mut T {
        self.get_mut(key).expect("the key is live")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_key_misses_the_next_tenant() {
        let mut places = Places::new();
        let old = places.insert('a');
        assert_eq!(places.remove(old), Some('a'));
        let new = places.insert('b');
        assert_eq!(new.place, old.place);
        assert_eq!((places.get(old), places.get(new)), (None, Some(&'b')));
        assert_eq!(Key::from_tag(new.to_tag()), Some(new));
    }

    #[test]
    fn a_place_is_given_up_rather_than_wrap() {
        let mut places = Places::new();
        places.insert('a');
        places.places[0].generation = NonZeroU32::MAX;
        let last = places.key_at(0).unwrap();
        places.remove(last);
        assert_eq!(places.insert('b').place, 1);
        assert_eq!(places.get(last), None);
    }
}
