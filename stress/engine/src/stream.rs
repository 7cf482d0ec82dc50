//! Random choices from a seed.
//!
//! Ranges are reduced here from raw words, because `rand`'s distributions may change between its
//! releases and a seed must keep its meaning.

use crate::seed::Seed;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// What a stream decides. Each has its own, so that drawing more of one leaves the others alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// What the subject is asked to do.
    Workload,
    /// Which task runs next.
    Schedule,
    /// Which calls fail.
    Faults,
}

/// A ChaCha8 stream.
#[derive(Debug, Clone)]
pub struct Stream(ChaCha8Rng);

impl Stream {
    /// The stream of `seed` for one purpose.
    pub fn new(seed: Seed, purpose: Purpose) -> Self {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.0.to_le_bytes());
        key[8] = purpose as u8;
        Self(ChaCha8Rng::from_seed(key))
    }

    /// Any word.
    #[inline]
    pub fn word(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// Any 32 bits, which cost half as much as a word.
    #[inline]
    pub fn half_word(&mut self) -> u32 {
        self.0.next_u32()
    }

    /// A number in `0..bound`, or 0 if `bound` is 0.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        match u16::try_from(bound) {
            // No number is likelier than another by more than one part in 65,536.
            Ok(small) => ((u64::from(self.half_word()) * u64::from(small)) >> 32) as usize,
            Err(_) => self.below_large(bound),
        }
    }

    #[cold]
    fn below_large(&mut self, bound: usize) -> usize {
        ((u128::from(self.word()) * bound as u128) >> 64) as usize
    }

    /// True one time in `times`.
    #[inline]
    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    /// One of `items`, which must not be empty.
    #[inline]
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    /// A position in `weights`, each as likely as its weight. `None` if all are 0.
    pub fn weighted(&mut self, mut weights: impl Iterator<Item = u32> + Clone) -> Option<usize> {
        let mut left = self.below(weights.clone().map(|weight| weight as usize).sum());
        weights.position(|weight| match left.checked_sub(weight as usize) {
            Some(rest) => {
                left = rest;
                false
            }
            None => true,
        })
    }

    /// A number in `low..=high` whose distance from `low` is about as likely to have any number of
    /// bits, so small ones are common and large ones still come up.
    #[inline]
    pub fn mostly_small(&mut self, low: usize, high: usize) -> usize {
        let span = high - low;
        let bits = self.below((usize::BITS - span.leading_zeros()) as usize + 1);
        let least = (1 << bits) >> 1;
        let most = ((1 << bits) - 1).min(span);
        low + least + self.below(most - least + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn mostly_small_covers_its_range_and_no_more() {
        let mut stream = Stream::new(Seed(1), Purpose::Workload);
        for (low, high) in [(0, 0), (1, 2), (3, 11), (5, 20)] {
            let seen: BTreeSet<_> = (0..2000).map(|_| stream.mostly_small(low, high)).collect();
            assert_eq!(seen, (low..=high).collect());
        }
    }

    #[test]
    fn a_weight_of_zero_is_never_drawn() {
        let mut stream = Stream::new(Seed(1), Purpose::Workload);
        let seen: BTreeSet<_> =
            (0..200).map(|_| stream.weighted([0, 3, 0, 1].into_iter())).collect();
        assert_eq!(seen, [Some(1), Some(3)].into());
        assert_eq!(stream.weighted([0, 0].into_iter()), None);
    }
}
