//! Holds a pool to its promises.
//!
//! The oracle hears of each call as it begins and returns, and of each job as it starts and is
//! dropped. A call takes effect at some moment in between, so the oracle objects only to what no
//! such moment could explain.
//!
//! | Module | Judges |
//! |---|---|
//! | `jobs` | A job that starts, or is dropped |
//! | `calls` | A call that returns |
//! | `audit` | What has not happened, when every thread is blocked |

mod audit;
mod calls;
mod jobs;

use crate::ledger::Ledger;
use crate::profile::PoolProfile;
use joggle_abi::pool::{Call, Exception, JobNumber, MAX_JOBS, Promise};
use joggle_engine::Violation;

pub(crate) type Checked = Result<(), Violation>;

/// The promises, as findings name them.
mod clause {
    pub(super) const RUNS_ONCE: &str = "runs-once";
    pub(super) const WORKERS: &str = "workers";
    pub(super) const ORDER: &str = "order";
    pub(super) const WAIT: &str = "wait";
    pub(super) const CANCEL: &str = "cancel";
    pub(super) const SHUTDOWN: &str = "shutdown";
    pub(super) const AVAILABLE: &str = "available";
    pub(super) const HANG: &str = "hang";
}

/// How many faults have struck so far in the run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Injected {
    /// Those for which a call may fail. `EINTR` or a full pipe is no excuse.
    pub failures: u64,
    /// The failed spawns among them.
    pub spawns: u64,
}

/// The number of an event. Later ones have higher numbers.
type Moment = u64;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Unmade,
    Waiting,
    Running {
        is_on_worker: bool,
    },
    /// Its destructor has begun, and it has not run.
    Discarding,
    Ended,
}

/// Why a job must not start.
#[derive(Debug, Clone, Copy)]
enum Ban {
    Refused,
    Cancelled,
    /// This call has returned, and does so only when the job will not run.
    Outwaited(Call),
    /// It was queued during this call, which discards the queue.
    Discarded(Call),
}

#[derive(Debug, Clone, Copy, Default)]
struct Entry {
    phase: Phase,
    submitted: Moment,
    accepted: Option<Moment>,
    /// Whether it has started, and if so on a worker.
    start: Option<bool>,
    has_panicked: bool,
    has_handle: bool,
    is_cancel_asked: bool,
    ban: Option<Ban>,
}

/// A call that is under way.
#[derive(Debug, Clone, Copy)]
struct Pending {
    call: Call,
    began: Moment,
    injected: Injected,
    /// Whether the pool was empty and every thread blocked, with no call made since.
    found_pool_at_rest: bool,
    /// Whether it has been under way at a moment when every thread was blocked.
    is_blocked: bool,
    /// Whether a `wait_idle` that waited together with this one has returned.
    is_overtaken: bool,
}

/// The shutdown or drop that came first, which decides what becomes of queued jobs.
#[derive(Debug, Clone, Copy)]
struct Stop {
    call: Call,
    drains: bool,
    discards: bool,
}

/// What may be so and what surely is, in one workload.
#[derive(Debug)]
pub struct Oracle {
    /// It gains the methods that the adapter is seen to lack.
    pub profile: PoolProfile,
    /// The run's faults, which the caller keeps current.
    pub injected: Injected,
    workers: usize,
    now: Moment,
    ledger: Ledger,
    jobs: [Entry; MAX_JOBS],
    pending: Vec<Pending>,
    stop: Option<Stop>,
    /// The call that has returned with the promise that no job starts after it.
    joined_by: Option<Call>,
    has_job_panicked: bool,
    is_at_rest: bool,
    /// How many spawns had failed when the pool was last empty. It may lack workers for the jobs
    /// that were queued as one failed, but not for later ones.
    forgiven_spawns: u64,
}

impl Oracle {
    pub(crate) fn new(profile: PoolProfile, workers: usize) -> Self {
        let mut ledger = Ledger::default();
        (0..MAX_JOBS).for_each(|_| _ = ledger.add_job());
        Self {
            profile,
            injected: Injected::default(),
            workers,
            now: 0,
            ledger,
            jobs: [Entry::default(); MAX_JOBS],
            pending: Vec::new(),
            stop: None,
            joined_by: None,
            has_job_panicked: false,
            is_at_rest: false,
            forgiven_spawns: 0,
        }
    }

    /// How many events it has heard of.
    pub fn events(&self) -> u64 {
        self.now
    }

    /// Whether a job has panicked in a pool that does not promise to outlive that. Its jobs must
    /// still run at most once, and it must not crash.
    pub fn is_broken_by_panic(&self) -> bool {
        self.has_job_panicked && !self.profile.promises(Promise::OutlivesPanics)
    }

    /// Whether the pool is excused from getting any further.
    pub fn may_be_stuck(&self) -> bool {
        let may_strand = self.profile.excepts(Exception::StrandsJobsAfterFailedSpawn);
        self.is_broken_by_panic()
            || (may_strand && self.injected.spawns > self.forgiven_spawns && self.running() == 0)
    }

    pub(crate) fn running(&self) -> usize {
        self.find_all(|job| matches!(job.phase, Phase::Running { .. })).count()
    }

    fn on_workers(&self) -> usize {
        self.find_all(|job| job.phase == Phase::Running { is_on_worker: true }).count()
    }

    fn tick(&mut self) -> Moment {
        self.now += 1;
        self.now
    }

    fn job(&mut self, job: JobNumber) -> &mut Entry {
        &mut self.jobs[usize::from(job)]
    }

    fn find_all(&self, test: impl Fn(&Entry) -> bool) -> impl Iterator<Item = JobNumber> {
        (0..).zip(&self.jobs).filter(move |(_, job)| test(job)).map(|(number, _)| number)
    }

    /// Whether the pool may drop the job without running it.
    fn may_discard(&self, job: &Entry) -> bool {
        job.is_cancel_asked
            || job.accepted.is_none()
            || self.stop.is_some_and(|stop| !stop.drains)
            || self.is_broken_by_panic()
    }

    /// Whether the job has not started, and must.
    fn is_owed(&self, job: &Entry) -> bool {
        job.phase == Phase::Waiting && !self.may_discard(job)
    }
}
