//! The algorithms that pick the next task. No one of them finds every bug, so each run draws one.

mod by_place;
mod drift;
mod hold;
mod pct;
mod places;
mod point;
mod pos;
pub(crate) mod priority;
mod profile;
mod random;
mod surw;

pub(crate) use places::Places;
pub(crate) use point::{Point, Situation};
pub use profile::Profile;
pub(crate) use profile::Profiler;

use crate::ids::TaskId;
use crate::stream::Stream;
use crate::tasks::Tasks;
use serde::{Deserialize, Serialize};

/// An algorithm, with its state in one run.
pub(crate) enum Strategy {
    Random(random::Random),
    Pct(pct::Pct),
    Pos,
    Drift(drift::Drift),
    Hold(hold::Hold),
    Surw(surw::Surw),
    ByPlace(by_place::ByPlace),
}

impl Strategy {
    /// One of the runnable tasks.
    #[inline(always)]
    pub(crate) fn pick(&mut self, point: Point, tasks: &mut Tasks, stream: &mut Stream) -> TaskId {
        match self {
            Self::Random(random) => random.pick(point, tasks, stream),
            Self::Pct(pct) => pct.pick(point, tasks, stream),
            Self::Pos => pos::pick(point, tasks, stream),
            Self::Drift(drift) => drift.pick(point, tasks, stream),
            Self::Hold(hold) => hold.pick(point, tasks, stream),
            Self::Surw(surw) => surw.pick(point, tasks, stream),
            Self::ByPlace(by_place) => by_place.pick(point, tasks, stream),
        }
    }
}

/// A scheduling algorithm.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StrategyKind {
    /// A random walk.
    Random,
    /// Probabilistic concurrency testing: fixed priorities that change at a few points.
    Pct,
    /// Partial order sampling: a priority for each operation.
    Pos,
    /// Priorities that change at a steady rate.
    Drift,
    /// Holds tasks back in the middle of their calls. The host must say where calls end.
    Hold,
    /// Selectively uniform random walk: every order of the operations on a few shared objects is
    /// equally likely. Without a [`Profile`] no object is sampled.
    Surw,
    /// A priority for each place in the code, so that many like tasks count as one.
    ByPlace,
}

/// How often each is drawn. Holding finds most bugs soonest, and the others cover its blind spots.
const MIX: [(StrategyKind, u32); 4] = [
    (StrategyKind::Hold, 13),
    (StrategyKind::Random, 1),
    (StrategyKind::Pct, 1),
    (StrategyKind::Pos, 1),
];

impl StrategyKind {
    pub(crate) fn draw(stream: &mut Stream) -> Self {
        MIX[stream.weighted(MIX.iter().map(|entry| entry.1)).unwrap_or_default()].0
    }

    /// Sets the strategy up for a run of about `expected_steps`.
    pub(crate) fn build(
        self,
        expected_steps: u64,
        places: &Places,
        stream: &mut Stream,
    ) -> Strategy {
        let expected_steps = places.expected_steps(expected_steps);
        match self {
            Self::Random => Strategy::Random(random::Random::new(stream)),
            Self::Pct => Strategy::Pct(pct::Pct::new(expected_steps, stream)),
            Self::Pos => Strategy::Pos,
            Self::Drift => Strategy::Drift(drift::Drift::new(expected_steps, stream)),
            Self::Hold => Strategy::Hold(hold::Hold::new(stream)),
            Self::Surw => Strategy::Surw(surw::Surw::new(places, stream)),
            Self::ByPlace => Strategy::ByPlace(by_place::ByPlace::new(stream)),
        }
    }
}
