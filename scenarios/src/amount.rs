//! The numbers in a scenario.

use crate::error::ScenarioError;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A chance, from 0 to 100, written `15` or `"15%"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(try_from = "Share", into = "u8")]
pub struct Percent(u8);

impl TryFrom<i64> for Percent {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        let within = u8::try_from(number).ok().filter(|&number| number <= 100);
        within.map(Self).ok_or_else(|| format!("{number} is not a percentage from 0 to 100"))
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a whole percentage, such as 15")]
enum Share {
    Number(i64),
    Text(String),
}

impl TryFrom<Share> for Percent {
    type Error = String;

    fn try_from(share: Share) -> Result<Self, String> {
        match share {
            Share::Number(number) => number.try_into(),
            Share::Text(text) => match text.trim_end_matches(['%', ' ']).trim().parse::<i64>() {
                Ok(number) => number.try_into(),
                Err(_) => Err(format!("{text:?} is not a whole percentage, such as 15")),
            },
        }
    }
}

impl From<Percent> for u8 {
    fn from(percent: Percent) -> Self {
        percent.0
    }
}

/// A range that each run draws from, written `[least, most]` or as one number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "[usize; 2]")]
pub struct Span {
    least: usize,
    most: usize,
}

impl Span {
    pub(crate) const fn new(least: usize, most: usize) -> Self {
        Self { least, most }
    }

    /// The lower end.
    pub fn least(self) -> usize {
        self.least
    }

    /// The upper end, which is included.
    pub fn most(self) -> usize {
        self.most
    }

    /// Refuses the value of `key` unless it lies within `least` and `most`.
    pub(crate) fn check(
        self,
        key: &'static str,
        least: usize,
        most: usize,
    ) -> Result<(), ScenarioError> {
        if self.least < least || self.most > most {
            let cause = format!("must be from {least} to {most}");
            return Err(ScenarioError::Value { key, cause });
        }
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a whole number, or two as in [1, 4]")]
enum Written {
    One(usize),
    Several(Vec<usize>),
}

impl TryFrom<Written> for Span {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        match written {
            Written::One(number) => Ok(Self::new(number, number)),
            Written::Several(ends) => match ends[..] {
                [least, most] if least <= most => Ok(Self::new(least, most)),
                _ => Err(format!("{ends:?} is not a range such as [1, 4], with the least first")),
            },
        }
    }
}

impl From<Span> for [usize; 2] {
    fn from(span: Span) -> Self {
        [span.least, span.most]
    }
}

/// Refuses the table `key` unless something in it can be drawn.
pub(crate) fn check_weights<K>(
    key: &'static str,
    weights: &BTreeMap<K, u16>,
) -> Result<(), ScenarioError> {
    if weights.values().all(|&weight| weight == 0) {
        let cause = "needs a key with a weight above 0".to_owned();
        return Err(ScenarioError::Value { key, cause });
    }
    Ok(())
}
