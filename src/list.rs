//! Doubly linked lists through records that are stored elsewhere, so that joining a list needs no
//! memory (L14).

use std::ops::IndexMut;

/// A record's neighbours in one list, by their keys.
#[derive(Clone, Copy)]
pub(crate) struct Link<K> {
    previous: Option<K>,
    next: Option<K>,
}

impl<K> Default for Link<K> {
    fn default() -> Self {
        Self { previous: None, next: None }
    }
}

/// A record that has a link for each list that it can be in at one time.
pub(crate) trait Linked<K> {
    fn links(&mut self) -> &mut [Link<K>];
}

/// Where the records are stored.
pub(crate) trait Records<K>: IndexMut<K, Output: Linked<K>> {}

impl<K, R: IndexMut<K, Output: Linked<K>>> Records<K> for R {}

/// A list through link number `LINK` of each record.
pub(crate) struct List<K, const LINK: usize = 0> {
    first: Option<K>,
    last: Option<K>,
}

impl<K: Copy, const LINK: usize> List<K, LINK> {
    pub(crate) const EMPTY: Self = Self { first: None, last: None };

    pub(crate) fn first(&self) -> Option<K> {
        self.first
    }

    pub(crate) fn push_back(&mut self, records: &mut impl Records<K>, key: K) {
        self.join(records, self.last, Some(key));
        self.join(records, Some(key), None);
    }

    /// Inserts `key` into a list that is sorted by `rank`, behind its equals. It searches from both
    /// ends, since a new waiter usually belongs at the back and a returning one near the front.
    pub(crate) fn insert_sorted<R: Records<K>, Rank: Ord>(
        &mut self,
        records: &mut R,
        key: K,
        rank: impl Fn(&R::Output) -> Rank,
    ) {
        let own_rank = rank(&records[key]);
        let (mut front, mut previous) = (self.first, self.last);
        while let Some((from_front, from_back)) = front.zip(previous)
            && rank(&records[from_back]) > own_rank
        {
            if rank(&records[from_front]) > own_rank {
                previous = Self::link(records, from_front).previous;
                break;
            }
            front = Self::link(records, from_front).next;
            previous = Self::link(records, from_back).previous;
        }
        let next = previous.map_or(self.first, |previous| Self::link(records, previous).next);
        self.join(records, previous, Some(key));
        self.join(records, Some(key), next);
    }

    /// Unlinks `key`, which must be in this list.
    pub(crate) fn remove(&mut self, records: &mut impl Records<K>, key: K) {
        let Link { previous, next } = Self::link(records, key);
        self.join(records, previous, next);
    }

    fn link(records: &mut impl Records<K>, key: K) -> Link<K> {
        records[key].links()[LINK]
    }

    fn join(&mut self, records: &mut impl Records<K>, left: Option<K>, right: Option<K>) {
        match left {
            Some(left) => records[left].links()[LINK].next = right,
            None => self.first = right,
        }
        match right {
            Some(right) => records[right].links()[LINK].previous = left,
            None => self.last = left,
        }
    }
}

impl<K: Copy, const LINK: usize> Default for List<K, LINK> {
    fn default() -> Self {
        Self::EMPTY
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::iter::successors;

    impl Linked<usize> for (u8, [Link<usize>; 1]) {
        fn links(&mut self) -> &mut [Link<usize>] {
            &mut self.1
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn sorted_insertion_is_a_stable_sort(ranks in prop::collection::vec(0..8u8, 0..30)) {
            let mut records: Vec<_> = ranks.iter().map(|&rank| (rank, [Link::default()])).collect();
            let (mut list, mut model) = (List::<usize>::EMPTY, Vec::from_iter(0..ranks.len()));
            model.iter().for_each(|&key| list.insert_sorted(&mut records, key, |record| record.0));
            model.sort_by_key(|&key| ranks[key]);
            prop_assert!(successors(list.first(), |&key| records[key].1[0].next).eq(model));
        }
    }
}
