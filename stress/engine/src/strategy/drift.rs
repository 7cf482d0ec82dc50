//! PCT's priorities, with changes that come at a steady rate and not at points drawn ahead.
//!
//! A race is local: it needs the right few changes within a short stretch, whatever came before.
//! PCT spreads its changes over the whole run, so its odds fall with a power of the run's length.
//! Here they depend only on the stretch, so long as the rate suits it, and each run draws its rate
//! from every scale up to that of the whole run.

use super::{Point, priority};
use crate::ids::TaskId;
use crate::stream::Stream;
use crate::tasks::Tasks;

pub(crate) struct Drift {
    lowest: u64,
    /// The running task drops below the rest at one decision in this many.
    steps_per_drop: usize,
    /// The same, when it yields.
    yields_per_drop: usize,
}

impl Drift {
    pub(super) fn new(expected_steps: u64, stream: &mut Stream) -> Self {
        let scales = (expected_steps / 8).max(8).ilog2() as usize;
        let steps_per_drop = 8 << stream.below(scales + 1);
        Self {
            lowest: priority::FLOOR,
            steps_per_drop,
            yields_per_drop: *stream.pick(&[2, steps_per_drop, steps_per_drop]),
        }
    }

    #[inline]
    pub(super) fn pick(&mut self, point: Point, tasks: &mut Tasks, stream: &mut Stream) -> TaskId {
        if stream.one_in(if point.is_yield() { self.yields_per_drop } else { self.steps_per_drop })
        {
            self.lowest -= 1;
            tasks[point.current].priority = self.lowest;
            return priority::highest(tasks);
        }
        priority::still_highest(point, tasks)
    }
}
