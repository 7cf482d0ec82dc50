//! Closing, shutdown and drop.

use super::entry::Interest;
use super::events::{Call, Closing, Milestone, Shutdown};
use super::model::{Model, SCAN_LIMIT};
use crate::catalogue::Probe;
use crate::check::{Checked, require};
use crate::ledger::{Job, Part};
use crate::script::Service;
use joggle_pool::GaveUpReason;
use std::time::Instant;

impl Model {
    fn milestones(&mut self, closing: Closing) -> impl Iterator<Item = &mut Milestone> {
        [&mut self.closed, &mut self.halted].into_iter().take(1 + closing as usize)
    }

    pub(crate) fn closing(&mut self, closing: Closing) {
        let now = self.next_stamp();
        self.milestones(closing).for_each(|milestone| milestone.begin(now));
    }

    /// The call that [`Self::closing`] announced has returned. It `took_effect` unless it refused.
    pub(crate) fn closed(&mut self, closing: Closing, took_effect: bool) {
        if took_effect {
            self.confirm_closing(closing);
        }
        self.milestones(closing).for_each(|milestone| milestone.under_way -= 1);
    }

    pub(super) fn confirm_closing(&mut self, closing: Closing) {
        let now = self.next_stamp();
        if let Some(first) = self.milestones(closing).map(|milestone| milestone.confirm(now)).last()
        {
            self.wake.owe(first);
        }
    }

    pub(crate) fn has_shut_down(&self, call: &Call, answer: bool) -> Checked {
        let is_right = if answer { self.halted.maybe() } else { !self.halted.before(call) };
        require!(is_right, "L12", "wrong-state", "`has_shut_down` answered {answer}, wrongly.");
        Ok(())
    }

    pub(crate) fn interrupting(&mut self) {
        let now = self.next_stamp();
        self.interrupted.begin(now);
    }

    pub(crate) fn stopping(&mut self, closing: Closing, stop: Shutdown) -> Call {
        self.reached.mark(Probe::EndedOnOwnWorker, stop.on_worker);
        self.closing(closing);
        self.stop = Some(stop);
        self.observe()
    }

    /// A wait for the pool's workers ended before they did (A8).
    pub(crate) fn gave_up(&mut self, closing: Closing, now: Instant, why: GaveUpReason) -> Checked {
        self.closed(closing, true);
        let is_right = self.stop.take().is_some_and(|stop| match why {
            _ if stop.on_worker => why == GaveUpReason::OwnWorker,
            GaveUpReason::Deadline => stop.due.is_some_and(|due| due <= now),
            GaveUpReason::Cancelled => stop.has_token && self.interrupted.maybe(),
            _ => false,
        });
        require!(is_right, "A8", "gave-up-wrongly", "Shutdown gave up because {why}, wrongly.");
        self.reached.mark(Probe::ShutdownTimedOut, why == GaveUpReason::Deadline);
        self.reached.mark(Probe::ShutdownInterrupted, why == GaveUpReason::Cancelled);
        Ok(())
    }

    /// The most permits and owners that were held at once during `call`.
    fn most_outside(&self, call: &Call) -> usize {
        call.counts.maybe_outside as usize + self.entries.len() - call.entries
    }

    /// The retirement service refused to shut down, and counted `held` permits and owners (R4).
    pub(crate) fn still_held(&mut self, call: &Call, held: usize) -> Checked {
        self.closed(Closing::Halt, false);
        self.stop = None;
        self.reached.mark(Probe::StillHeld, true);
        let most = self.most_outside(call);
        require!(
            (1..=most).contains(&held),
            "R4",
            "refused-wrongly",
            "Shutdown refused for {held} permits or owners, when at most {most} were held."
        );
        Ok(())
    }

    /// A shutdown or a drop has returned, with `workers` of its threads alive beside the caller.
    pub(crate) fn stopped(
        &mut self,
        call: &Call,
        now: Instant,
        (closing, is_drop): (Closing, bool),
        workers: usize,
    ) -> Checked {
        self.closed(closing, true);
        let on_worker = self.stop.take().is_some_and(|stop| stop.on_worker);
        require!(
            !on_worker || is_drop || self.service == Service::Retirement,
            "A7",
            "worker-outlives-shutdown",
            "Shutdown said that the pool has stopped, to one of the pool's own workers."
        );
        if self.service == Service::Retirement {
            if is_drop && self.most_outside(call) > 0 {
                return Ok(());
            }
            require!(
                self.counts.surely_outside == 0,
                "R4",
                "shut-down-while-held",
                "Shutdown went ahead while a permit or an owner was held."
            );
        }
        require!(
            workers == 0,
            self.clause("A7", "R4"),
            "worker-outlives-shutdown",
            "Shutdown returned while {workers} of the service's workers had not ended."
        );
        if on_worker || self.may_discard_queue() {
            return Ok(());
        }
        if let Some(job) = self.left_in_queue(now, self.claimers as usize) {
            let name = self.name(job);
            require!(false, self.clause("A8", "R4"), "not-drained", "Shutdown left {name} unrun.");
        }
        Ok(())
    }

    /// A job that is surely still queued, given that workers may have claimed `claimed` unseen.
    pub(super) fn left_in_queue(&mut self, now: Instant, claimed: usize) -> Option<Job> {
        self.forget_departed();
        self.queue
            .iter()
            .copied()
            .take(SCAN_LIMIT)
            .filter(|&job| self[job].must_run(now))
            .nth(claimed)
    }

    /// The caller has taken or destroyed every leftover, so none may remain (L12, R5).
    pub(crate) fn found_no_leftover(&mut self, now: Instant, workers: usize) -> Checked {
        self.is_emptied = true;
        if self.bulk_takers > 1 {
            return Ok(());
        }
        self.check_no_leftover(now, self.unseen_claims().min(workers + self.claimers as usize))
    }

    pub(super) fn check_no_leftover(&mut self, now: Instant, claimed: usize) -> Checked {
        let unstarted = self.left_in_queue(now, claimed).filter(|_| self.service == Service::Pool);
        let unread = self.completed.iter().copied().take(SCAN_LIMIT).find(|&job| {
            let entry = &self[job];
            let has_value = [Part::Input, Part::Output].map(|it| self.ledger.is_intact(job, it));
            entry.interest == Interest::Wanted && entry.callers == 0 && has_value.contains(&true)
        });
        if let Some(job) = unstarted.or(unread) {
            let (name, clause) = (self.name(job), self.clause("L12", "R5"));
            require!(
                false,
                clause,
                "left-behind",
                "Shutdown left a value of {name} in the service."
            );
        }
        Ok(())
    }
}
