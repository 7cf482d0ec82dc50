//! The algorithms that pick the next task. No one of them finds every bug, so each run draws one.

mod drift;
mod pct;
mod pos;
mod random;

use crate::scheduler::{ObjectId, TaskId};
use crate::stream::Stream;
use serde::{Deserialize, Serialize};

/// A moment at which more than one task can run.
pub(crate) struct Point<'a> {
    /// The task that ran last, which may have blocked or ended.
    pub(crate) current: TaskId,
    /// Whether it asked to let others run.
    pub(crate) yielding: bool,
    /// In rising order.
    pub(crate) runnable: &'a [TaskId],
    /// For every task, what its next operation touches.
    pub(crate) objects: &'a [ObjectId],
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
}

/// How often each is drawn.
const MIX: [(StrategyKind, u32); 3] =
    [(StrategyKind::Random, 3), (StrategyKind::Pct, 3), (StrategyKind::Pos, 4)];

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
            Self::Pos => Box::new(pos::Pos::default()),
        }
    }
}

/// A priority for each task. The highest that can run does.
#[derive(Default)]
struct Priorities(Vec<u64>);

impl Priorities {
    /// Drawn priorities are above this, which leaves room for demotions beneath them.
    const FLOOR: u64 = 1 << 63;

    /// Gives a priority to each task that has none yet.
    fn cover(&mut self, point: &Point<'_>, stream: &mut Stream) {
        self.0.resize_with(point.objects.len(), || stream.word() | Self::FLOOR);
    }

    fn redraw(&mut self, task: TaskId, stream: &mut Stream) {
        self.0[task.index()] = stream.word() | Self::FLOOR;
    }

    fn highest(&self, point: &Point<'_>) -> TaskId {
        let runnable = point.runnable.iter().copied();
        runnable.max_by_key(|task| self.0[task.index()]).unwrap_or(point.current)
    }
}
