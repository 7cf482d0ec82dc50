//! The algorithms that pick the next task. No one of them finds every bug, so each run draws one.

mod drift;
mod hold;
mod pct;
mod pos;
pub(crate) mod priority;
mod random;

use crate::ids::TaskId;
use crate::scheduler::Tasks;
use crate::stream::Stream;
use serde::{Deserialize, Serialize};

/// Where the task that ran last stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// Before the first operation of a call.
    Between,
    /// Before a later one.
    Within,
    /// Before a later one, on an object that the call has touched already.
    Again,
    /// It has just started another.
    Spawned,
    /// It asked to let others run.
    Yielding,
    /// It has blocked or ended.
    Stopped,
}

impl Place {
    /// In the order of the variants.
    const ALL: [Self; 6] =
        [Self::Between, Self::Within, Self::Again, Self::Spawned, Self::Yielding, Self::Stopped];
}

/// What an operation does to its object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It takes a lock.
    Lock,
    /// It reads.
    Look,
    /// It writes or signals.
    Change,
    /// It lets go of a lock, and sleeps.
    Wait,
    /// It does anything else under a lock.
    Guarded,
    /// None of those, or the host cannot tell.
    Other,
}

impl Access {
    /// In the order of the variants.
    const ALL: [Self; 6] =
        [Self::Lock, Self::Look, Self::Change, Self::Wait, Self::Guarded, Self::Other];
}

/// A moment at which more than one task can run.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Point {
    /// The task that ran last, which may have blocked or ended.
    pub(crate) current: TaskId,
    pub(crate) place: Place,
}

impl Point {
    #[inline]
    pub(crate) fn is_yield(self) -> bool {
        self.place == Place::Yielding
    }
}

/// An algorithm, with its state in one run.
pub(crate) enum Strategy {
    Random(random::Random),
    Pct(pct::Pct),
    Pos,
    Drift(drift::Drift),
    Hold(hold::Hold),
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
    pub(crate) fn build(self, expected_steps: u64, stream: &mut Stream) -> Strategy {
        match self {
            Self::Random => Strategy::Random(random::Random::new(stream)),
            Self::Pct => Strategy::Pct(pct::Pct::new(expected_steps, stream)),
            Self::Pos => Strategy::Pos,
            Self::Drift => Strategy::Drift(drift::Drift::new(expected_steps, stream)),
            Self::Hold => Strategy::Hold(hold::Hold::new(stream)),
        }
    }
}
