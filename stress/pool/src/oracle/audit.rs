//! The checks that hold whenever every thread is asleep, since then nothing is under way.

use super::entry::{Fate, Progress};
use super::{Checked, Closing, HORIZON, Job, Model, Seen, Tick, require};
use crate::probes::Probe;
use joggle_engine::{TaskId, Violation};
use std::time::Instant;

/// What a client waits on the descriptor for.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Want {
    Outcome(Job),
    Room(Seen),
}

/// The client that is in the reader's `wait`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Lead {
    pub(crate) due: Option<Instant>,
    /// Whether it took its timeout from `next_deadline`.
    pub(crate) watches_deadlines: bool,
}

#[derive(Debug, Default)]
pub(super) struct Wake {
    /// Some change that owes a wake came after this.
    owed: Option<Tick>,
    /// When the reader was last told of a change.
    looked: Option<Tick>,
    lead: Option<Lead>,
    waiters: Vec<(TaskId, Want)>,
}

impl Wake {
    pub(super) fn owe(&mut self, after: Tick) {
        self.owed = self.owed.max(Some(after));
    }
}

impl Model {
    /// Says what `thread` is about to sleep for, or that it has stopped waiting.
    pub(crate) fn waiting(&mut self, thread: TaskId, want: Option<Want>) {
        self.wake.waiters.retain(|waiter| waiter.0 != thread);
        self.wake.waiters.extend(want.map(|want| (thread, want)));
    }

    pub(crate) fn leading(&mut self, lead: Lead) {
        self.wake.lead = Some(lead);
    }

    /// The reader's wait has returned. It may not time out early (A6).
    pub(crate) fn woke(&mut self, now: Instant, timed_out: bool) -> Checked {
        let is_due = self.wake.lead.take().and_then(|lead| lead.due).is_some_and(|due| due <= now);
        self.reached.mark(Probe::WaitTimedOut, timed_out);
        require!(is_due || !timed_out, "A6", "early-timeout", "A wait timed out before its time.");
        Ok(())
    }

    /// The reader has drained, or its turn has said that something changed.
    pub(crate) fn told_of_change(&mut self) {
        self.wake.looked = Some(self.next_tick());
    }

    pub(crate) fn has_waiter_for_room(&self) -> bool {
        self.wake.waiters.iter().any(|waiter| matches!(waiter.1, Want::Room(_)))
    }

    /// `is_readable` is `None` when the reader has been dropped.
    pub(crate) fn audit(
        &mut self,
        now: Instant,
        timer: Option<Instant>,
        is_readable: Option<bool>,
    ) -> Checked {
        // A destructor that a call runs may stop the service, and that may wait.
        require!(
            self.calls == 0 || self.stop.is_some(),
            self.clause("L13", "R1"),
            "call-blocks",
            "A call that must not wait is blocked, and so is every other thread."
        );
        self.catch_up();
        self.audit_wakes(is_readable)?;
        self.audit_timers(now, timer)?;
        if self.is_swept && self.sweepers == 0 {
            self.check_no_leftover(now, 0)?;
        }
        // A worker that has stopped its own service is neither running a job nor free to.
        let is_short_handed = self.stop.is_some_and(|stop| stop.on_worker);
        if timer.is_none()
            && self.unseen_claims() > 0
            && !is_short_handed
            && !self.may_discard_queue()
            && let Some(job) = self.left_in_queue(now, 0)
        {
            let (name, busy, all) = (self.name(job), self.tally.running, self.shape.workers);
            require!(
                false,
                if busy == 0 { "A2" } else { "L2" },
                "idle-worker",
                "{name} waits in the queue, and only {busy} of {all} workers are busy."
            );
        }
        Ok(())
    }

    /// Every transition that was under way has been made.
    fn catch_up(&mut self) {
        for (closing, fact) in [(Closing::Drain, self.closed), (Closing::Halt, self.halted)] {
            if fact.is_under_way() {
                self.confirm_closing(closing);
            }
        }
        let stopper = self.stop.map(|stop| stop.thread);
        while let Some(&(thread, ..)) = self.finishing.iter().find(|one| Some(one.0) != stopper) {
            self.moved_on(thread);
        }
    }

    fn audit_wakes(&self, is_readable: Option<bool>) -> Checked {
        let has_room = (self.tally.maybe_held as usize) < self.shape.max_jobs;
        for &(_, want) in &self.wake.waiters {
            let news = match want {
                _ if self.halted.surely() => "the service has shut down".to_owned(),
                Want::Room(_) if self.closed.surely() => "admission has closed".to_owned(),
                Want::Room(seen) if has_room || self.has_surely_moved(&seen) => {
                    "a slot was freed".to_owned()
                }
                Want::Outcome(job) if self[job].finished[1].min(self[job].freed).has_come() => {
                    format!("{} is over", self.name(job))
                }
                _ => continue,
            };
            require!(
                false,
                "A4",
                "lost-wake",
                "A client sleeps on the wake descriptor, though {news}."
            );
        }
        require!(
            is_readable != Some(false) || self.wake.owed <= self.wake.looked,
            "A4",
            "lost-wake",
            "The service has changed since its reader last looked, and the descriptor is not readable."
        );
        Ok(())
    }

    /// Whoever must wake by some moment has a timer for it.
    fn audit_timers(&self, now: Instant, timer: Option<Instant>) -> Checked {
        let is_kept =
            |due: Option<Instant>| due.is_none_or(|due| timer.is_some_and(|at| at <= due));
        if let Some(stop) = self.stop {
            require!(is_kept(stop.due), "A8", "overslept", "Shutdown waits past its deadline.");
            let is_interrupted = stop.has_token && self.interrupted.maybe();
            require!(
                !is_interrupted,
                "A8",
                "deaf-to-token",
                "Shutdown waits on after its token was cancelled."
            );
        }
        let Some(lead) = self.wake.lead else { return Ok(()) };
        require!(
            is_kept(lead.due),
            "A6",
            "overslept",
            "A wait on the descriptor outlasts its timeout."
        );
        if !lead.watches_deadlines || self.halted.maybe() {
            return Ok(());
        }
        for &job in self.queue.iter().take(HORIZON) {
            let (name, entry) = (self.name(job), &self[job]);
            let is_awaited =
                |(_, want): &(TaskId, Want)| matches!(*want, Want::Outcome(it) if it == job);
            let is_queued = entry.progress == Progress::Unstarted && entry.fate == Fate::Wanted;
            let is_missed = match entry.is_overdue(now) {
                true => self.wake.waiters.iter().any(is_awaited),
                false => !is_kept(entry.deadline),
            };
            require!(
                !is_queued || !is_missed,
                "L9",
                "deadline-missed",
                "The event loop sleeps through the deadline of {name}."
            );
        }
        Ok(())
    }

    /// Who is to blame when nothing can happen any more and a client has not ended.
    pub(crate) fn hang(&self) -> Option<Violation> {
        if self.stop.is_some() {
            let message = "Shutdown waits for ever, though no call is running.";
            return Some(Violation::new(self.clause("A7", "R4"), "shutdown-hangs", message));
        }
        let message = "A client waits for ever, though no call is running.";
        self.wake.waiters.first().map(|_| Violation::new("L11", "never-answered", message))
    }
}
