//! A random walk.
//!
//! A plain walk seldom lets one task get far ahead, so some runs make the running task sticky.

use super::{Place, Point};
use crate::ids::TaskId;
use crate::scheduler::Tasks;
use crate::stream::Stream;

pub(crate) struct Random {
    /// A task that could go on is considered for a switch one time in this many.
    stickiness: usize,
}

impl Random {
    pub(super) fn new(stream: &mut Stream) -> Self {
        Self { stickiness: *stream.pick(&[1, 1, 3, 10]) }
    }

    #[inline]
    pub(super) fn pick(&self, point: Point, tasks: &Tasks, stream: &mut Stream) -> TaskId {
        let stays = self.stickiness > 1
            && !matches!(point.place, Place::Yielding | Place::Stopped)
            && !stream.one_in(self.stickiness);
        if stays { point.current } else { *stream.pick(tasks.runnable()) }
    }
}
