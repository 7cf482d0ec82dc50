//! The trait that every host of the lab implements, so that one driver and one oracle serve them all.

use crate::catalogue::{Extent, LabSite, Rates};
use crate::note::{Item, Note};
use joggle_engine::{Budget, Catalogue, Detail, Plan, ProbeId, Run, TaskId, Violation};
use joggle_pool::host::Host;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::os::fd::BorrowedFd;
use std::str::FromStr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Locks the lab's own state. No guard may be held across a scheduling point.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How a host is set up for one run.
#[derive(Debug, Clone, Copy)]
pub struct Conditions<'a> {
    /// The schedule and the faults.
    pub plan: &'a Plan,
    /// How much of the run to keep.
    pub detail: Detail,
    /// The fault sites and probes.
    pub catalogue: &'a Catalogue,
    /// How many steps the run may take.
    pub budget: Budget,
    /// How often a seeded plan injects each kind of fault.
    pub rates: Rates,
    /// How many bytes a pipe holds, where the host can choose.
    pub pipe_capacity: usize,
    /// Whether to swallow the first write that would wake a sleeping reader.
    pub swallow_wake: bool,
    /// Where each service starts the counters that only grow.
    pub uptime: u64,
}

/// What the host has given the pool, at one moment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HostResources {
    /// Threads that the pool started and that have not ended.
    pub workers: usize,
    /// Open ends of pipes.
    pub descriptors: usize,
    /// How many allocations, threads and descriptors have been refused so far.
    pub refusals: usize,
}

/// How many loads have missed a store so far in a run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct StaleReads {
    /// Those of the calling thread.
    pub own: usize,
    /// Those of all threads.
    pub all: usize,
}

/// A [`Host`] that the lab can also steer and watch.
///
/// The allocator reports any allocation on the pool's threads, and ignores those on the lab's. Every
/// method here and of `Host` hides its own allocations, and then restores the caller's mode.
pub trait LabHost: Host {
    /// Whether the clock is virtual and a plan fixes the whole run. Such a host must run all its
    /// threads on the calling OS thread.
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

    /// A scheduling point in the lab's own code: another thread may run here.
    fn point();

    /// Sleeps until [`Self::unpark`]. A trace says that the thread "waits for `what`". It may return
    /// spuriously, but never misses an `unpark` made since the caller's last scheduling point.
    fn park(what: &'static str);

    /// Ends a [`Self::park`].
    fn unpark(thread: TaskId);

    /// Sleeps on the host's clock.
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

    /// The loads that have missed a store. Only a host that models weak memory knows of any.
    fn stale_reads() -> StaleReads {
        StaleReads::default()
    }

    /// Orders what the caller has done before every later [`Self::follow_reader`] for the service
    /// with this number. Clients could not share a reader without a lock that does so, and the
    /// lab's own state orders nothing in a model of weak memory.
    fn pass_reader(_service: usize) {}

    /// The other end of [`Self::pass_reader`].
    fn follow_reader(_service: usize) {}

    /// Sets the run's *witness*: a flag with `Relaxed` accesses and no scheduling points, which
    /// stands for whatever a caller writes before it calls the pool.
    #[track_caller]
    fn set_witness() {}

    /// Loads the witness. A host that does not model weak memory always finds it set.
    #[track_caller]
    fn sees_witness() -> bool {
        true
    }

    /// Counts a hard case as reached.
    fn probe(probe: ProbeId);

    /// Notes a value of a measure, of which the campaign reports the largest.
    fn measure(_extent: Extent, _value: u64) {}

    /// Calls `action`, which may open descriptors, with `fd` as the kernel knows it. A host whose
    /// pipes are not real gives `None`.
    fn with_real_fd<R>(_fd: &Self::Fd, _action: impl FnOnce(BorrowedFd<'_>) -> R) -> Option<R> {
        None
    }

    /// Whether the calling thread holds one of the pool's locks.
    fn holds_lock() -> bool;

    /// Whether a reactor that watched `fd` would be woken now. Not a scheduling point.
    fn is_readable(fd: &Self::Fd) -> bool;

    /// What the pool holds now.
    fn resources() -> HostResources;

    /// How many threads with this [`role`](Self::role), other than the caller, have not ended.
    fn other_workers(role: &str) -> usize;
}

/// What the pool runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostKind {
    /// Coroutines and virtual time. A seed fixes the whole run.
    Sim,
    /// OS threads and a real pipe. A seed fixes the workload and the faults.
    Native,
}

impl fmt::Display for HostKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Sim => "sim",
            Self::Native => "native",
        })
    }
}

impl FromStr for HostKind {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_named = |host: &Self| text.trim().eq_ignore_ascii_case(&host.to_string());
        [Self::Sim, Self::Native].into_iter().find(is_named).ok_or("the hosts are sim and native")
    }
}
