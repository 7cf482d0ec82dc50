//! Tasks that cannot run, and the virtual clock that ends their waits.

use super::{Next, Scheduler};
use crate::ids::{ObjectId, TaskId};
use crate::strategy::Situation;
use crate::tasks::{State, Wait};
use std::time::Duration;

impl Scheduler {
    /// The current task sleeps until it is unblocked or its time comes.
    #[inline]
    pub fn block(&mut self, wait: Wait) -> Next {
        let task = &mut self.tasks[self.current];
        (task.object, task.wait, task.timed_out) = (wait.object, wait, false);
        if let Some(until) = wait.until {
            self.timers_from = Some(self.timers_from.map_or(until, |from| from.min(until)));
        }
        self.suspend(State::Blocked)
    }

    /// The current task is held back for as long as any other can run.
    pub fn stall(&mut self) -> Next {
        self.stalled += 1;
        self.suspend(State::Stalled)
    }

    /// The current task waits until every other is blocked or has ended. No time passes.
    pub fn settle(&mut self) -> Next {
        self.suspend(State::Settling)
    }

    /// The current task ends.
    pub fn exit(&mut self) -> Next {
        self.suspend(State::Ended)
    }

    /// Makes a task runnable if it is blocked.
    #[inline]
    pub fn unblock(&mut self, task: TaskId) {
        if self.tasks.state(task) == State::Blocked {
            self.wake(task);
        }
    }

    /// Makes a task runnable if it is blocked on `object`.
    #[inline]
    pub fn unblock_from(&mut self, task: TaskId, object: ObjectId) {
        if self.tasks.awaits(task, object) {
            self.wake(task);
        }
    }

    /// Unblocks one of the tasks that are blocked on `object`, chosen by the plan.
    pub fn unblock_one(&mut self, object: ObjectId) -> Option<TaskId> {
        let count = self.waiters(object).count();
        let position = self.choose(count);
        let task = (count > 0).then(|| self.waiters(object).nth(position))??;
        self.wake(task);
        Some(task)
    }

    /// Unblocks every task that is blocked on `object`.
    pub fn unblock_all(&mut self, object: ObjectId) {
        self.tasks.ids().for_each(|task| self.unblock_from(task, object));
    }

    /// Whether the current task's last [`block`](Self::block) ended because its time came.
    pub fn timed_out(&self) -> bool {
        self.tasks[self.current].timed_out
    }

    /// Every blocked task, with what it waits for.
    #[inline]
    pub fn blocked(&self) -> impl Iterator<Item = (TaskId, &Wait)> {
        self.tasks.in_state(State::Blocked).map(|(id, task)| (id, &task.wait))
    }

    /// The tasks that are blocked on `object`, in rising order.
    #[inline]
    pub fn waiters(&self, object: ObjectId) -> impl Iterator<Item = TaskId> {
        self.tasks.ids().filter(move |&task| self.tasks.awaits(task, object))
    }

    /// The virtual clock.
    #[inline]
    pub fn now(&self) -> Duration {
        self.now
    }

    /// The earliest moment that a blocked task is waiting for.
    #[inline]
    pub fn next_timer(&self) -> Option<Duration> {
        self.timers_from?;
        self.blocked().filter_map(|(_, wait)| wait.until).min()
    }

    /// Moves the clock on to `time`, and unblocks the tasks whose time has come.
    #[inline]
    pub fn advance_to(&mut self, time: Duration) {
        self.now = self.now.max(time);
        if self.timers_from.is_some_and(|from| from <= self.now) {
            self.fire_timers();
        }
    }

    /// Resumes a task because of the current one's latest step.
    #[inline]
    fn wake(&mut self, task: TaskId) {
        self.tasks.resume(task);
        if let Some(step) = self.trace.as_mut().and_then(|trace| trace.steps.last_mut()) {
            step.wakes.extend((step.thread == self.current.index()).then_some(task.index()));
        }
    }

    fn fire_timers(&mut self) {
        self.timers_from = None;
        for task in self.tasks.ids() {
            let is_blocked = self.tasks.state(task) == State::Blocked;
            match self.tasks[task].wait.until.filter(|_| is_blocked) {
                Some(until) if until <= self.now => {
                    self.tasks[task].timed_out = true;
                    self.tasks.resume(task);
                }
                Some(until) => self.timers_from = self.timers_from.into_iter().chain([until]).min(),
                None => {}
            }
        }
    }

    fn suspend(&mut self, state: State) -> Next {
        self.tasks.suspend(self.current, state);
        if self.tasks.runnable().is_empty() && !self.find_work() {
            return if self.blocked().next().is_some() { Next::Hang } else { Next::Done };
        }
        self.decide(Situation::Stopped)
    }

    /// Makes some task runnable when none is, if that can be done.
    fn find_work(&mut self) -> bool {
        self.release_stalled()
            || self.resume_first(State::Settling)
            || self.next_timer().map(|time| self.advance_to(time)).is_some()
    }

    pub(super) fn release_stalled(&mut self) -> bool {
        let Some(rest) = self.stalled.checked_sub(1) else { return false };
        self.stalled = rest;
        self.resume_first(State::Stalled)
    }

    fn resume_first(&mut self, state: State) -> bool {
        let found = self.tasks.in_state(state).next().map(|(task, _)| task);
        found.map(|task| self.tasks.resume(task)).is_some()
    }
}
