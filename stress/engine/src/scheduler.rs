//! The tasks and the clock of one run.
//!
//! The scheduler says who runs next and does not know how a task is suspended, so coroutines and
//! real threads passing a baton both use it. A task asks before each operation that another could
//! observe, with [`Scheduler::before`], and hands over to whichever task the answer names.

use crate::catalogue::{Catalogue, ProbeId, SiteId};
use crate::chooser::Chooser;
use crate::digest::Digest;
use crate::injector::{Injector, Rate};
use crate::plan::Plan;
use crate::strategy::Point;
use crate::subject::{Detail, Run, Verdict};
use crate::trace::{Event, Step, Stuck, Trace};
use std::fmt::Display;
use std::hash::Hasher;
use std::panic::Location;
use std::time::Duration;

/// A task, numbered in the order of starting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(pub u32);

impl TaskId {
    /// Its position in [`Trace::threads`].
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

/// What a blocked task waits for.
#[derive(Debug, Clone, Copy)]
pub struct Wait {
    /// As in "waits for *this*".
    pub what: &'static str,
    /// The key for [`Scheduler::waiters`].
    pub object: ObjectId,
    /// When to stop waiting, on the virtual clock.
    pub until: Option<Duration>,
    /// Where in the source.
    pub at: Option<&'static Location<'static>>,
}

/// How long a run may take, in scheduling decisions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Budget {
    /// A guess at a typical run, for strategies that place their changes ahead.
    pub expected: u64,
    /// After this many, faults stop and the schedule turns fair.
    pub hostile: u64,
    /// After this many more, the run is a livelock.
    pub fair: u64,
}

/// What happens after a scheduling point.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// This task runs, and is now the current one. It may be the same task.
    Run(TaskId),
    /// Every task has ended.
    Done,
    /// Some task has not, and none can ever run again.
    Hang,
    /// The fair phase used up its budget.
    Livelock,
}

#[derive(Debug, Clone, Copy)]
enum State {
    Runnable,
    Blocked(Wait),
    /// Held back until no task is runnable.
    Stalled,
    /// Held back until no task is runnable or stalled.
    Settling,
    Ended,
}

struct Task {
    state: State,
    decisions: u64,
    timed_out: bool,
}

/// The state of one run.
pub struct Scheduler {
    tasks: Vec<Task>,
    /// For each task, what its next operation touches.
    objects: Vec<ObjectId>,
    /// In rising order.
    runnable: Vec<TaskId>,
    current: TaskId,
    chooser: Chooser,
    injector: Injector,
    now: Duration,
    /// No timer is due before this.
    timers_from: Duration,
    decisions_left: u64,
    /// The budget of the fair phase, until that begins.
    fair_budget: Option<u64>,
    objects_made: u64,
    digest: Digest,
    steps: u64,
    trace: Option<Trace>,
}

impl Scheduler {
    /// A run with no tasks yet. The first that is spawned is the current one.
    pub fn new(
        plan: &Plan,
        detail: Detail,
        budget: Budget,
        catalogue: &Catalogue,
        rate: impl Fn(SiteId) -> Rate,
    ) -> Self {
        const USUAL_TASKS: usize = 12;
        let keep_plan = detail >= Detail::Plan;
        Self {
            tasks: Vec::with_capacity(USUAL_TASKS),
            objects: Vec::with_capacity(USUAL_TASKS),
            runnable: Vec::with_capacity(USUAL_TASKS),
            current: TaskId(0),
            chooser: Chooser::new(&plan.schedule, budget.expected, keep_plan),
            injector: Injector::new(&plan.faults, catalogue, rate, keep_plan),
            now: Duration::ZERO,
            timers_from: Duration::MAX,
            decisions_left: budget.hostile,
            fair_budget: Some(budget.fair),
            objects_made: 0,
            digest: Digest::default(),
            steps: 0,
            trace: (detail == Detail::Trace).then(Trace::default),
        }
    }

    /// Adds a runnable task.
    pub fn spawn(&mut self, name: impl Display) -> TaskId {
        let task = TaskId(self.tasks.len() as u32);
        self.tasks.push(Task { state: State::Runnable, decisions: 0, timed_out: false });
        self.objects.push(ObjectId::NONE);
        self.runnable.push(task);
        if let Some(trace) = &mut self.trace {
            trace.threads.push(name.to_string());
        }
        task
    }

    /// A new object, numbered from 1.
    pub fn object(&mut self) -> ObjectId {
        self.objects_made += 1;
        ObjectId(self.objects_made)
    }

    /// The running task.
    #[inline]
    pub fn current(&self) -> TaskId {
        self.current
    }

    /// The tasks that could run now, in rising order.
    #[inline]
    pub fn runnable(&self) -> &[TaskId] {
        &self.runnable
    }

    /// Whether a task has ended.
    pub fn has_ended(&self, task: TaskId) -> bool {
        matches!(self.tasks[task.index()].state, State::Ended)
    }

    /// The current task is about to touch `object`.
    #[inline]
    pub fn before(&mut self, object: ObjectId) -> Next {
        self.objects[self.current.index()] = object;
        self.decide(false)
    }

    /// The current task would like others to run.
    pub fn yield_now(&mut self) -> Next {
        self.objects[self.current.index()] = ObjectId::NONE;
        self.decide(true)
    }

    /// The current task sleeps until it is unblocked or its time comes.
    pub fn block(&mut self, wait: Wait) -> Next {
        self.objects[self.current.index()] = wait.object;
        self.tasks[self.current.index()].timed_out = false;
        self.timers_from = self.timers_from.min(wait.until.unwrap_or(Duration::MAX));
        self.suspend(State::Blocked(wait))
    }

    /// The current task is held back for as long as any other can run.
    pub fn stall(&mut self) -> Next {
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
    pub fn unblock(&mut self, task: TaskId) {
        if let State::Blocked(_) = self.tasks[task.index()].state {
            self.resume(task);
        }
    }

    /// Whether the current task's last [`block`](Self::block) ended because its time came.
    pub fn timed_out(&self) -> bool {
        self.tasks[self.current.index()].timed_out
    }

    /// Every blocked task, with what it waits for.
    pub fn blocked(&self) -> impl Iterator<Item = (TaskId, &Wait)> {
        self.tasks.iter().zip(0..).filter_map(|(task, id)| match &task.state {
            State::Blocked(wait) => Some((TaskId(id), wait)),
            _ => None,
        })
    }

    /// The tasks that are blocked on `object`.
    pub fn waiters(&self, object: ObjectId) -> impl Iterator<Item = TaskId> {
        self.blocked().filter(move |(_, wait)| wait.object == object).map(|(task, _)| task)
    }

    /// Unblocks one of the tasks that are blocked on `object`, chosen by the plan.
    pub fn unblock_one(&mut self, object: ObjectId) -> Option<TaskId> {
        let position = self.choose(self.waiters(object).count());
        let task = self.waiters(object).nth(position)?;
        self.resume(task);
        Some(task)
    }

    /// Unblocks every task that is blocked on `object`.
    pub fn unblock_all(&mut self, object: ObjectId) {
        for task in 0..self.tasks.len() {
            if matches!(self.tasks[task].state, State::Blocked(wait) if wait.object == object) {
                self.resume(TaskId(task as u32));
            }
        }
    }

    /// One of `count` options, chosen by the plan. Shrinking prefers the first.
    pub fn choose(&mut self, count: usize) -> usize {
        let at = self.count_decision();
        if count > 1 { self.chooser.option(self.current, at, count) } else { 0 }
    }

    /// The virtual clock.
    #[inline]
    pub fn now(&self) -> Duration {
        self.now
    }

    /// The earliest moment that a blocked task is waiting for.
    pub fn next_timer(&self) -> Option<Duration> {
        self.blocked().filter_map(|(_, wait)| wait.until).min()
    }

    /// Moves the clock on to `time`, and unblocks the tasks whose time has come.
    pub fn advance_to(&mut self, time: Duration) {
        self.now = self.now.max(time);
        if self.now < self.timers_from {
            return;
        }
        for task in 0..self.tasks.len() {
            if let State::Blocked(Wait { until: Some(until), .. }) = self.tasks[task].state
                && until <= self.now
            {
                self.tasks[task].timed_out = true;
                self.resume(TaskId(task as u32));
            }
        }
        self.timers_from = self.next_timer().unwrap_or(Duration::MAX);
    }

    /// Counts a pass of `site`, and says whether it fails.
    #[inline]
    pub fn fires(&mut self, site: SiteId) -> bool {
        self.injector.fires(site)
    }

    /// Counts a hard case as reached.
    #[inline]
    pub fn probe(&mut self, probe: ProbeId) {
        self.injector.probe(probe);
    }

    /// Begins the last phase: no faults, a fair schedule, and a budget in which all must finish.
    pub fn calm(&mut self) {
        if let Some(budget) = self.fair_budget.take() {
            self.decisions_left = budget;
            self.chooser.turn_fair();
            self.injector.stop();
        }
    }

    /// Adds a step of the current task to the digest and the trace.
    #[inline]
    pub fn step(&mut self, event: &impl Event, location: impl FnOnce() -> Option<String>) {
        self.steps += 1;
        self.digest.write_u32(self.current.0);
        event.hash(&mut self.digest);
        if let Some(trace) = &mut self.trace {
            trace.push(Step::new(self.current.index(), event, location()));
        }
    }

    /// Ends the run.
    pub fn finish(mut self, verdict: Verdict, catalogue: &Catalogue) -> Run {
        let trace = self.trace.take().map(|trace| {
            let stuck = self.blocked().map(|(task, wait)| Stuck {
                thread: task.index(),
                waits_for: wait.what.to_owned(),
                location: wait.at.map(Step::place),
            });
            Trace { stuck: stuck.collect(), ..trace }
        });
        let (coverage, faults) = self.injector.finish(catalogue);
        let plan =
            self.chooser.finish().zip(faults).map(|(schedule, faults)| Plan { schedule, faults });
        Run { verdict, digest: self.digest, steps: self.steps, coverage, plan, trace }
    }

    #[inline]
    fn count_decision(&mut self) -> u64 {
        let decisions = &mut self.tasks[self.current.index()].decisions;
        *decisions += 1;
        *decisions - 1
    }

    fn suspend(&mut self, state: State) -> Next {
        self.tasks[self.current.index()].state = state;
        self.runnable.retain(|&task| task != self.current);
        self.decide(false)
    }

    fn resume(&mut self, task: TaskId) {
        self.tasks[task.index()].state = State::Runnable;
        self.runnable.insert(self.runnable.partition_point(|&other| other < task), task);
    }

    #[inline]
    fn decide(&mut self, yielding: bool) -> Next {
        if self.decisions_left == 0 {
            if self.fair_budget.is_none() {
                return Next::Livelock;
            }
            self.calm();
            // A task that spins on one that is stalled would otherwise keep it back for ever.
            while self.resume_first(|state| matches!(state, State::Stalled)) {}
        }
        self.decisions_left = self.decisions_left.saturating_sub(1);
        let at = self.count_decision();
        if self.runnable.is_empty() && !self.find_work() {
            return if self.blocked().next().is_some() { Next::Hang } else { Next::Done };
        }
        self.current = match self.runnable[..] {
            [only] => only,
            _ => {
                let (current, runnable, objects) = (self.current, &self.runnable, &self.objects);
                self.chooser.task(&Point { current, yielding, runnable, objects }, at)
            }
        };
        Next::Run(self.current)
    }

    /// Makes some task runnable when none is, if that can be done.
    fn find_work(&mut self) -> bool {
        self.resume_first(|state| matches!(state, State::Stalled))
            || self.resume_first(|state| matches!(state, State::Settling))
            || self.next_timer().map(|time| self.advance_to(time)).is_some()
    }

    fn resume_first(&mut self, wanted: impl Fn(&State) -> bool) -> bool {
        let found = self.tasks.iter().position(|task| wanted(&task.state));
        found.map(|task| self.resume(TaskId(task as u32))).is_some()
    }
}
