//! What the pool runs on in the lab. One interpreter and one oracle serve every host.

mod native;
mod rules;
#[cfg(feature = "shuttle")]
pub(crate) mod shuttle;
mod sim;

pub(crate) use native::Native;
pub(crate) use rules::check_allocations;
pub(crate) use sim::Sim;

use crate::note::{Item, Note};
use crate::sites::{LabSite, Rates};
use joggle_engine::{Budget, Catalogue, Detail, Plan, ProbeId, Run, TaskId, Violation};
use joggle_pool::host::Host;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long a yield takes on a virtual clock, so that a spin ends.
const YIELD: Duration = Duration::from_micros(20);

/// Where a virtual clock starts. Only differences from it are ever seen.
static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Locks the lab's own state. No guard may be held across a scheduling point.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How a host is set up for one run.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Conditions<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) detail: Detail,
    pub(crate) catalogue: &'a Catalogue,
    pub(crate) budget: Budget,
    pub(crate) rates: Rates,
    /// How many bytes a pipe holds, where the host can choose.
    pub(crate) pipe_capacity: usize,
    /// Whether to swallow the first write that would wake a sleeping reader.
    pub(crate) swallow_wake: bool,
}

/// What the pool has of the host's at one moment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Census {
    /// Threads that the pool started and that have not ended.
    pub(crate) workers: usize,
    pub(crate) descriptors: usize,
    /// How many allocations, threads and descriptors have been refused so far.
    pub(crate) refusals: usize,
}

/// A [`Host`] that the lab can also steer and watch.
///
/// The pool's threads run with allocation forbidden, and the lab's with it masked. Every method
/// here and of `Host` masks its own work and leaves the caller's mode as it was.
pub(crate) trait LabHost: Host {
    /// Whether a plan fixes the whole run, and no time passes but on [`Self::advance_to`],
    /// at a scheduling point or in a wait. Such a host must run all its threads on the caller's.
    const IS_SIMULATED: bool;

    /// Runs `main` as the first thread. It returns only after every other thread has ended.
    fn execute(conditions: Conditions<'_>, main: impl FnOnce() + Send + 'static) -> Run;

    /// Ends the run with a violation.
    fn fail(violation: Violation) -> !;

    /// Starts one of the lab's own threads.
    fn start(name: Item, body: impl FnOnce() + Send + 'static);

    /// The calling thread. Threads are numbered from 0 in each run.
    fn current() -> TaskId;

    /// The name that the pool gave the calling thread, if the pool started it.
    fn role() -> Option<&'static str>;

    /// Lets other threads in, in the middle of the lab's own code.
    fn point();

    /// Sleeps until [`Self::unpark`], as in "waits for *what*". It may return sooner, but never
    /// misses a call made since the caller's last scheduling point or `park`.
    fn park(what: &'static str);

    fn unpark(thread: TaskId);

    fn sleep(time: Duration);

    /// Waits until every other thread has ended or is asleep. They stay so until the caller acts,
    /// unless there is a [`Self::next_timer`] and the host is not simulated.
    fn settle();

    /// The earliest moment that a sleeping thread is waiting for.
    fn next_timer() -> Option<Instant>;

    /// Lets time pass until `moment`.
    fn advance_to(moment: Instant);

    /// Begins the last phase: no faults, and a fair schedule.
    fn calm();

    /// Adds a step to the trace.
    fn note(note: Note);

    /// Counts a pass of `site`, and says whether its fault is due. If so the trace has been marked.
    fn fires(site: LabSite) -> bool;

    fn probe(probe: ProbeId);

    /// Whether the calling thread holds one of the pool's locks.
    fn holds_lock() -> bool;

    /// Whether a reactor that watched `fd` would be woken now. Not a scheduling point.
    fn is_readable(fd: &Self::Fd) -> bool;

    fn census() -> Census;

    /// How many threads with this [`role`](Self::role), other than the caller, have not ended.
    fn other_workers(role: &str) -> usize;
}
