//! What the simulated primitives share: the machine's state, scheduling points and pending faults.

use crate::hosts::clock::{ORIGIN, saturating_add};
use crate::hosts::lab_host::Conditions;
use crate::hosts::rules::{self, Flags};
use crate::note::{Item, Note};
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::{Access, Next, ObjectId, Scheduler, SiteId, Step, TaskId, sim};
use joggle_pool::host::Errno;
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::panic::Location;
use std::time::{Duration, Instant};

/// The simulated host.
#[derive(Debug, Clone, Copy)]
pub enum Sim {}

pub(super) struct Pipe {
    pub(super) bytes: usize,
    /// `None` once that end is closed.
    pub(super) ends: [Option<Flags>; 2],
    /// Whether a reader may be asleep on it.
    pub(super) is_watched: bool,
}

impl Pipe {
    pub(super) fn open_ends(&self) -> usize {
        self.ends.iter().flatten().count()
    }
}

#[derive(Debug, Default)]
pub(super) struct ThreadState {
    /// What a trace calls it. The main thread has none.
    pub(super) name: Option<Item>,
    /// The pool's name for it, until it ends.
    pub(super) role: Option<&'static str>,
    pub(super) joiner: Option<TaskId>,
    /// How many of its loads have missed a store.
    pub(super) stale_reads: usize,
}

/// What the pool has spent in a run. Each pair counts the lab's threads, and then the workers.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Usage {
    pub(crate) yields: [u32; 2],
    /// A spin is a series of yields by one thread with no lock between them.
    pub(crate) spins: [u32; 2],
    pub(crate) longest_spin: [u32; 2],
    /// What the last worker asked for.
    pub(crate) stack_size: usize,
    pub(crate) polls: u32,
    pub(crate) reads: u32,
    pub(crate) writes: u32,
}

impl Usage {
    const NONE: Self = Self {
        yields: [0; 2],
        spins: [0; 2],
        stack_size: 0,
        longest_spin: [0; 2],
        polls: 0,
        reads: 0,
        writes: 0,
    };

    pub(crate) fn so_far() -> Self {
        kernel(|kernel| kernel.usage)
    }
}

pub(super) struct Kernel {
    /// By task.
    pub(super) threads: Vec<ThreadState>,
    pub(super) workers_started: usize,
    pub(super) pipes: Vec<Pipe>,
    pub(super) pipe_capacity: usize,
    pub(super) swallow_wake: bool,
    pub(super) refusals: usize,
    pub(super) usage: Usage,
    pub(super) uptime: u64,
    /// What the call that follows a failpoint fails with. No scheduling point comes between them.
    pub(super) pending: Option<Errno>,
}

impl Kernel {
    const EMPTY: Self = Self {
        threads: Vec::new(),
        workers_started: 0,
        pipes: Vec::new(),
        pipe_capacity: 0,
        swallow_wake: false,
        refusals: 0,
        usage: Usage::NONE,
        uptime: 0,
        pending: None,
    };

    #[inline]
    pub(super) fn thread(&mut self, task: TaskId) -> &mut ThreadState {
        &mut self.threads[task.index()]
    }
}

thread_local! {
    // Constant and with no destructor, so that a use does not have to check that they are there.
    static KERNEL: ManuallyDrop<RefCell<Kernel>> =
        const { ManuallyDrop::new(RefCell::new(Kernel::EMPTY)) };
    /// How many of the pool's locks the running thread holds.
    pub(super) static LOCKS: Cell<u32> = const { Cell::new(0) };
    /// How often the running thread has yielded since it last took a lock.
    pub(super) static YIELDS: Cell<u32> = const { Cell::new(0) };
    /// The `fork` drill changes this, to stand for a forked child.
    pub(crate) static PROCESS_ID: Cell<u32> = const { Cell::new(0) };
    /// The last reading of the clock, since adding to an `Instant` is slow.
    static READING: Cell<Option<(Duration, Instant)>> = const { Cell::new(None) };
}

#[inline]
pub(super) fn kernel<R>(action: impl FnOnce(&mut Kernel) -> R) -> R {
    KERNEL.try_with(|kernel| action(&mut kernel.borrow_mut())).expect("it has no destructor")
}

#[inline]
pub(super) fn current() -> TaskId {
    sim::with(|scheduler| scheduler.current())
}

pub(super) fn thread_name(task: TaskId) -> String {
    kernel(|kernel| kernel.thread(task).name).map_or("main".to_owned(), |name| name.to_string())
}

/// Forgets the last run, which may have been abandoned at any point.
pub(super) fn reset(conditions: &Conditions<'_>) {
    alloc::fail_after(None);
    alloc::take_forbidden();
    LOCKS.set(0);
    YIELDS.set(0);
    kernel(|kernel| {
        kernel.threads.clear();
        kernel.threads.push(ThreadState::default());
        kernel.pipes.clear();
        (kernel.workers_started, kernel.refusals, kernel.pending) = (0, 0, None);
        (kernel.usage, kernel.uptime) = (Usage::NONE, conditions.uptime);
        PROCESS_ID.set(0);
        kernel.pipe_capacity = conditions.pipe_capacity;
        kernel.swallow_wake = conditions.swallow_wake;
    });
}

#[inline]
pub(super) fn scheduler<R>(action: impl FnOnce(&mut Scheduler) -> R) -> R {
    let _masked = alloc::enter(Mode::Masked);
    sim::with(action)
}

/// Lets the scheduler pick the next thread. Coroutines share thread-locals, so this saves the
/// caller's and restores them when it runs again.
#[inline]
pub(super) fn switch(ask: impl FnOnce(&mut Scheduler) -> Next) {
    rules::check_allocations::<Sim>();
    let _masked = alloc::enter(Mode::Masked);
    let (locks, yields) = (LOCKS.replace(0), YIELDS.replace(0));
    sim::switch(ask);
    LOCKS.set(locks);
    YIELDS.set(yields);
}

/// A scheduling point, before an operation on `object`.
#[inline(never)]
pub(super) fn point(object: ObjectId, access: Access) {
    let access = if LOCKS.get() > 0 && access != Access::Wait { Access::Guarded } else { access };
    switch(|scheduler| scheduler.before(object, access));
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
    let instant = saturating_add(*ORIGIN, now);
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

/// Fails if the caller's failpoint has just fired.
#[inline]
pub(super) fn pending() -> Result<(), Errno> {
    kernel(|kernel| kernel.pending.take()).map_or(Ok(()), Err)
}

/// Fails if the caller stands for a forked child, in which the pool must not do `what` (M7).
#[inline]
pub(super) fn check_not_forked(what: &str) {
    if PROCESS_ID.get() != 0 {
        rules::broken::<Sim>("M7", "used-in-child", format_args!("A forked child {what}."));
    }
}
