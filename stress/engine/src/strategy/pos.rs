//! POS, from Yuan, Yang and Gu, "Partial Order Aware Concurrency Sampling" (CAV 2018).
//!
//! Each pending operation has a random priority and the highest runs. Then only the operations on
//! the same object draw again, so one that lost keeps losing until something that it races with
//! has happened.
//!
//! Departure: two reads of one object count as a race.

use super::{Point, priority};
use crate::ids::{ObjectId, TaskId};
use crate::stream::Stream;
use crate::tasks::Tasks;

pub(super) fn pick(point: Point, tasks: &mut Tasks, stream: &mut Stream) -> TaskId {
    tasks[point.current].priority = priority::draw(stream);
    let chosen = priority::highest(tasks);
    let object = tasks[chosen].object;
    for position in 0..tasks.runnable().len() {
        let task = tasks.runnable()[position];
        if task != chosen && object != ObjectId::NONE && tasks[task].object == object {
            tasks[task].priority = priority::draw(stream);
        }
    }
    chosen
}
