//! The tasks and the clock of one run.
//!
//! The scheduler says who runs next and does not know how a task is suspended, so coroutines and
//! real threads that take turns both use it. A task asks before each operation that another could
//! observe, with [`Scheduler::before`], and hands over to whichever task the answer names.

mod guide;
mod journal;
mod waiting;

pub use guide::Guide;

use crate::catalogue::{Catalogue, ExtentId, ProbeId, SiteId};
use crate::chooser::Chooser;
use crate::digest::Digest;
use crate::ids::{ObjectId, TaskId};
use crate::injector::{Injector, Rate};
use crate::plan::Plan;
use crate::strategy::{Point, Profiler, Situation};
use crate::subject::Detail;
use crate::tasks::{Access, Tasks};
use crate::trace::Trace;
use std::fmt::Display;
use std::hint::select_unpredictable;
use std::time::Duration;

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

/// The state of one run.
pub struct Scheduler {
    tasks: Tasks,
    /// How many tasks are stalled.
    stalled: usize,
    current: TaskId,
    chooser: Chooser,
    profiler: Option<Box<Profiler>>,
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
        Self::guided(plan, detail, budget, Guide::None, catalogue, rate)
    }

    /// The same, for a host that says which [place](Self::reach) each operation is made at.
    pub fn guided(
        plan: &Plan,
        detail: Detail,
        budget: Budget,
        guide: Guide,
        catalogue: &Catalogue,
        rate: impl Fn(SiteId) -> Rate,
    ) -> Self {
        let keep_plan = detail >= Detail::Plan;
        Self {
            tasks: Tasks::new(),
            stalled: 0,
            current: TaskId(0),
            chooser: Chooser::new(&plan.schedule, budget.expected, guide.profile(), keep_plan),
            profiler: matches!(guide, Guide::Make).then(Box::default),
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
        if let Some(trace) = &mut self.trace {
            trace.threads.push(name.to_string());
        }
        if let Some(profiler) = &mut self.profiler {
            profiler.spawn(self.current);
        }
        self.tasks.add(self.chooser.first_priority())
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

    /// The tasks that could run now, in no order.
    #[inline]
    pub fn runnable(&self) -> &[TaskId] {
        self.tasks.runnable()
    }

    /// The current task is about to touch `object`.
    #[inline]
    pub fn before(&mut self, object: ObjectId, access: Access) -> Next {
        let (task, bit) = (&mut self.tasks[self.current], 1 << (object.0 % 64));
        let later =
            select_unpredictable(task.touched & bit == 0, Situation::Within, Situation::Again);
        let situation = select_unpredictable(task.touched == 0, Situation::Between, later);
        (task.object, task.access) = (object, access);
        task.touched |= bit;
        self.decide(situation)
    }

    /// The current task has finished a call of the subject's interface. The `hold` strategy delays
    /// tasks inside calls, and not between them.
    #[inline]
    pub fn end_call(&mut self) {
        self.tasks[self.current].touched = 0;
    }

    /// The current task has just started another.
    pub fn after_spawn(&mut self) -> Next {
        self.tasks[self.current].object = ObjectId::NONE;
        self.decide(Situation::Spawned)
    }

    /// The current task would like others to run.
    pub fn yield_now(&mut self) -> Next {
        self.tasks[self.current].object = ObjectId::NONE;
        self.end_call();
        self.decide(Situation::Yielding)
    }

    /// One of `count` options, chosen by the plan. Shrinking prefers the first.
    #[inline]
    pub fn choose(&mut self, count: usize) -> usize {
        let at = self.count_decision();
        if count > 1 { self.chooser.option(self.current, at, count) } else { 0 }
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

    /// Notes a value of a measure, of which the largest is kept.
    #[inline]
    pub fn measure(&mut self, extent: ExtentId, value: u64) {
        self.injector.measure(extent, value);
    }

    /// Begins the last phase: no faults, a fair schedule, and a budget in which all must finish.
    pub fn calm(&mut self) {
        if let Some(budget) = self.fair_budget.take() {
            self.decisions_left = budget;
            self.chooser.turn_fair();
            self.injector.stop();
        }
    }

    #[inline]
    fn count_decision(&mut self) -> u64 {
        let decisions = &mut self.tasks[self.current].decisions;
        *decisions += 1;
        *decisions - 1
    }

    /// Turns the run fair, and says whether it was not fair already.
    #[cold]
    fn begin_next_phase(&mut self) -> bool {
        let is_left = self.fair_budget.is_some();
        self.calm();
        // A task that spins on one that is stalled would otherwise keep it back for ever.
        while is_left && self.release_stalled() {}
        is_left
    }

    /// Some task must be runnable.
    #[inline(always)]
    fn decide(&mut self, situation: Situation) -> Next {
        if self.decisions_left == 0 && !self.begin_next_phase() {
            return Next::Livelock;
        }
        self.decisions_left = self.decisions_left.saturating_sub(1);
        let at = self.count_decision();
        self.current = match *self.tasks.runnable() {
            [only] => only,
            _ => self.chooser.task(Point { current: self.current, situation }, &mut self.tasks, at),
        };
        Next::Run(self.current)
    }
}
