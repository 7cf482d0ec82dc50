//! PCT, from Burckhardt, Kothari, Musuvathi and Nagarakatte, "A Randomized Scheduler with
//! Probabilistic Guarantees of Finding Bugs" (ASPLOS 2010).
//!
//! Tasks have random priorities, and at a few random points the running one drops below the rest.
//!
//! Departures: the run's length is a guess, varied from run to run, because a run may depend on no
//! earlier one. And a task that yields drops too, though in some runs only now and then: always
//! hides bugs in code that spins before it sleeps, and never starves the task that it waits for.

use super::{Point, priority};
use crate::ids::TaskId;
use crate::stream::Stream;
use crate::tasks::Tasks;

const MOST_CHANGES: usize = 5;

pub(crate) struct Pct {
    /// The decisions at which the running task drops. Those that are not wanted never come.
    changes: [usize; MOST_CHANGES],
    /// The earliest of them that is still to come.
    next_change: usize,
    decisions: usize,
    lowest: u64,
    /// A yield drops its task one time in this many.
    yields_per_drop: usize,
}

impl Pct {
    pub(super) fn new(expected_steps: u64, stream: &mut Stream) -> Self {
        let expected = expected_steps as usize;
        let length = stream.mostly_small(expected / 4 + 1, expected + 8);
        let count = *stream.pick(&[1, 1, 2, 2, 3, MOST_CHANGES]);
        let changes = std::array::from_fn(|nth| match stream.below(length) {
            at if nth < count => at,
            _ => usize::MAX,
        });
        Self {
            changes,
            next_change: first_from(0, changes),
            decisions: 0,
            lowest: priority::FLOOR,
            yields_per_drop: *stream.pick(&[1, 4, 64]),
        }
    }

    #[inline]
    pub(super) fn pick(&mut self, point: Point, tasks: &mut Tasks, stream: &mut Stream) -> TaskId {
        let due = self.decisions == self.next_change;
        self.decisions += 1;
        if due || (point.is_yield() && stream.one_in(self.yields_per_drop)) {
            self.next_change = first_from(self.decisions, self.changes);
            self.lowest -= 1;
            tasks[point.current].priority = self.lowest;
            return priority::highest(tasks);
        }
        priority::still_highest(point, tasks)
    }
}

fn first_from(decision: usize, changes: [usize; MOST_CHANGES]) -> usize {
    changes.into_iter().filter(|&at| at >= decision).min().unwrap_or(usize::MAX)
}
