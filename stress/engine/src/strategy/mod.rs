//! The algorithms that pick the next task. No one of them finds every bug, so each run draws one.

mod drift;
mod hold;
mod pct;
mod pos;
mod random;

use crate::ids::{ObjectId, TaskId, USUAL_TASKS};
use crate::stream::Stream;
use serde::{Deserialize, Serialize};
use std::hint::select_unpredictable;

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

/// A moment at which more than one task can run.
pub(crate) struct Point<'a> {
    /// The task that ran last, which may have blocked or ended.
    pub(crate) current: TaskId,
    pub(crate) place: Place,
    /// In rising order.
    pub(crate) runnable: &'a [TaskId],
    /// For every task, what its next operation touches.
    pub(crate) objects: &'a [ObjectId],
}

impl Point<'_> {
    #[inline]
    pub(crate) fn is_yield(&self) -> bool {
        self.place == Place::Yielding
    }
}

pub(crate) trait Strategy {
    /// One of `point.runnable`.
    fn pick(&mut self, point: &Point<'_>, stream: &mut Stream) -> TaskId;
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
    pub(crate) fn build(
        self,
        expected_steps: u64,
        stream: &mut Stream,
    ) -> Box<dyn Strategy + Send> {
        match self {
            Self::Random => Box::new(random::Random::new(stream)),
            Self::Pct => Box::new(pct::Pct::new(expected_steps, stream)),
            Self::Drift => Box::new(drift::Drift::new(expected_steps, stream)),
            Self::Hold => Box::new(hold::Hold::new(stream)),
            Self::Pos => Box::new(pos::Pos::default()),
        }
    }
}

/// A priority for each task. The highest that can run does.
struct Priorities(Vec<u64>);

impl Default for Priorities {
    fn default() -> Self {
        Self(Vec::with_capacity(USUAL_TASKS))
    }
}

impl Priorities {
    /// Drawn priorities are above this, which leaves room for demotions beneath them.
    const FLOOR: u64 = 1 << 63;

    /// Gives a priority to each task that has none yet.
    #[inline]
    fn cover(&mut self, point: &Point<'_>, stream: &mut Stream) {
        while self.0.len() < point.objects.len() {
            self.0.push(stream.word() | Self::FLOOR);
        }
    }

    #[inline]
    fn redraw(&mut self, task: TaskId, stream: &mut Stream) {
        self.0[task.index()] = stream.word() | Self::FLOOR;
    }

    #[inline]
    fn highest(&self, point: &Point<'_>) -> TaskId {
        let mut best = (0, point.current);
        for &task in point.runnable {
            let priority = self.0[task.index()];
            best = select_unpredictable(priority >= best.0, (priority, task), best);
        }
        best.1
    }
}
