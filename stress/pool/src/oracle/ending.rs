//! Closing, shutdown and drop.

use super::entry::Fate;
use super::ledger::Life;
use super::{Call, Checked, HORIZON, Job, Model, Tick, require};
use crate::probes::Probe;
use crate::workload::Service;
use joggle_engine::TaskId;
use joggle_pool::GaveUpReason;
use std::time::Instant;

/// Something that becomes true for good during some call.
#[derive(Debug, Clone, Copy)]
pub(super) struct Fact {
    /// When the first call that could bring it about began, and when one surely had.
    first: Tick,
    known: Tick,
    under_way: u32,
}

impl Fact {
    pub(super) const NOT_YET: Self = Self { first: Tick::NEVER, known: Tick::NEVER, under_way: 0 };

    pub(super) fn maybe(&self) -> bool {
        self.is_under_way() || self.surely()
    }

    pub(super) fn is_under_way(&self) -> bool {
        self.under_way > 0
    }

    pub(super) fn surely(&self) -> bool {
        self.known.has_come()
    }

    pub(super) fn known(&self) -> Tick {
        self.known
    }

    pub(super) fn before(&self, call: &Call) -> bool {
        self.known < call.began
    }

    fn begin(&mut self, now: Tick) {
        self.first = self.first.min(now);
        self.under_way += 1;
    }

    /// Gives the earliest that it could have come about.
    fn confirm(&mut self, now: Tick) -> Tick {
        self.known = self.known.min(now);
        self.first
    }
}

/// How far a call takes a service.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Closing {
    /// Nothing new is admitted.
    Drain,
    /// Also, every waiter is detached.
    Halt,
}

/// A call that waits for the workers. The service has one owner, so there is at most one.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stop {
    pub(crate) thread: TaskId,
    pub(crate) on_worker: bool,
    pub(crate) due: Option<Instant>,
    pub(crate) has_token: bool,
}

impl Model {
    fn facts(&mut self, closing: Closing) -> impl Iterator<Item = &mut Fact> {
        [&mut self.closed, &mut self.halted].into_iter().take(1 + closing as usize)
    }

    pub(crate) fn closing(&mut self, closing: Closing) {
        let now = self.next_tick();
        self.facts(closing).for_each(|fact| fact.begin(now));
    }

    /// The call has returned, and `took_effect` unless it refused.
    pub(crate) fn closed(&mut self, closing: Closing, took_effect: bool) {
        if took_effect {
            self.confirm_closing(closing);
        }
        self.facts(closing).for_each(|fact| fact.under_way -= 1);
    }

    pub(super) fn confirm_closing(&mut self, closing: Closing) {
        let now = self.next_tick();
        if let Some(first) = self.facts(closing).map(|fact| fact.confirm(now)).last() {
            self.wake.owe(first);
        }
    }

    pub(crate) fn has_shut_down(&self, call: &Call, answer: bool) -> Checked {
        let is_right = if answer { self.halted.maybe() } else { !self.halted.before(call) };
        require!(is_right, "L12", "wrong-state", "`has_shut_down` answered {answer}, wrongly.");
        Ok(())
    }

    pub(crate) fn interrupting(&mut self) {
        let now = self.next_tick();
        self.interrupted.begin(now);
    }

    pub(crate) fn stopping(&mut self, closing: Closing, stop: Stop) -> Call {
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
        call.tally.maybe_outside as usize + self.entries.len() - call.entries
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
        if self.service == Service::Retirement {
            if is_drop && self.most_outside(call) > 0 {
                return Ok(());
            }
            require!(
                self.tally.surely_outside == 0,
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

    /// A job that must still be queued, if more than `claimed` have yet to run.
    pub(super) fn left_in_queue(&mut self, now: Instant, claimed: usize) -> Option<Job> {
        self.forget_departed();
        self.queue.iter().copied().take(HORIZON).filter(|&job| self[job].must_run(now)).nth(claimed)
    }

    /// The sweep under way has taken or destroyed every leftover (L12, R5). `workers` are alive.
    pub(crate) fn found_no_leftover(&mut self, now: Instant, workers: usize) -> Checked {
        self.is_swept = true;
        if self.sweepers > 1 {
            return Ok(());
        }
        self.check_no_leftover(now, self.unseen_claims().min(workers + self.claimers as usize))
    }

    pub(super) fn check_no_leftover(&mut self, now: Instant, claimed: usize) -> Checked {
        let unstarted = self.left_in_queue(now, claimed).filter(|_| self.service == Service::Pool);
        let unread = self.completed.iter().copied().take(HORIZON).find(|&job| {
            let entry = &self[job];
            entry.fate == Fate::Wanted && entry.askers == 0 && entry.lives.contains(&Life::Alive)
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
