//! What a strategy is told at a scheduling point.

use crate::ids::TaskId;

/// What the task that ran last is about to do, or has just done.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Situation {
    /// It is before the first operation of a call.
    Between,
    /// It is before a later operation of the call.
    Within,
    /// It is before a later operation, on an object that the call has touched already.
    Again,
    /// It has just spawned another task.
    Spawned,
    /// It asked to let others run.
    Yielding,
    /// It has blocked or ended.
    Stopped,
}

impl Situation {
    /// In the order of the variants.
    pub(super) const ALL: [Self; 6] =
        [Self::Between, Self::Within, Self::Again, Self::Spawned, Self::Yielding, Self::Stopped];
}

/// A moment at which more than one task can run.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Point {
    /// The task that ran last, which may have blocked or ended.
    pub(crate) current: TaskId,
    pub(crate) situation: Situation,
}

impl Point {
    #[inline]
    pub(crate) fn is_yield(self) -> bool {
        self.situation == Situation::Yielding
    }
}
