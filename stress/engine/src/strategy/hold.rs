//! Holds tasks back in the middle of their calls, until no other can run.
//!
//! Most races are a gap inside one call: a check and then an act, or a change and then its signal.
//! The other strategies leave such a gap open for a step or two, or seldom. The idea of pausing a
//! task before it takes the same lock again is from Park and Sen, "Randomized Active Atomicity
//! Violation Detection in Concurrent Programs" (FSE 2008).
//!
//! Departures: any object counts and not only a lock, other gaps in a call are held open too but
//! less often, and a task that starts another lets it go first. Apart from the holds, each operation
//! draws a priority, as in POS.

use super::{Place, Point, priority};
use crate::ids::TaskId;
use crate::scheduler::Tasks;
use crate::stream::Stream;

/// The priority of a task that has just started another. Those beneath it count holds.
const SPAWNING: u64 = priority::FLOOR - 1;

/// Who goes on when every task is held.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Release {
    /// Any of them. Each hold makes the next less likely, so that some gaps see whole calls.
    Any,
    /// The one held last. A task stays low even after it has run alone, so the first to be held
    /// lags all through the run.
    Latest,
}

pub(crate) struct Hold {
    release: Release,
    holds: usize,
}

impl Hold {
    pub(super) fn new(stream: &mut Stream) -> Self {
        let release = *stream.pick(&[Release::Any, Release::Any, Release::Latest]);
        Self { release, holds: 0 }
    }

    fn is_due(&self, place: Place, luck: u16) -> bool {
        let percent = match (place, self.release) {
            (Place::Again, _) => 100,
            (Place::Yielding, _) => 50,
            (Place::Within, Release::Any) => 40,
            (Place::Within, Release::Latest) => 20,
            (Place::Between | Place::Spawned | Place::Stopped, _) => 0,
        };
        let fatigue = if self.release == Release::Any { 25 * self.holds } else { 0 };
        usize::from(luck) * (100 + fatigue) < percent << u16::BITS
    }

    #[inline]
    pub(super) fn pick(&mut self, point: Point, tasks: &mut Tasks, stream: &mut Stream) -> TaskId {
        // One word is enough: its high bits order priorities, and its low ones decide a hold.
        let (current, word) = (point.current, stream.word());
        if point.place == Place::Spawned {
            tasks[current].priority = SPAWNING;
        } else if self.is_due(point.place, word as u16) {
            self.holds += 1;
            tasks[current].priority = self.holds as u64;
        } else if self.release == Release::Any || tasks[current].priority >= SPAWNING {
            tasks[current].priority = word >> 32 | priority::FLOOR;
        }
        let highest = priority::highest(tasks);
        if tasks[highest].priority >= priority::FLOOR {
            return highest;
        }
        let freed =
            if self.release == Release::Any { *stream.pick(tasks.runnable()) } else { highest };
        tasks[freed].priority = priority::draw(stream);
        freed
    }
}
