//! Each task has a priority, and most strategies run the highest that can run.

use super::{Point, Situation};
use crate::ids::TaskId;
use crate::stream::Stream;
use crate::tasks::Tasks;
use std::hint::select_unpredictable;
use std::mem;

/// Drawn priorities are above this, which leaves room for demotions beneath them.
pub(super) const FLOOR: u64 = 1 << 63;

#[inline]
pub(crate) fn draw(stream: &mut Stream) -> u64 {
    FLOOR | u64::from(stream.half_word())
}

/// Some task must be runnable.
#[inline]
pub(super) fn highest(tasks: &Tasks) -> TaskId {
    let mut best = (0, TaskId(0));
    for &task in tasks.runnable() {
        let priority = tasks[task].priority;
        best = select_unpredictable(priority >= best.0, (priority, task), best);
    }
    best.1
}

/// The same, for a strategy that always runs the highest and has changed no priority since.
#[inline]
pub(super) fn still_highest(point: Point, tasks: &mut Tasks) -> TaskId {
    let has_changed =
        mem::take(&mut tasks.has_new_runnable) | (point.situation == Situation::Stopped);
    if has_changed { highest(tasks) } else { point.current }
}
