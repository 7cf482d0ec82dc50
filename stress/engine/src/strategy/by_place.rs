//! A random priority for each place in the code, fixed for the run. The highest runs.
//!
//! The other strategies draw for each task or operation. So a bug that needs a hundred like tasks to
//! stop short of one line needs a hundred draws to go right. Here it needs one: that the line's is
//! the lowest. The odds depend on how much code there is, and not on how many tasks run it.
//!
//! A task that yields drops below every place, in some runs only now and then, as under PCT.

use super::{Point, priority};
use crate::digest::scramble;
use crate::ids::TaskId;
use crate::stream::Stream;
use crate::tasks::{NOWHERE, Tasks};

pub(crate) struct ByPlace {
    /// A place's priority is a hash of its number with this.
    key: u64,
    /// A yield drops its task one time in this many.
    yields_per_drop: usize,
}

impl ByPlace {
    pub(super) fn new(stream: &mut Stream) -> Self {
        Self { key: stream.word(), yields_per_drop: *stream.pick(&[1, 4, 64]) }
    }

    #[inline]
    pub(super) fn pick(&self, point: Point, tasks: &mut Tasks, stream: &mut Stream) -> TaskId {
        let task = &mut tasks[point.current];
        let place = match task.place {
            // For a host that names no places, each way of using an object stands for one.
            NOWHERE => !(task.object.0 << 3 | task.access as u64),
            number => number.into(),
        };
        let is_dropped = point.is_yield() && stream.one_in(self.yields_per_drop);
        // It is below `FLOOR`, so a new task goes straight to its first place.
        let of_place = if is_dropped { 0 } else { scramble(self.key ^ place) >> 33 };
        // Tasks at one place go in random order.
        task.priority = of_place << 32 | u64::from(stream.half_word());
        priority::highest(tasks)
    }
}
