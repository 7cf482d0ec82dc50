//! Containers that keep their allocations from one run to the next.

use rustc_hash::FxHashMap;
use std::ops::{Index, IndexMut};

/// Numbered items that are never dropped, so each keeps the buffers that it has grown.
#[derive(Default)]
pub(super) struct Pool<T> {
    items: Vec<T>,
    /// Items from this one on have not been taken since the last `clear`.
    fresh: u32,
    returned: Vec<u32>,
}

impl<T: Default> Pool<T> {
    /// An item that nobody uses. It holds whatever its last user left in it.
    #[inline]
    pub fn take(&mut self) -> u32 {
        self.returned.pop().unwrap_or_else(|| {
            if self.fresh as usize == self.items.len() {
                self.grow();
            }
            self.fresh += 1;
            self.fresh - 1
        })
    }

    /// Out of line, because an item may be too large for every caller's stack frame.
    #[cold]
    #[inline(never)]
    fn grow(&mut self) {
        self.items.push(T::default());
    }

    pub fn give_back(&mut self, id: u32) {
        self.returned.push(id);
    }

    /// Gives every item back.
    pub fn clear(&mut self) {
        self.fresh = 0;
        self.returned.clear();
    }
}

impl<T> Index<u32> for Pool<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        &self.items[id as usize]
    }
}

impl<T> IndexMut<u32> for Pool<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.items[id as usize]
    }
}

/// Empties `map`. That takes time in proportion to its capacity, so a map that one large run has
/// stretched is shrunk for the small runs that follow.
pub(super) fn clear_map<K: Eq + std::hash::Hash, V>(map: &mut FxHashMap<K, V>) {
    let ample = 4096 + 16 * map.len();
    map.clear();
    if map.capacity() > ample {
        map.shrink_to(ample / 4);
    }
}
