//! Identifiers of tasks, objects and runs.

use serde::{Deserialize, Serialize};

/// Room for this many tasks is made at the start of a run.
pub(crate) const USUAL_TASKS: usize = 12;

/// A task, numbered in the order of starting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(pub u32);

impl TaskId {
    /// Its position in [`Trace::threads`](crate::Trace::threads).
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Something that tasks race for or wait on: a lock, an atomic, a pipe.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ObjectId(pub u64);

impl ObjectId {
    /// For an operation that races with nothing in particular.
    pub const NONE: Self = Self(0);
}

/// A place in the subject's code at which an operation is made. Only its equality to others matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PlaceId(pub u64);

/// One run of a campaign. Earlier runs sort first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct RunKey {
    /// The position of its seed among those of the shard.
    pub(crate) position: u64,
    /// Which of a sweep's plans it has. 0 is the first or only one.
    pub(crate) variant: u64,
}
