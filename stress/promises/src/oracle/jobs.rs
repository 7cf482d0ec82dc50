//! Judges a job as it starts, and as it is dropped.

use super::{Ban, Checked, Entry, Oracle, Phase, clause};
use crate::ledger::{Job, LedgerError, Part};
use crate::print::{call, name};
use joggle_abi::pool::{Call, Exception, JobNumber, Promise};
use joggle_engine::Violation;

fn from_ledger(error: LedgerError) -> Violation {
    *error.violation(clause::RUNS_ONCE, |Job(job)| format!("Job {}", name(job as JobNumber)))
}

impl Ban {
    pub(super) fn broken_by(self, job: JobNumber) -> Violation {
        let (clause, cause, why) = match self {
            Self::Refused => (clause::RUNS_ONCE, "refused-job-ran", "it was refused".to_owned()),
            Self::Cancelled => {
                (clause::CANCEL, "cancelled-job-ran", "cancel said that it would not".to_owned())
            }
            Self::Outwaited(by @ (Call::ShutDown | Call::Drop)) => {
                (clause::SHUTDOWN, "ran-after-join", format!("{} had returned", call(by)))
            }
            Self::Outwaited(by) => {
                (clause::WAIT, "returned-early", format!("{} had returned", call(by)))
            }
            Self::Discarded(by) => {
                (clause::SHUTDOWN, "not-discarded", format!("it was queued during {}", call(by)))
            }
        };
        Violation::new(clause, cause, format!("Job {} ran, though {why}.", name(job)))
    }
}

impl Oracle {
    /// A job starts. `is_on_caller` if its thread is a client, or is within a call on the pool.
    pub(crate) fn start_job(&mut self, number: JobNumber, is_on_caller: bool) -> Checked {
        self.tick();
        self.ledger.begin_run(Job(number.into())).map_err(from_ledger)?;
        let is_on_worker = !(is_on_caller && self.profile.excepts(Exception::RunsJobsOnCaller));
        let joined = self.joined_by.filter(|_| is_on_worker && !self.is_broken_by_panic());
        let job = self.job(number);
        (job.phase, job.start) = (Phase::Running { is_on_worker }, Some(is_on_worker));
        if let Some(ban) = job.ban.or(joined.map(Ban::Outwaited)) {
            return Err(ban.broken_by(number));
        }
        let (running, workers) = (self.on_workers(), self.workers);
        if running > workers {
            let message = format!("{running} jobs run at once in a pool of {workers} worker(s).");
            return Err(Violation::new(clause::WORKERS, "too-many", message));
        }
        // Each worker that is not running a job may have taken an earlier one.
        self.overtaken_by(number).nth(workers - running).map_or(Ok(()), Err)
    }

    /// A complaint for each job that should have been taken before this one, and has not started.
    pub(super) fn overtaken_by(&self, later: JobNumber) -> impl Iterator<Item = Violation> {
        let Entry { submitted, start, .. } = self.jobs[usize::from(later)];
        let is_ordered = start == Some(true) && self.profile.promises(Promise::StartsInOrder);
        let is_earlier = move |job: &Entry| job.accepted.is_some_and(|it| it < submitted);
        self.find_all(move |job| is_ordered && is_earlier(job) && self.is_owed(job)).map(
            move |it| {
                let (later, earlier) = (name(later), name(it));
                let message =
                    format!("Job {later} started before {earlier}, which was accepted first.");
                Violation::new(clause::ORDER, "overtaken", message)
            },
        )
    }

    pub(crate) fn panic_job(&mut self, number: JobNumber) {
        self.job(number).has_panicked = true;
        self.has_job_panicked = true;
    }

    /// A job's destructor begins.
    pub(crate) fn begin_drop(&mut self, number: JobNumber) -> Checked {
        self.tick();
        self.ledger.begin_drop(Job(number.into()), Part::Input).map_err(from_ledger)?;
        let job = self.job(number);
        if job.phase == Phase::Waiting {
            job.phase = Phase::Discarding;
        }
        self.check_discard(number)
    }

    pub(crate) fn end_drop(&mut self, number: JobNumber) {
        self.tick();
        self.ledger.end_drop(Job(number.into()), Part::Input);
        self.job(number).phase = Phase::Ended;
    }

    /// Fails if the job has been dropped without running, and should not have been.
    pub(super) fn check_discard(&self, number: JobNumber) -> Checked {
        let job = &self.jobs[usize::from(number)];
        if job.start.is_some() || job.phase == Phase::Waiting || self.may_discard(job) {
            return Ok(());
        }
        let dropped = format!("Job {} was accepted, and dropped without running", name(number));
        Err(match self.stop {
            Some(stop) => {
                let message = format!("{dropped}, though {} drains.", call(stop.call));
                Violation::new(clause::SHUTDOWN, "not-drained", message)
            }
            None => Violation::new(clause::RUNS_ONCE, "job-lost", format!("{dropped}.")),
        })
    }

    /// What is wrong if nothing more happens, now that the pool and its handles are gone.
    pub fn left_over(&self) -> Option<Violation> {
        let Err(LedgerError::Leaked(Job(job))) = self.ledger.check_empty() else { return None };
        let message = format!(
            "Job {} has neither run nor been dropped, though the pool is gone.",
            name(job as JobNumber)
        );
        Some(Violation::new(clause::RUNS_ONCE, "job-leaked", message))
    }
}
