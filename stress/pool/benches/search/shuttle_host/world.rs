//! What shuttle lacks and the pool needs: a clock, pipes and faults.
//!
//! These block and unblock shuttle's tasks directly, which costs less than building them from its
//! locks and adds no scheduling point that the simulated host does not have.

use joggle_baselines::alloc::{self, Mode};
use joggle_engine::{Injector, Violation};
use joggle_pool::host::Errno;
use joggle_pool_lab::hosts::{Conditions, rules};
use shuttle::sync::Condvar;
use shuttle_engine::runtime::execution::ExecutionState;
use shuttle_engine::runtime::thread;
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;

/// Shuttle has scheduling points that the simulated host leaves out, such as at each unlock.
const STEPS_PER_STEP: u64 = 4;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Shuttle {}

/// What a thread sleeps on, besides its timer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum BlockedOn {
    Park,
    Time,
    Pipe(usize),
}

#[derive(Default)]
pub(super) struct Record {
    pub(super) role: Option<&'static str>,
    pub(super) locks: u32,
    blocked_on: Option<BlockedOn>,
    pub(super) until: Option<Duration>,
    /// Shuttle's timed waits never expire, so the timer notifies this.
    pub(super) condvar: Option<Arc<Condvar>>,
}

impl Record {
    pub(super) fn with(role: Option<&'static str>) -> Self {
        Self { role, ..Self::default() }
    }
}

pub(super) struct Pipe {
    pub(super) bytes: usize,
    pub(super) is_open: [bool; 2],
}

#[derive(Default)]
pub(super) struct World {
    pub(super) current: usize,
    pub(super) threads: Vec<Record>,
    pub(super) pipes: Vec<Pipe>,
    pub(super) pipe_capacity: usize,
    pub(super) now: Duration,
    pub(super) is_settling: bool,
    pub(super) injector: Option<Injector>,
    /// What the call that follows a failpoint fails with.
    pub(super) pending: Option<Errno>,
    pub(super) refusals: usize,
    pub(super) violation: Option<Violation>,
    pub(super) steps: u64,
    most_steps: u64,
}

thread_local! {
    static WORLD: ManuallyDrop<RefCell<World>> = ManuallyDrop::default();
}

#[inline]
pub(super) fn world<R>(action: impl FnOnce(&mut World) -> R) -> R {
    WORLD.try_with(|world| action(&mut world.borrow_mut())).expect("it has no destructor")
}

impl World {
    /// Forgets the last run, which may have been abandoned at any point.
    pub(super) fn reset(&mut self, conditions: &Conditions<'_>) {
        let Conditions { plan, catalogue, budget, rates, pipe_capacity, .. } = *conditions;
        alloc::fail_after(None);
        alloc::take_forbidden();
        self.threads.clear();
        self.threads.push(Record::default());
        self.pipes.clear();
        *self = Self {
            threads: std::mem::take(&mut self.threads),
            pipes: std::mem::take(&mut self.pipes),
            pipe_capacity,
            injector: Some(Injector::new(&plan.faults, catalogue, |site| rates.of(site), false)),
            most_steps: STEPS_PER_STEP * (budget.hostile + budget.fair),
            ..Self::default()
        };
    }

    /// Says whether the run goes on.
    #[inline]
    pub(super) fn count_step(&mut self) -> bool {
        self.steps += 1;
        if self.steps > self.most_steps {
            self.violation.get_or_insert_with(rules::livelock);
        }
        self.violation.is_none()
    }

    #[inline]
    pub(super) fn me(&mut self) -> &mut Record {
        &mut self.threads[self.current]
    }

    #[inline]
    pub(super) fn injector(&mut self) -> &mut Injector {
        self.injector.as_mut().expect("a run is under way")
    }

    /// Wakes the threads in a blocked_on that `is_woken` picks. Not a scheduling point.
    pub(super) fn wake(&mut self, is_woken: impl Fn(usize, BlockedOn, Option<Duration>) -> bool) {
        for (task, record) in self.threads.iter_mut().enumerate() {
            if record
                .blocked_on
                .take_if(|blocked_on| is_woken(task, *blocked_on, record.until))
                .is_some()
            {
                record.until = None;
                ExecutionState::with(|state| state.get_mut(task.into()).unblock());
            }
        }
    }
}

/// Calls shuttle. Its tasks share the allocator's mode, so every switch is made inside this.
#[inline]
pub(super) fn masked<R>(call: impl FnOnce() -> R) -> R {
    rules::check_allocations::<Shuttle>();
    let _masked = alloc::enter(Mode::Masked);
    call()
}

#[inline]
pub(super) fn point() {
    masked(thread::switch);
}

/// Sleeps until `blocked_on` is woken or the clock reaches `until`.
pub(super) fn block(blocked_on: BlockedOn, until: Option<Duration>) {
    world(|world| (world.me().blocked_on, world.me().until) = (Some(blocked_on), until));
    ExecutionState::with(|state| state.current_mut().block(false));
    point();
}

/// When a timeout that starts now ends.
pub(super) fn after(timeout: Option<Duration>) -> Option<Duration> {
    timeout.map(|timeout| world(|world| world.now.saturating_add(timeout)))
}

/// Moves the clock on, and wakes the threads whose time has come. Says whether one was in a
/// condition variable's wait.
pub(super) fn advance_to(time: Duration) -> bool {
    let now = world(|world| world.now.max(time));
    let is_due = |until: Option<Duration>| until.is_some_and(|until| until <= now);
    let due: Vec<_> = masked(|| {
        world(|world| {
            world.now = now;
            world.wake(|_, _, until| is_due(until));
            let due = world.threads.iter().filter(|record| is_due(record.until));
            due.filter_map(|record| record.condvar.clone()).collect()
        })
    });
    due.iter().for_each(|condvar| masked(|| condvar.notify_all()));
    !due.is_empty()
}

/// Fails if the caller's failpoint has just fired.
pub(super) fn pending() -> Result<(), Errno> {
    world(|world| world.pending.take()).map_or(Ok(()), Err)
}
