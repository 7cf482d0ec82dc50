//! With every thread asleep, nothing that is owed can still be on its way.

use super::{Entry, Fate, Job, Model, Route, Run, Tenancy, Word};
use crate::oracle::{Checked, require};
use std::time::{Duration, Instant};

/// What the loop's thread is in the middle of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::stage) enum Doing {
    Calling,
    Releasing,
    /// Waits in its reactor, for no longer than this, with no task left to run.
    Sleeping(Option<Duration>),
    Gone,
}

impl Model {
    /// Whether every worker is in a call that has not returned.
    pub(in crate::stage) fn is_stuck(&self) -> bool {
        self.running() == self.build.shape.workers
    }

    fn running(&self) -> usize {
        self.count(|entry| matches!(entry.run, Run::Running(_)))
    }

    /// `timer` is the earliest moment at which any thread wakes by itself.
    pub(in crate::stage) fn audit(
        &mut self,
        now: Instant,
        timer: Option<Instant>,
        another_is_stuck: bool,
    ) -> Checked {
        let clause = if self.doing == Doing::Releasing { "S5" } else { "S1" };
        require!(
            matches!(self.doing, Doing::Sleeping(_) | Doing::Gone),
            clause,
            "stage-blocks",
            "A call on the stage waits for another thread."
        );
        self.audit_abandoned()?;
        // A worker with a timer may be standing by, and will look at the queue then.
        let may_stand_by = timer.is_some() && self.build.shape.spin_micros > 0;
        let is_queue_empty = !self.is_stuck() && !may_stand_by;
        let is_kept = |deadline: Instant| timer.is_some_and(|timer| timer <= deadline);
        for (job, entry) in self.jobs() {
            if entry.fate != Fate::Settled {
                self.audit_waiter(job, entry, is_kept)?;
            }
            let name = self.name(job);
            require!(
                !(is_queue_empty && self.is_surely_queued(entry, now)),
                if another_is_stuck { "S9" } else { "L2" },
                "idle-worker",
                "{name} does not run, though a worker of its service is idle."
            );
        }
        if is_queue_empty {
            self.audit_room(if another_is_stuck { "S9" } else { "S6" })?;
        }
        let Doing::Sleeping(at_most) = self.doing else { return Ok(()) };
        let is_asleep = |it: &Tenancy| it.awaits_notice && !it.is_neglectful && !it.is_retired;
        require!(
            !(self.is_released && self.tenancies.iter().any(is_asleep)),
            "S5",
            "retired-future-sleeps",
            "An owner that awaits a notice was never told of the release."
        );
        require!(
            at_most.is_none_or(|time| is_kept(now + time)),
            "S2",
            "timer-starved",
            "The loop sleeps past a timer of its own."
        );
        require!(
            self.grace.is_none_or(|end| self.is_released || (is_kept(end) && !self.is_drained())),
            "S7",
            "drain-goes-on",
            "The loop sleeps past the end of its drain."
        );
        Ok(())
    }

    /// A job that was given up has left the queue, and what it returned has been destroyed.
    fn audit_abandoned(&mut self) -> Checked {
        for index in 0..self.entries.len() {
            let (name, is_pool) = (self.name(Job(index)), self.is_pool());
            let entry = &mut self.entries[index];
            let Fate::Abandoned(why) = entry.fate else { continue };
            let is_over = match entry.run {
                Run::Unstarted => !entry.has_future && (is_pool || !entry.alive[0]),
                Run::Running(_) => false,
                Run::Ended(_) => true,
            };
            require!(
                !is_over || entry.alive == [false; 2],
                why.clause(),
                "not-cancelled",
                "Nobody waits for {name} any more, and it still holds a slot."
            );
            entry.may_hold_slot &= !is_over;
        }
        Ok(())
    }

    fn audit_waiter(&self, job: Job, entry: &Entry, is_kept: impl Fn(Instant) -> bool) -> Checked {
        let name = self.name(job);
        if let Fate::Abandoned(why) = entry.fate {
            require!(
                !entry.has_future,
                why.clause(),
                "retired-future-sleeps",
                "The future of {name} was never told that its owner was retired."
            );
        }
        let is_unseen = entry.route == Route::Mailbox
            && (entry.word == Word::Told || self.tenancies[entry.tenant.0].is_neglectful);
        if entry.fate != Fate::Wanted || is_unseen {
            return Ok(());
        }
        require!(
            !matches!(entry.run, Run::Ended(_)) && !self.halting,
            if self.filled_its_quota() { "S2" } else { "S3" },
            "notice-lost",
            "The loop sleeps, and the waiter of {name} has not heard of its end."
        );
        require!(
            entry.run != Run::Unstarted || entry.deadline.is_none_or(is_kept),
            "S6",
            "deadline-missed",
            "The loop sleeps past the deadline of {name}, which has not begun."
        );
        Ok(())
    }

    fn is_surely_queued(&self, entry: &Entry, now: Instant) -> bool {
        entry.run == Run::Unstarted
            && match entry.route {
                Route::Mailbox => {
                    let may_have_expired = entry.deadline.is_some_and(|deadline| deadline <= now);
                    entry.fate == Fate::Wanted && !may_have_expired && !self.halting
                }
                Route::Reserve | Route::Close => entry.alive[0] && entry.fate != Fate::Held,
                Route::Call(_) => false,
            }
    }

    /// With the queue empty, a future whose job has not begun is waiting for room, or for nothing.
    fn audit_room(&self, clause: &str) -> Checked {
        let taken = self.count(|entry| match entry.fate {
            Fate::Wanted if entry.route == Route::Mailbox => true,
            Fate::Held => true,
            _ => matches!(entry.run, Run::Running(_)),
        });
        let is_full = taken >= self.build.shape.max_jobs && !self.closing;
        for (job, entry) in self.jobs().filter(|_| !is_full) {
            let name = self.name(job);
            require!(
                !(entry.has_future && entry.run == Run::Unstarted),
                clause,
                "room-missed",
                "The future of {name} still waits, though {}.",
                if self.closing { "the service has closed" } else { "a slot is free" }
            );
        }
        Ok(())
    }
}
