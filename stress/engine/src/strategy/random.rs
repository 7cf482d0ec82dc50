//! A random walk.
//!
//! A plain walk seldom lets one task get far ahead, so some runs make the running task sticky.

use super::{Point, Situation};
use crate::ids::TaskId;
use crate::stream::Stream;
use crate::tasks::Tasks;
use std::hint::select_unpredictable;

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
        // One draw is enough: its high half picks a task, and its low half says whether to.
        let (bits, runnable) = (stream.half_word() as usize, tasks.runnable());
        let stays = !matches!(point.situation, Situation::Yielding | Situation::Stopped)
            & ((bits & 0xffff) * self.stickiness > 0xffff);
        select_unpredictable(stays, point.current, runnable[((bits >> 16) * runnable.len()) >> 16])
    }
}
