//! A random walk.
//!
//! A plain walk seldom lets one task get far ahead, so some runs make the running task sticky.

use super::{Point, Strategy};
use crate::ids::TaskId;
use crate::stream::Stream;

pub(super) struct Random {
    /// A task that could go on is considered for a switch one time in this many.
    stickiness: usize,
}

impl Random {
    pub(super) fn new(stream: &mut Stream) -> Self {
        Self { stickiness: *stream.pick(&[1, 1, 3, 10]) }
    }
}

impl Strategy for Random {
    fn pick(&mut self, point: &Point<'_>, stream: &mut Stream) -> TaskId {
        let stays = self.stickiness > 1
            && !point.is_yield()
            && point.runnable.contains(&point.current)
            && !stream.one_in(self.stickiness);
        if stays { point.current } else { *stream.pick(point.runnable) }
    }
}
