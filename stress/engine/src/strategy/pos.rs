//! POS, from Yuan, Yang and Gu, "Partial Order Aware Concurrency Sampling" (CAV 2018).
//!
//! Each pending operation has a random priority and the highest runs. Then only the operations on
//! the same object draw again, so one that lost keeps losing until something that it races with
//! has happened.
//!
//! Departure: two reads of one object count as a race.

use super::{Point, Priorities, Strategy};
use crate::ids::{ObjectId, TaskId};
use crate::stream::Stream;

#[derive(Default)]
pub(super) struct Pos {
    priorities: Priorities,
}

impl Strategy for Pos {
    fn pick(&mut self, point: &Point<'_>, stream: &mut Stream) -> TaskId {
        self.priorities.cover(point, stream);
        self.priorities.redraw(point.current, stream);
        let chosen = self.priorities.highest(point);
        let object = point.objects[chosen.index()];
        for &task in point.runnable {
            if task != chosen && object != ObjectId::NONE && point.objects[task.index()] == object {
                self.priorities.redraw(task, stream);
            }
        }
        chosen
    }
}
