//! Jobs as they are claimed, run and finished.

use super::entry::{Entry, Interest, Progress, Stamp};
use super::events::Call;
use super::model::{Model, SCAN_LIMIT};
use crate::catalogue::Probe;
use crate::check::{Checked, require};
use crate::harness::Ending;
use crate::ledger::Job;
use crate::script::Service;
use joggle_engine::TaskId;
use std::time::Instant;

impl Model {
    /// How many jobs could have been claimed and not yet begun.
    pub(super) fn unseen_claims(&self) -> usize {
        self.shape.workers.saturating_sub(self.counts.running as usize)
    }

    /// Whether queued jobs may have been given back instead of run.
    pub(super) fn may_discard_queue(&self) -> bool {
        self.service == Service::Pool && self.halted.maybe()
    }

    /// A client is about to claim a job. [`Self::claimed`] follows when it knows which.
    pub(crate) fn claiming(&mut self) {
        self.claimers += 1;
    }

    pub(crate) fn claimed(&mut self) {
        self.claimers -= 1;
    }

    /// The next input that is destroyed on `thread` is that of a job which it claimed (L6).
    pub(crate) fn dropping_claim(&mut self, thread: TaskId) {
        self.reached.mark(Probe::ClaimDropped, true);
        self.dropping_claim.push(thread);
    }

    pub(crate) fn begin(&mut self, thread: TaskId, now: Instant, job: Job) -> Checked {
        let (name, entry) = (self.name(job), self[job]);
        self.ledger.begin_run(job).map_err(|error| error.violation("L11", |_| name))?;
        // It was claimed after it was submitted, and after this thread's last call ended.
        let submitted = (entry.queued[0], entry.asked_at);
        let (stamp, time) = self.moved_on(thread).map_or(submitted, |ended| ended.max(submitted));
        require!(
            !entry.is_overdue(time),
            "L9",
            "ran-overdue",
            "{name} ran, though its deadline had passed before it could be claimed."
        );
        require!(
            self.service == Service::Retirement || stamp < self.halted.known(),
            "L12",
            "ran-after-shutdown",
            "{name} ran after the pool had shut down."
        );
        self.update(job, |entry| entry.progress = Progress::Running);
        let (running, most) = (self.counts.running as usize, self.shape.workers);
        require!(
            running <= most,
            "L2",
            "too-many-running",
            "{running} jobs run at once, and `max_workers` is {most}."
        );
        self.reached.mark(Probe::AllWorkersBusy, running == most && most > 1);

        self.forget_departed();
        let older =
            self.queue.iter().take_while(|&&other| self[other].queued[1] <= entry.queued[0]);
        let mut passed = older.take(SCAN_LIMIT).filter(|&&other| self[other].must_run(now));
        if let Some(&other) = passed.nth(self.unseen_claims()) {
            let other = self.name(other);
            require!(self.may_discard_queue(), "L5", "out-of-order", "{name} ran before {other}.");
        }
        Ok(())
    }

    pub(crate) fn end(&mut self, thread: TaskId, now: Instant, job: Job, ending: Ending) {
        let stamp = self.next_stamp();
        self.reached.mark(Probe::ShutdownMeetsRunning, self.halted.maybe());
        self.update(job, |entry| {
            (entry.progress, entry.finished[0]) = (Progress::Ended(ending), stamp)
        });
        self.finishing.push((thread, job, now));
    }

    /// A client has let go of the job that it claimed.
    pub(crate) fn completed_by_hand(&mut self, thread: TaskId) {
        self.moved_on(thread);
    }

    /// `thread` is doing something else, so the pool has recorded the end of its last job. Gives
    /// the time at which that job's body returned.
    pub(super) fn moved_on(&mut self, thread: TaskId) -> Option<(Stamp, Instant)> {
        let at = self.finishing.iter().position(|finishing| finishing.0 == thread)?;
        let (_, job, ended) = self.finishing.swap_remove(at);
        self.publish(job);
        Some((self[job].finished[0], ended))
    }

    /// The pool has surely recorded the end of `job`.
    pub(super) fn publish(&mut self, job: Job) {
        let stamp = self.next_stamp();
        self.update(job, |entry| entry.finished[1] = stamp);
        self.wake.owe(self[job].finished[0]);
        if self[job].interest == Interest::Wanted {
            self.completed.push_back(job);
            self.unnoticed.push_back(job);
        }
    }

    /// The token is set by cancellation, shutdown and the deadline, and by nothing else (L8, L9).
    /// A read that `is_stale` was not ordered after the cancellation, and so may miss it.
    pub(crate) fn token(
        &mut self,
        call: &Call,
        [before, after]: [Instant; 2],
        job: Job,
        is_set: bool,
        is_stale: bool,
    ) -> Checked {
        let (name, entry) = (self.name(job), self[job]);
        self.reached.mark(Probe::TokenTripped, is_set);
        let may = entry.may_be_abandoned() || self.halted.maybe() || entry.is_overdue(after);
        let is_cancelled = entry.unwanted < call.began || self.halted.before(call);
        let must = (is_cancelled && !is_stale) || entry.is_overdue(before);
        require!(
            may || !is_set,
            "L8",
            "token-set-wrongly",
            "The token of {name} is set for no reason."
        );
        require!(
            is_set || !must,
            "L8",
            "token-not-set",
            "The token of {name} should be set, and is not."
        );
        Ok(())
    }

    /// A call is handed the deadline that its job was submitted with.
    pub(crate) fn told_deadline(&self, job: Job, deadline: Option<Instant>) -> Checked {
        let name = self.name(job);
        let is_own = deadline == self[job].deadline;
        require!(is_own, "L9", "wrong-deadline", "{name} is told a deadline that is not its own.");
        Ok(())
    }

    /// `expire` was called at `before` and has returned `count`. With every worker busy, the jobs
    /// that were overdue then have surely completed (L9).
    pub(crate) fn expired(
        &mut self,
        call: &Call,
        [before, after]: [Instant; 2],
        count: usize,
    ) -> Checked {
        let may_expire = |entry: &&Entry| {
            entry.progress == Progress::Unstarted
                && entry.is_overdue(after)
                && entry.freed > call.began
        };
        require!(
            count == 0 || self.entries.iter().rev().filter(may_expire).nth(count - 1).is_some(),
            "L9",
            "wrong-count",
            "`expire` counted {count} jobs, and fewer were overdue."
        );
        if self.unseen_claims() > 0 || self.halted.maybe() {
            return Ok(());
        }
        self.forget_departed();
        for at in 0..self.queue.len().min(SCAN_LIMIT) {
            let job = self.queue[at];
            let entry = self[job];
            let was_queued = entry.is_unstarted() && entry.queued[1] < call.began;
            if was_queued && entry.is_overdue(before) && entry.finished[1] == Stamp::NEVER {
                self.reached.mark(Probe::ExpiredWhileStuck, true);
                self.entries[job.0].finished[0] = entry.queued[0];
                self.publish(job);
            }
        }
        Ok(())
    }
}
