//! Judges what has not happened, at a moment when every thread is blocked.
//!
//! A pool may be asleep on a timer then. So a complaint from here is a finding only if it still
//! stands after the pool's patience.

use super::{Ban, Oracle, Pending, Phase, clause};
use crate::print::{call, name};
use joggle_abi::pool::{Call, Exception, JobNumber, MAX_JOBS, Promise};
use joggle_engine::Violation;

impl Oracle {
    /// Something that the pool should have done by now, though the workload's jobs are blocked.
    pub fn overdue(&self) -> Option<Violation> {
        if self.may_be_stuck() {
            return None;
        }
        let overtaken = || (0..MAX_JOBS as JobNumber).find_map(|job| self.overtaken_by(job).next());
        let waits = || self.pending.iter().find_map(|pending| self.overdue_wait(pending));
        self.idle_worker().or_else(waits).or_else(overtaken)
    }

    fn idle_worker(&self) -> Option<Violation> {
        let job = self.find_all(|job| self.is_owed(job)).next().filter(|_| self.stop.is_none())?;
        let (job, running, workers) = (name(job), self.on_workers(), self.workers);
        let has_failed_spawn = self.injected.spawns > 0;
        let may_be_short = self.injected.spawns > self.forgiven_spawns
            || (has_failed_spawn && self.profile.excepts(Exception::ShrinksAfterFailedSpawn));
        if running >= if may_be_short { 1 } else { workers } {
            return None;
        }
        let (cause, after) = match (has_failed_spawn, running) {
            (true, 0) => ("job-stranded", ", after a failed spawn"),
            (true, _) => ("worker-lost", ", though the pool has been empty since a spawn failed"),
            (false, _) => ("too-few", ""),
        };
        let message = format!(
            "Job {job} does not start while {running} of {workers} worker(s) are busy{after}."
        );
        Some(Violation::new(clause::WORKERS, cause, message))
    }

    fn overdue_wait(&self, pending: &Pending) -> Option<Violation> {
        let (cause, why) = match pending.call {
            Call::Wait(job) if self.jobs[usize::from(job)].phase == Phase::Ended => {
                ("never-returns", "the job has ended")
            }
            Call::WaitIdle if self.is_empty() => ("never-returns", "every job has ended"),
            _ if pending.is_overtaken && self.profile.promises(Promise::WakesAllWaiters) => {
                ("waiter-left-behind", "one that waited together with it has")
            }
            _ => return None,
        };
        let message = format!("{} does not return, though {why}.", call(pending.call));
        Some(Violation::new(clause::WAIT, cause, message))
    }

    fn is_empty(&self) -> bool {
        self.jobs.iter().all(|job| matches!(job.phase, Phase::Unmade | Phase::Ended))
    }

    /// The complaint when the workload has nothing left to release, and has not ended.
    pub fn hang(&self) -> Violation {
        let Some(Pending { call: last, .. }) = self.pending.last() else {
            let message = "A thread that has used the pool does not end.";
            return Violation::new(clause::HANG, "thread", message);
        };
        let calls: Vec<_> = self.pending.iter().map(|it| call(it.call)).collect();
        let message = format!("No job is blocked, yet this never returns: {}.", calls.join(", "));
        // The call that is stuck at the root is most often one that should not wait at all.
        let root = self.pending.iter().find(|it| matches!(it.call, Call::Submit(_)));
        let root = call(root.map_or(*last, |it| it.call));
        Violation::new(clause::HANG, root.split('(').next().unwrap_or_default(), message)
    }

    /// The complaint about a pool that tries so many failing spawns without a pause.
    pub fn busy_retry(tries: u64, has_thread: bool) -> Violation {
        let (cause, state) = match has_thread {
            true => ("retries-spawn", "has a thread, yet"),
            false => ("retries-first-spawn", "has no thread, and"),
        };
        let message =
            format!("The pool {state} retries a failing spawn over {tries} times without a pause.");
        Violation::new(clause::HANG, cause, message)
    }

    /// Every thread is blocked and nothing is overdue, so each call has taken effect.
    pub fn note_all_blocked(&mut self) {
        self.pending.iter_mut().for_each(|pending| pending.is_blocked = true);
        if self.is_empty() {
            self.forgiven_spawns = self.injected.spawns;
            self.is_at_rest = self.pending.is_empty() && self.jobs.iter().all(|it| !it.has_handle);
        }
        if let Some(stop) = self.stop.filter(|stop| stop.discards) {
            for job in self.jobs.iter_mut().filter(|job| job.phase == Phase::Waiting) {
                job.ban = job.ban.or(job.accepted.map(|_| Ban::Discarded(stop.call)));
            }
        }
    }
}
