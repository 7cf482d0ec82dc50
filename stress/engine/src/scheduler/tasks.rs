//! The state of each task, and the set of those that can run.

use crate::ids::{ObjectId, TaskId, USUAL_TASKS};
use crate::strategy::Access;
use std::ops::{Index, IndexMut};
use std::panic::Location;
use std::time::Duration;

/// What a blocked task waits for.
#[derive(Debug, Clone, Copy)]
pub struct Wait {
    /// As in "waits for *this*".
    pub what: &'static str,
    /// The key for [`Scheduler::waiters`](super::Scheduler::waiters).
    pub object: ObjectId,
    /// When to stop waiting, on the virtual clock.
    pub until: Option<Duration>,
    /// Where in the source.
    pub at: Option<&'static Location<'static>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Runnable,
    Blocked,
    /// Held back until no task is runnable.
    Stalled,
    /// Held back until no task is runnable or stalled.
    Settling,
    Ended,
}

pub(crate) struct Task {
    /// For the strategy to use as it likes.
    pub(crate) priority: u64,
    /// What its next operation touches, and how.
    pub(crate) object: ObjectId,
    pub(crate) access: Access,
    pub(super) decisions: u64,
    /// The objects that it has touched in its current call, a bit for each number modulo 64.
    pub(super) touched: u64,
    /// Its latest wait, which is over unless it is blocked.
    pub(super) wait: Wait,
    pub(super) timed_out: bool,
    state: State,
    /// Its position among the runnable tasks, while it is one.
    position: u32,
}

pub(crate) struct Tasks {
    all: Vec<Task>,
    /// In no order, so that a task comes and goes without a search.
    runnable: Vec<TaskId>,
    /// Set whenever a task becomes runnable, for the strategy to clear.
    pub(crate) has_newcomer: bool,
}

impl Tasks {
    pub(super) fn new() -> Self {
        let (all, runnable) = (Vec::with_capacity(USUAL_TASKS), Vec::with_capacity(USUAL_TASKS));
        Self { all, runnable, has_newcomer: false }
    }

    /// Adds a runnable task.
    pub(super) fn add(&mut self, priority: u64) -> TaskId {
        let task = TaskId(self.all.len() as u32);
        self.all.push(Task {
            priority,
            object: ObjectId::NONE,
            access: Access::Other,
            decisions: 0,
            touched: 0,
            wait: Wait { what: "", object: ObjectId::NONE, until: None, at: None },
            timed_out: false,
            state: State::Runnable,
            position: self.runnable.len() as u32,
        });
        self.runnable.push(task);
        self.has_newcomer = true;
        task
    }

    #[inline]
    pub(crate) fn runnable(&self) -> &[TaskId] {
        &self.runnable
    }

    #[inline]
    pub(super) fn ids(&self) -> impl Iterator<Item = TaskId> + use<> {
        (0..self.all.len() as u32).map(TaskId)
    }

    #[inline]
    pub(super) fn state(&self, task: TaskId) -> State {
        self[task].state
    }

    /// In rising order.
    #[inline]
    pub(super) fn in_state(&self, state: State) -> impl Iterator<Item = (TaskId, &Task)> {
        (0..).map(TaskId).zip(&self.all).filter(move |(_, task)| task.state == state)
    }

    /// Whether `task` is blocked on `object`.
    #[inline]
    pub(super) fn awaits(&self, task: TaskId, object: ObjectId) -> bool {
        // Both are computed, since a branch on each would be hard to predict.
        (self[task].state == State::Blocked) & (self[task].wait.object == object)
    }

    /// `task` must be runnable.
    #[inline]
    pub(super) fn suspend(&mut self, task: TaskId, state: State) {
        self[task].state = state;
        let (position, last) = (self[task].position, self.runnable[self.runnable.len() - 1]);
        self[last].position = position;
        self.runnable.swap_remove(position as usize);
    }

    /// `task` must not be runnable.
    #[inline]
    pub(super) fn resume(&mut self, task: TaskId) {
        (self[task].state, self[task].position) = (State::Runnable, self.runnable.len() as u32);
        self.runnable.push(task);
        self.has_newcomer = true;
    }
}

impl Index<TaskId> for Tasks {
    type Output = Task;

    #[inline]
    fn index(&self, task: TaskId) -> &Task {
        &self.all[task.index()]
    }
}

impl IndexMut<TaskId> for Tasks {
    #[inline]
    fn index_mut(&mut self, task: TaskId) -> &mut Task {
        &mut self.all[task.index()]
    }
}
