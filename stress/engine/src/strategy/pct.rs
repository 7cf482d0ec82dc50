//! PCT, from Burckhardt, Kothari, Musuvathi and Nagarakatte, "A Randomized Scheduler with
//! Probabilistic Guarantees of Finding Bugs" (ASPLOS 2010).
//!
//! Tasks have random priorities, and at a few random points the running one drops below the rest.
//!
//! Departures: the run's length is a guess, varied from run to run, because a run may depend on no
//! earlier one. And a task that yields drops too, though in some runs only now and then: always
//! hides bugs in code that spins before it sleeps, and never starves the task that it waits for.

use super::{Point, Priorities, Strategy};
use crate::ids::TaskId;
use crate::stream::Stream;

pub(super) struct Pct {
    priorities: Priorities,
    /// The decisions at which the running task drops, latest first.
    changes: Vec<usize>,
    decisions: usize,
    lowest: u64,
    /// A yield drops its task one time in this many.
    yields_per_drop: usize,
}

impl Pct {
    pub(super) fn new(expected_steps: u64, stream: &mut Stream) -> Self {
        let expected = expected_steps as usize;
        let length = stream.mostly_small(expected / 4 + 1, expected + 8);
        let count = *stream.pick(&[1, 1, 2, 2, 3, 5]);
        let mut changes: Vec<_> = (0..count).map(|_| stream.below(length)).collect();
        changes.sort_unstable_by(|a, b| b.cmp(a));
        Self {
            priorities: Priorities::default(),
            changes,
            decisions: 0,
            lowest: Priorities::FLOOR,
            yields_per_drop: *stream.pick(&[1, 4, 64]),
        }
    }
}

impl Strategy for Pct {
    fn pick(&mut self, point: &Point<'_>, stream: &mut Stream) -> TaskId {
        self.priorities.cover(point, stream);
        let due = self.changes.pop_if(|at| *at <= self.decisions).is_some();
        self.decisions += 1;
        if due || (point.is_yield() && stream.one_in(self.yields_per_drop)) {
            self.lowest -= 1;
            self.priorities.0[point.current.index()] = self.lowest;
        }
        self.priorities.highest(point)
    }
}
