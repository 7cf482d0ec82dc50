//! The tasks and the clock of one run.
//!
//! The scheduler says who runs next and does not know how a task is suspended, so coroutines and
//! real threads passing a baton both use it. A task asks before each operation that another could
//! observe, with [`Scheduler::before`], and hands over to whichever task the answer names.

use crate::catalogue::{Catalogue, ProbeId, SiteId};
use crate::chooser::Chooser;
use crate::digest::Digest;
use crate::ids::{ObjectId, TaskId, USUAL_TASKS};
use crate::injector::{Injector, Rate};
use crate::plan::Plan;
use crate::strategy::{Place, Point};
use crate::subject::{Detail, Run, Verdict};
use crate::trace::{Event, Step, Stuck, Trace};
use std::fmt::Display;
use std::hash::Hasher;
use std::panic::Location;
use std::time::Duration;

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
    /// The objects that it has touched in its current call, a bit for each number modulo 64.
    touched: u64,
}

/// The state of one run.
pub struct Scheduler {
    tasks: Vec<Task>,
    /// For each task, what its next operation touches.
    objects: Vec<ObjectId>,
    /// In rising order.
    runnable: Vec<TaskId>,
    /// How many tasks are stalled.
    stalled: usize,
    current: TaskId,
    chooser: Chooser,
    injector: Injector,
    now: Duration,
    /// No timer is due before this, and with `None` there is no timer.
    timers_from: Option<Duration>,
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
        let keep_plan = detail >= Detail::Plan;
        Self {
            tasks: Vec::with_capacity(USUAL_TASKS),
            objects: Vec::with_capacity(USUAL_TASKS),
            runnable: Vec::with_capacity(USUAL_TASKS),
            stalled: 0,
            current: TaskId(0),
            chooser: Chooser::new(&plan.schedule, budget.expected, keep_plan),
            injector: Injector::new(&plan.faults, catalogue, rate, keep_plan),
            now: Duration::ZERO,
            timers_from: None,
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
        self.tasks.push(Task {
            state: State::Runnable,
            decisions: 0,
            timed_out: false,
            touched: 0,
        });
        self.objects.push(ObjectId::NONE);
        self.runnable.push(task);
        if let Some(trace) = &mut self.trace {
            trace.threads.push(name.to_string());
        }
        task
    }

    /// A new object, numbered from 1.
    #[inline]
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

    /// The current task is about to touch `object`.
    #[inline]
    pub fn before(&mut self, object: ObjectId) -> Next {
        self.objects[self.current.index()] = object;
        let (touched, bit) = (&mut self.tasks[self.current.index()].touched, 1 << (object.0 % 64));
        let place = match *touched {
            0 => Place::Between,
            earlier if earlier & bit == 0 => Place::Within,
            _ => Place::Again,
        };
        *touched |= bit;
        self.decide(place)
    }

    /// The current task has finished a call, so nothing expects its next operation to follow its
    /// last without a gap.
    #[inline]
    pub fn end_call(&mut self) {
        self.tasks[self.current.index()].touched = 0;
    }

    /// The current task has just started another.
    pub fn after_spawn(&mut self) -> Next {
        self.objects[self.current.index()] = ObjectId::NONE;
        self.decide(Place::Spawned)
    }

    /// The current task would like others to run.
    pub fn yield_now(&mut self) -> Next {
        self.objects[self.current.index()] = ObjectId::NONE;
        self.end_call();
        self.decide(Place::Yielding)
    }

    /// The current task sleeps until it is unblocked or its time comes.
    #[inline]
    pub fn block(&mut self, wait: Wait) -> Next {
        self.objects[self.current.index()] = wait.object;
        self.tasks[self.current.index()].timed_out = false;
        if let Some(until) = wait.until {
            self.timers_from = Some(self.timers_from.map_or(until, |from| from.min(until)));
        }
        self.suspend(State::Blocked(wait))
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
        let count = self.waiters(object).count();
        let position = self.choose(count);
        let task = (count > 0).then(|| self.waiters(object).nth(position))??;
        self.resume(task);
        Some(task)
    }

    /// Unblocks every task that is blocked on `object`.
    pub fn unblock_all(&mut self, object: ObjectId) {
        for task in 0..self.objects.len() {
            if self.objects[task] == object {
                self.unblock(TaskId(task as u32));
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
    #[inline]
    pub fn next_timer(&self) -> Option<Duration> {
        self.timers_from?;
        self.blocked().filter_map(|(_, wait)| wait.until).min()
    }

    /// Moves the clock on to `time`, and unblocks the tasks whose time has come.
    pub fn advance_to(&mut self, time: Duration) {
        self.now = self.now.max(time);
        if self.timers_from.is_none_or(|from| self.now < from) {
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
        self.timers_from = self.next_timer();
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
        if self.trace.is_some() {
            self.show(event, location);
        }
    }

    #[cold]
    fn show(&mut self, event: &impl Event, location: impl FnOnce() -> Option<String>) {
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

    #[inline]
    fn suspend(&mut self, state: State) -> Next {
        self.tasks[self.current.index()].state = state;
        let (current, runnable) = (self.current, &mut self.runnable[..]);
        for at in 1..runnable.len() {
            runnable[at - 1] = runnable[at - usize::from(runnable[at - 1] < current)];
        }
        self.runnable.pop();
        self.decide(Place::Stopped)
    }

    #[inline]
    fn resume(&mut self, task: TaskId) {
        self.tasks[task.index()].state = State::Runnable;
        // For a handful of tasks this is quicker than a search and a move.
        let mut carried = task;
        for other in &mut self.runnable {
            (*other, carried) = (carried.min(*other), carried.max(*other));
        }
        self.runnable.push(carried);
    }

    /// Says whether there was a phase left to begin.
    #[cold]
    fn begin_next_phase(&mut self) -> bool {
        let is_left = self.fair_budget.is_some();
        self.calm();
        // A task that spins on one that is stalled would otherwise keep it back for ever.
        while is_left && self.release_stalled() {}
        is_left
    }

    #[inline(always)]
    fn decide(&mut self, place: Place) -> Next {
        if self.decisions_left == 0 && !self.begin_next_phase() {
            return Next::Livelock;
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
                self.chooser.task(&Point { current, place, runnable, objects }, at)
            }
        };
        Next::Run(self.current)
    }

    /// Makes some task runnable when none is, if that can be done.
    fn find_work(&mut self) -> bool {
        self.release_stalled()
            || self.resume_first(|state| matches!(state, State::Settling))
            || self.next_timer().map(|time| self.advance_to(time)).is_some()
    }

    fn release_stalled(&mut self) -> bool {
        let Some(rest) = self.stalled.checked_sub(1) else { return false };
        self.stalled = rest;
        self.resume_first(|state| matches!(state, State::Stalled))
    }

    fn resume_first(&mut self, wanted: impl Fn(&State) -> bool) -> bool {
        let found = self.tasks.iter().position(|task| wanted(&task.state));
        found.map(|task| self.resume(TaskId(task as u32))).is_some()
    }
}
