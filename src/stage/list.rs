//! Doubly linked lists through the records of a slot map, so that joining one needs no memory.

use super::slot_map::{Key, SlotMap};
use std::iter::successors;

/// A record's neighbours in one list.
#[derive(Clone, Copy, Default)]
pub(super) struct Link {
    previous: Option<Key>,
    next: Option<Key>,
}

/// A record that has a link for each list that it can be in at one time.
pub(super) trait Linked {
    fn links(&self) -> &[Link];
    fn links_mut(&mut self) -> &mut [Link];
}

/// A list through link number `LINK` of each record.
#[derive(Default)]
pub(super) struct List<const LINK: usize> {
    first: Option<Key>,
    last: Option<Key>,
}

impl<const LINK: usize> List<LINK> {
    pub(super) fn first(&self) -> Option<Key> {
        self.first
    }

    pub(super) fn push_back(&mut self, records: &mut SlotMap<impl Linked>, key: Key) {
        self.insert_after(records, self.last, key);
    }

    /// Inserts `key` into a list that is sorted by `rank`, behind its equals. It searches from both
    /// ends, since a new waiter usually belongs at the back and a returning one near the front.
    pub(super) fn insert_sorted<T: Linked, Rank: Ord>(
        &mut self,
        records: &mut SlotMap<T>,
        key: Key,
        rank: impl Fn(&T) -> Rank,
    ) {
        let link = |key: Key| records[key].links()[LINK];
        let is_later = |other: Key| rank(&records[other]) > rank(&records[key]);
        let forwards = successors(self.first, |&other| link(other).next);
        let backwards = successors(self.last, |&other| link(other).previous);
        let previous = forwards.zip(backwards).find_map(|(front, back)| match is_later(back) {
            false => Some(Some(back)),
            true => is_later(front).then(|| link(front).previous),
        });
        self.insert_after(records, previous.flatten(), key);
    }

    /// Unlinks `key`, which must be in this list.
    pub(super) fn remove(&mut self, records: &mut SlotMap<impl Linked>, key: Key) {
        let Link { previous, next } = records[key].links()[LINK];
        self.join(records, previous, next);
    }

    fn insert_after(&mut self, records: &mut SlotMap<impl Linked>, after: Option<Key>, key: Key) {
        let next = after.map_or(self.first, |after| records[after].links()[LINK].next);
        self.join(records, after, Some(key));
        self.join(records, Some(key), next);
    }

    fn join(&mut self, records: &mut SlotMap<impl Linked>, left: Option<Key>, right: Option<Key>) {
        *left.map_or(&mut self.first, |key| &mut records[key].links_mut()[LINK].next) = right;
        *right.map_or(&mut self.last, |key| &mut records[key].links_mut()[LINK].previous) = left;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    impl Linked for (u8, [Link; 1]) {
        fn links(&self) -> &[Link] {
            &self.1
        }

        fn links_mut(&mut self) -> &mut [Link] {
            &mut self.1
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn sorted_insertion_is_a_stable_sort(ranks in prop::collection::vec(0..8u8, 0..30)) {
            let (mut records, mut list, mut model) = (SlotMap::new(), List::<0>::default(), vec![]);
            for rank in ranks {
                let key = records.insert((rank, [Link::default()]));
                list.insert_sorted(&mut records, key, |record| record.0);
                model.push(key);
            }
            model.sort_by_key(|&key| records[key].0);
            prop_assert!(successors(list.first(), |&key| records[key].1[0].next).eq(model));
        }
    }
}
