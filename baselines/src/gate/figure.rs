//! What a cycle costs, and how far that may move.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A number that is finite and not negative. With any other, every comparison would pass.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Amount(f64);

impl Amount {
    /// A measurement, to three decimal places.
    pub fn rounded(value: f64) -> Self {
        Self(if value > 0.0 { (value * 1000.0).round() / 1000.0 } else { 0.0 })
    }

    /// The number.
    pub fn get(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Amount {
    type Error = String;

    fn try_from(value: f64) -> Result<Self, String> {
        if (0.0..=1e15).contains(&value) {
            return Ok(Self(value));
        }
        Err(format!("expected a number from 0 to 1e15, found {value:?}"))
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One of the costs of a cycle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    /// The most tracked bytes that any one cycle held at once.
    PeakBytes,
    /// Allocations that a cycle makes however many jobs it has.
    AllocationsPerCycle,
    /// Allocations that each further job adds.
    AllocationsPerJob,
    /// Writes to the wake descriptor, over the jobs admitted.
    WakeWritesPerJob,
}

impl Figure {
    /// Every figure.
    pub const ALL: [Self; 4] = [
        Self::PeakBytes,
        Self::AllocationsPerCycle,
        Self::AllocationsPerJob,
        Self::WakeWritesPerJob,
    ];
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::PeakBytes => "peak bytes",
            Self::AllocationsPerCycle => "allocations per cycle",
            Self::AllocationsPerJob => "allocations per job",
            Self::WakeWritesPerJob => "wake writes per job",
        })
    }
}

/// A value for each [`Figure`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PerFigure<T> {
    /// For [`Figure::PeakBytes`].
    pub peak_bytes: T,
    /// For [`Figure::AllocationsPerCycle`].
    pub allocations_per_cycle: T,
    /// For [`Figure::AllocationsPerJob`].
    pub allocations_per_job: T,
    /// For [`Figure::WakeWritesPerJob`].
    pub wake_writes_per_job: T,
}

impl<T: Copy> PerFigure<T> {
    /// The value for `figure`.
    pub fn get(&self, figure: Figure) -> T {
        match figure {
            Figure::PeakBytes => self.peak_bytes,
            Figure::AllocationsPerCycle => self.allocations_per_cycle,
            Figure::AllocationsPerJob => self.allocations_per_job,
            Figure::WakeWritesPerJob => self.wake_writes_per_job,
        }
    }

    /// Converts each value.
    pub fn map<U>(self, convert: impl Fn(T) -> U) -> PerFigure<U> {
        PerFigure {
            peak_bytes: convert(self.peak_bytes),
            allocations_per_cycle: convert(self.allocations_per_cycle),
            allocations_per_job: convert(self.allocations_per_job),
            wake_writes_per_job: convert(self.wake_writes_per_job),
        }
    }
}

/// How far a figure may move from its baseline: a share of the baseline, plus a fixed amount.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tolerance {
    /// The share, in percent.
    pub percent: Amount,
    /// The fixed amount, in the figure's unit.
    pub plus: Amount,
}

impl Tolerance {
    /// What a new baseline starts with. The costs of a cycle include std's, which change between
    /// releases of Rust; those of a job are the pool's alone.
    pub const USUAL: PerFigure<Self> = PerFigure {
        peak_bytes: Self { percent: Amount(10.0), plus: Amount(512.0) },
        allocations_per_cycle: Self { percent: Amount(15.0), plus: Amount(1.0) },
        allocations_per_job: Self { percent: Amount(0.0), plus: Amount(0.05) },
        wake_writes_per_job: Self { percent: Amount(10.0), plus: Amount(0.01) },
    };

    /// How far a figure may be from `baseline`.
    pub fn around(self, baseline: Amount) -> f64 {
        baseline.0 * self.percent.0 / 100.0 + self.plus.0
    }
}
