//! The checks for when every thread is asleep. Whatever the stage still owes then has been lost.

use super::entry::{Entry, Interest, LoopState, NoticeState, OwnerState, Progress, WaiterKind};
use super::model::Model;
use crate::check::{Checked, require};
use crate::hosts::wakes_in_time;
use crate::ledger::{Job, Part};
use std::time::Instant;

impl Model {
    /// Whether every worker is in a call that has not returned.
    pub(crate) fn is_stuck(&self) -> bool {
        self.running() == self.build.shape.workers
    }

    fn running(&self) -> usize {
        self.count(|entry| matches!(entry.progress, Progress::Running(_)))
    }

    /// `timer` is the earliest moment at which any thread wakes by itself.
    pub(crate) fn audit(
        &mut self,
        now: Instant,
        timer: Option<Instant>,
        another_is_stuck: bool,
    ) -> Checked {
        let clause = if self.loop_state == LoopState::Releasing { "S5" } else { "S1" };
        require!(
            matches!(self.loop_state, LoopState::Sleeping(_) | LoopState::Gone),
            clause,
            "stage-blocks",
            "A call on the stage waits for another thread."
        );
        self.audit_abandoned()?;
        let is_queue_empty = !self.is_stuck();
        let is_kept = |deadline: Instant| wakes_in_time(timer, deadline, now);
        for (job, entry) in self.jobs() {
            if entry.interest != Interest::Settled {
                self.audit_waiter(job, entry, is_kept)?;
            }
            let name = self.name(job);
            require!(
                !(is_queue_empty && self.is_surely_queued(job, now)),
                if another_is_stuck { "S9" } else { "L2" },
                "idle-worker",
                "{name} does not run, though a worker of its service is idle."
            );
        }
        if is_queue_empty {
            self.audit_room(if another_is_stuck { "S9" } else { "S6" })?;
        }
        let LoopState::Sleeping(at_most) = self.loop_state else { return Ok(()) };
        let is_asleep = |it: &OwnerState| it.awaits_notice && !it.is_neglectful && !it.is_retired;
        require!(
            !(self.is_released && self.owners.iter().any(is_asleep)),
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
            let is_alive =
                [Part::Input, Part::Output].map(|it| self.ledger.is_alive(Job(index), it));
            let entry = &mut self.entries[index];
            let Interest::Abandoned(cause) = entry.interest else { continue };
            let is_over = match entry.progress {
                Progress::Unstarted => !entry.has_future && (is_pool || !is_alive[0]),
                Progress::Running(_) => false,
                Progress::Ended(_) => true,
            };
            require!(
                !is_over || is_alive == [false; 2],
                cause.clause(),
                "not-cancelled",
                "Nobody waits for {name} any more, and it still holds a slot."
            );
            entry.may_hold_slot &= !is_over;
        }
        Ok(())
    }

    fn audit_waiter(&self, job: Job, entry: &Entry, is_kept: impl Fn(Instant) -> bool) -> Checked {
        let name = self.name(job);
        if let Interest::Abandoned(cause) = entry.interest {
            require!(
                !entry.has_future,
                cause.clause(),
                "retired-future-sleeps",
                "The future of {name} was never told that its owner was retired."
            );
        }
        let is_unseen = entry.kind == WaiterKind::Mailbox
            && (entry.notice == NoticeState::Told
                || self.owners[entry.owner_index.0].is_neglectful);
        if entry.interest != Interest::Wanted || is_unseen {
            return Ok(());
        }
        require!(
            !matches!(entry.progress, Progress::Ended(_)) && !self.halting,
            if self.filled_its_quota() { "S2" } else { "S3" },
            "notice-lost",
            "The loop sleeps, and the waiter of {name} has not heard of its end."
        );
        require!(
            entry.progress != Progress::Unstarted || entry.deadline.is_none_or(is_kept),
            "S6",
            "deadline-missed",
            "The loop sleeps past the deadline of {name}, which has not begun."
        );
        Ok(())
    }

    fn is_surely_queued(&self, job: Job, now: Instant) -> bool {
        let entry = &self[job];
        entry.progress == Progress::Unstarted
            && match entry.kind {
                WaiterKind::Mailbox => {
                    let may_have_expired = entry.deadline.is_some_and(|deadline| deadline <= now);
                    entry.interest == Interest::Wanted && !may_have_expired && !self.halting
                }
                WaiterKind::Reserve | WaiterKind::Close => {
                    self.ledger.is_alive(job, Part::Input) && entry.interest != Interest::Held
                }
                WaiterKind::Call(_) => false,
            }
    }

    /// With the queue empty, a future whose job has not begun must be waiting for a full pool.
    fn audit_room(&self, clause: &str) -> Checked {
        let taken = self.count(|entry| match entry.interest {
            Interest::Wanted if entry.kind == WaiterKind::Mailbox => true,
            Interest::Held => true,
            _ => matches!(entry.progress, Progress::Running(_)),
        });
        let is_full = taken >= self.build.shape.max_jobs && !self.closing;
        for (job, entry) in self.jobs().filter(|_| !is_full) {
            let name = self.name(job);
            require!(
                !(entry.has_future && entry.progress == Progress::Unstarted),
                clause,
                "room-missed",
                "The future of {name} still waits, though {}.",
                if self.closing { "the service has closed" } else { "a slot is free" }
            );
        }
        Ok(())
    }
}
