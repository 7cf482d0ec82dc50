//! A hash that is the same on every platform and in every release.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::hash::Hasher;
use std::num::ParseIntError;

/// Scrambles a word so that neighbours land far apart. This is SplitMix64's output function.
#[inline]
pub(crate) const fn scramble(word: u64) -> u64 {
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

/// An odd constant whose multiples spread evenly: 2⁶⁴ divided by the golden ratio.
pub(crate) const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// The fingerprint of a trace, or of all the traces of a campaign.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(u64);

impl Digest {
    /// Adds the digest of more runs. The order does not matter, so shards and workers add up.
    pub fn absorb(&mut self, other: Self) {
        self.0 = self.0.wrapping_add(scramble(other.0));
    }

    /// Adds a total that [`absorb`](Self::absorb) built.
    pub fn merge(&mut self, total: Self) {
        self.0 = self.0.wrapping_add(total.0);
    }
}

/// Every integer is widened to 64 bits, so that the width of `usize` and byte order play no part.
impl Hasher for Digest {
    fn finish(&self) -> u64 {
        scramble(self.0)
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u8(byte));
    }

    #[inline]
    fn write_u64(&mut self, word: u64) {
        self.0 = (self.0.rotate_left(26) ^ word).wrapping_add(1).wrapping_mul(GOLDEN);
    }

    #[inline]
    fn write_u8(&mut self, word: u8) {
        self.write_u64(word.into());
    }

    #[inline]
    fn write_u16(&mut self, word: u16) {
        self.write_u64(word.into());
    }

    #[inline]
    fn write_u32(&mut self, word: u32) {
        self.write_u64(word.into());
    }

    #[inline]
    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = ParseIntError;

    fn try_from(text: String) -> Result<Self, ParseIntError> {
        u64::from_str_radix(text.trim(), 16).map(Self)
    }
}
