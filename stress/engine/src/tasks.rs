//! The state of each task, and the set of those that can run.

use crate::ids::{ObjectId, TaskId, USUAL_TASKS};
use std::ops::{Index, IndexMut};
use std::panic::Location;
use std::time::Duration;

/// The place of a task that has not come to one yet.
pub(crate) const NOWHERE: u32 = u32::MAX;

/// What an operation does to its object, which guides the `hold` strategy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It takes a lock.
    Lock,
    /// It reads.
    Look,
    /// It writes or signals.
    Change,
    /// It lets go of a lock, and sleeps.
    Wait,
    /// It does anything else under a lock.
    Guarded,
    /// None of those, or the host cannot tell.
    Other,
}

impl Access {
    /// In the order of the variants.
    pub(crate) const ALL: [Self; 6] =
        [Self::Lock, Self::Look, Self::Change, Self::Wait, Self::Guarded, Self::Other];
}

/// What a blocked task waits for.
#[derive(Debug, Clone, Copy)]
pub struct Wait {
    /// As in "waits for *this*".
    pub what: &'static str,
    /// The key for [`Scheduler::waiters`](crate::Scheduler::waiters).
    pub object: ObjectId,
    /// When to stop waiting, on the virtual clock.
    pub until: Option<Duration>,
    /// Where in the source.
    pub at: Option<&'static Location<'static>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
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
    /// The number of the place at which it is made.
    pub(crate) place: u32,
    pub(crate) decisions: u64,
    /// The objects that it has touched in its current call, a bit for each number modulo 64.
    pub(crate) touched: u64,
    /// Its latest wait, which is over unless it is blocked.
    pub(crate) wait: Wait,
    pub(crate) timed_out: bool,
    state: State,
    /// Its position among the runnable tasks, while it is one.
    position: u32,
}

pub(crate) struct Tasks {
    all: Vec<Task>,
    /// In no order, so that a task comes and goes without a search.
    runnable: Vec<TaskId>,
    /// Set whenever a task becomes runnable, for the strategy to clear.
    pub(crate) has_new_runnable: bool,
}

impl Tasks {
    pub(crate) fn new() -> Self {
        let (all, runnable) = (Vec::with_capacity(USUAL_TASKS), Vec::with_capacity(USUAL_TASKS));
        Self { all, runnable, has_new_runnable: false }
    }

    /// Adds a runnable task.
    pub(crate) fn add(&mut self, priority: u64) -> TaskId {
        let task = TaskId(self.all.len() as u32);
        self.all.push(Task {
            priority,
            object: ObjectId::NONE,
            access: Access::Other,
            place: NOWHERE,
            decisions: 0,
            touched: 0,
            wait: Wait { what: "", object: ObjectId::NONE, until: None, at: None },
            timed_out: false,
            state: State::Runnable,
            position: self.runnable.len() as u32,
        });
        self.runnable.push(task);
        self.has_new_runnable = true;
        task
    }

    #[inline]
    pub(crate) fn runnable(&self) -> &[TaskId] {
        &self.runnable
    }

    #[inline]
    pub(crate) fn count(&self) -> usize {
        self.all.len()
    }

    #[inline]
    pub(crate) fn ids(&self) -> impl Iterator<Item = TaskId> + use<> {
        (0..self.all.len() as u32).map(TaskId)
    }

    #[inline]
    pub(crate) fn state(&self, task: TaskId) -> State {
        self[task].state
    }

    /// In rising order.
    #[inline]
    pub(crate) fn in_state(&self, state: State) -> impl Iterator<Item = (TaskId, &Task)> {
        (0..).map(TaskId).zip(&self.all).filter(move |(_, task)| task.state == state)
    }

    /// Whether `task` is blocked on `object`.
    #[inline]
    pub(crate) fn awaits(&self, task: TaskId, object: ObjectId) -> bool {
        // Both are computed, since a branch on each would be hard to predict.
        (self[task].state == State::Blocked) & (self[task].wait.object == object)
    }

    /// `task` must be runnable.
    #[inline]
    pub(crate) fn suspend(&mut self, task: TaskId, state: State) {
        self[task].state = state;
        let (position, last) = (self[task].position, self.runnable[self.runnable.len() - 1]);
        self[last].position = position;
        self.runnable.swap_remove(position as usize);
    }

    /// `task` must not be runnable.
    #[inline]
    pub(crate) fn resume(&mut self, task: TaskId) {
        (self[task].state, self[task].position) = (State::Runnable, self.runnable.len() as u32);
        self.runnable.push(task);
        self.has_new_runnable = true;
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
