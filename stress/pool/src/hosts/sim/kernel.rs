//! What the simulated primitives share: the machine's state, scheduling points and pending faults.

use super::pipe::Pipe;
use super::{Sim, threads};
use crate::hosts::{Conditions, ORIGIN, rules};
use crate::note::Note;
use crate::sites;
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::{Access, Next, ObjectId, Scheduler, SiteId, Step, TaskId, Wait, sim};
use joggle_pool::failpoint::Site;
use joggle_pool::host::Errno;
use joggle_scenarios::FaultKind;
use std::cell::{Cell, RefCell};
use std::hint::select_unpredictable;
use std::mem::ManuallyDrop;
use std::panic::Location;
use std::time::{Duration, Instant};

pub(super) struct Kernel {
    /// By task.
    pub(super) threads: Vec<threads::Record>,
    pub(super) workers_started: usize,
    pub(super) pipes: Vec<Pipe>,
    pub(super) pipe_capacity: usize,
    pub(super) swallow_wake: bool,
    pub(super) refusals: usize,
    /// What the call that follows a failpoint fails with. No scheduling point comes between them.
    pending: Option<Errno>,
}

impl Kernel {
    const EMPTY: Self = Self {
        threads: Vec::new(),
        workers_started: 0,
        pipes: Vec::new(),
        pipe_capacity: 0,
        swallow_wake: false,
        refusals: 0,
        pending: None,
    };

    #[inline]
    pub(super) fn thread(&mut self, task: TaskId) -> &mut threads::Record {
        &mut self.threads[task.index()]
    }
}

thread_local! {
    // Constant and with no destructor, so that a use does not have to check that they are there.
    static KERNEL: ManuallyDrop<RefCell<Kernel>> =
        const { ManuallyDrop::new(RefCell::new(Kernel::EMPTY)) };
    /// How many of the pool's locks the running thread holds. The others keep theirs in [`switch`].
    pub(super) static LOCKS: Cell<u32> = const { Cell::new(0) };
    /// The last reading of the clock, since adding to an `Instant` is slow.
    static READING: Cell<Option<(Duration, Instant)>> = const { Cell::new(None) };
}

#[inline]
pub(super) fn kernel<R>(action: impl FnOnce(&mut Kernel) -> R) -> R {
    KERNEL.try_with(|kernel| action(&mut kernel.borrow_mut())).expect("it has no destructor")
}

/// Forgets the last run, which may have been abandoned at any point.
pub(super) fn reset(conditions: &Conditions<'_>) {
    alloc::fail_after(None);
    alloc::take_forbidden();
    LOCKS.set(0);
    kernel(|kernel| {
        kernel.threads.clear();
        kernel.threads.push(threads::Record::default());
        kernel.pipes.clear();
        (kernel.workers_started, kernel.refusals, kernel.pending) = (0, 0, None);
        kernel.pipe_capacity = conditions.pipe_capacity;
        kernel.swallow_wake = conditions.swallow_wake;
    });
}

#[inline]
pub(super) fn scheduler<R>(action: impl FnOnce(&mut Scheduler) -> R) -> R {
    let _masked = alloc::enter(Mode::Masked);
    sim::with(action)
}

/// Coroutines share the allocator's mode, so every switch is made inside this guard.
#[inline]
pub(super) fn switch(ask: impl FnOnce(&mut Scheduler) -> Next) {
    rules::check_allocations::<Sim>();
    let _masked = alloc::enter(Mode::Masked);
    let locks = LOCKS.replace(0);
    sim::switch(ask);
    LOCKS.set(locks);
}

#[inline(never)]
pub(super) fn point(object: ObjectId, access: Access) {
    let is_guarded = (LOCKS.get() > 0) & (access != Access::Wait);
    let access = select_unpredictable(is_guarded, Access::Guarded, access);
    switch(|scheduler| scheduler.before(object, access));
}

/// Sleeps in the pool's code, until `object` is unblocked or the clock reaches `until`.
#[track_caller]
pub(super) fn block(what: &'static str, object: ObjectId, until: Option<Duration>) {
    let wait = Wait { what, object, until, at: Some(Location::caller()) };
    switch(|scheduler| scheduler.block(wait));
}

/// Sleeps in the lab's code.
pub(super) fn park(what: &'static str, object: ObjectId, until: Option<Duration>) {
    switch(|scheduler| scheduler.block(Wait { what, object, until, at: None }));
}

#[inline]
pub(super) fn now() -> Instant {
    let now = sim::with(|scheduler| scheduler.now());
    match READING.get() {
        Some((then, instant)) if then == now => instant,
        _ => read_clock(now),
    }
}

fn read_clock(now: Duration) -> Instant {
    let instant = *ORIGIN + now;
    READING.set(Some((now, instant)));
    instant
}

/// When a timeout that starts now ends.
#[inline]
pub(super) fn after(timeout: Option<Duration>) -> Option<Duration> {
    timeout.map(|timeout| sim::with(|scheduler| scheduler.now().saturating_add(timeout)))
}

/// Adds a step with the pool's source location.
#[inline]
#[track_caller]
pub(super) fn step(note: Note) {
    let at = Location::caller();
    scheduler(|scheduler| scheduler.step(&note, || Some(Step::place(at))));
}

#[inline]
pub(super) fn fires(site: SiteId) -> bool {
    scheduler(|scheduler| scheduler.fires(site))
}

/// Makes the fault of a failpoint real.
#[track_caller]
pub(super) fn inject(site: Site) {
    step(sites::note_of(site));
    let kind = sites::kind_of(site);
    match kind {
        FaultKind::Stall => return switch(Scheduler::stall),
        FaultKind::Alloc => alloc::fail_after(Some(0)),
        _ => kernel(|kernel| kernel.pending = site.usual_errno()),
    }
    kernel(|kernel| kernel.refusals += usize::from(kind != FaultKind::Eintr));
}

/// Fails if the caller's failpoint has just fired.
#[inline]
pub(super) fn pending() -> Result<(), Errno> {
    kernel(|kernel| kernel.pending.take()).map_or(Ok(()), Err)
}
