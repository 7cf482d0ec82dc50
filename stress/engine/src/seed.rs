//! The number that a whole run, or a whole campaign, follows from.

use crate::digest::{Digest, GOLDEN, scramble};
use rand::TryRng;
use rand::rngs::{SysError, SysRng};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::hash::Hasher;
use std::str::FromStr;

/// A seed. In text it is a decimal or `0x` number; any other word is hashed to one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Seed(pub u64);

impl Seed {
    /// Draws a seed from the operating system.
    pub fn fresh() -> Result<Self, SysError> {
        SysRng.try_next_u64().map(Self)
    }

    /// The seed of run `index` of this campaign. Run 0 has the campaign's own, so the seed of any
    /// run starts a campaign that begins with it.
    pub fn for_run(self, index: u64) -> Self {
        match index {
            0 => self,
            _ => Self(scramble(scramble(self.0 ^ GOLDEN).wrapping_add(index.wrapping_mul(GOLDEN)))),
        }
    }
}

/// A seed with nothing in it, as an unset shell variable gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the seed is empty; give a number or a word")]
pub struct EmptySeed;

impl FromStr for Seed {
    type Err = EmptySeed;

    fn from_str(text: &str) -> Result<Self, EmptySeed> {
        let text = text.trim();
        if text.is_empty() {
            return Err(EmptySeed);
        }
        let number = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => text.parse(),
        };
        Ok(Self(number.unwrap_or_else(|_| {
            let mut hash = Digest::default();
            hash.write(text.as_bytes());
            hash.finish()
        })))
    }
}

impl fmt::Display for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<Seed> for String {
    fn from(seed: Seed) -> Self {
        seed.to_string()
    }
}

impl TryFrom<String> for Seed {
    type Error = EmptySeed;

    fn try_from(text: String) -> Result<Self, EmptySeed> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn numbers_are_themselves_and_words_are_hashed() {
        assert_eq!(" 255 ".parse(), Ok(Seed(255)));
        assert_eq!("0XfF".parse(), Ok(Seed(255)));
        assert_eq!(" ".parse::<Seed>(), Err(EmptySeed));
        assert_ne!("2027-01-02".parse::<Seed>(), "2027-01-03".parse());
    }

    #[test]
    fn neighbouring_campaigns_share_no_runs() {
        let runs: HashSet<_> =
            (0..50).flat_map(|seed| (0..1000).map(move |run| Seed(seed).for_run(run))).collect();
        assert_eq!(runs.len(), 50_000);
    }
}
