//! The checks for when every thread is asleep. No call is in progress then, so the bounds meet.

use super::entry::{Interest, Progress};
use super::events::{Awaited, Closing, ReaderWait};
use super::model::{Model, SCAN_LIMIT};
use crate::catalogue::Probe;
use crate::check::{Checked, require};
use crate::hosts::wakes_in_time;
use joggle_engine::{TaskId, Violation};
use std::time::Instant;

impl Model {
    /// Says what `thread` is about to sleep for, or that it has stopped waiting.
    pub(crate) fn waiting(&mut self, thread: TaskId, want: Option<Awaited>) {
        self.wake.waiters.retain(|waiter| waiter.0 != thread);
        self.wake.waiters.extend(want.map(|want| (thread, want)));
    }

    pub(crate) fn reader_waits(&mut self, reader_wait: ReaderWait) {
        self.wake.reader_wait = Some(reader_wait);
    }

    /// The reader's wait has returned. It may not time out early (A6).
    pub(crate) fn woke(&mut self, now: Instant, timed_out: bool) -> Checked {
        let is_due = self
            .wake
            .reader_wait
            .take()
            .and_then(|reader_wait| reader_wait.due)
            .is_some_and(|due| due <= now);
        self.reached.mark(Probe::WaitTimedOut, timed_out);
        require!(is_due || !timed_out, "A6", "early-timeout", "A wait timed out before its time.");
        Ok(())
    }

    /// The reader has drained, or its turn has said that something changed.
    pub(crate) fn told_of_change(&mut self, stale_reads: usize) {
        (self.wake.looked, self.wake.stale_reads) = (Some(self.next_stamp()), stale_reads);
    }

    /// A change whose thread read stale may not have been ordered after the last drain. It then
    /// counts as made before it, and owes no wake. No waiter may sleep through it all the same.
    pub(crate) fn allow_for_stale_reads(&mut self, stale_reads: usize) {
        if stale_reads > self.wake.stale_reads {
            self.told_of_change(stale_reads);
        }
    }

    pub(crate) fn has_waiter_for_room(&self) -> bool {
        self.wake.waiters.iter().any(|waiter| matches!(waiter.1, Awaited::Room(_)))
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
        if self.is_emptied && self.bulk_takers == 0 {
            self.check_no_leftover(now, 0)?;
        }
        // A worker that has stopped its own service is neither running a job nor free to.
        let is_short_handed = self.stop.is_some_and(|stop| stop.on_worker);
        if self.unseen_claims() > 0
            && !is_short_handed
            && !self.may_discard_queue()
            && let Some(job) = self.left_in_queue(now, 0)
        {
            let (name, busy, all) = (self.name(job), self.counts.running, self.shape.workers);
            require!(
                false,
                if busy == 0 { "A2" } else { "L2" },
                "idle-worker",
                "{name} waits in the queue, and only {busy} of {all} workers are busy."
            );
        }
        Ok(())
    }

    /// With every thread asleep, each transition that was in progress has been made.
    fn catch_up(&mut self) {
        for (closing, milestone) in [(Closing::Drain, self.closed), (Closing::Halt, self.halted)] {
            if milestone.is_under_way() {
                self.confirm_closing(closing);
            }
        }
        let stopper = self.stop.map(|stop| stop.thread);
        while let Some(&(thread, ..)) = self.finishing.iter().find(|one| Some(one.0) != stopper) {
            self.moved_on(thread);
        }
    }

    fn audit_wakes(&self, is_readable: Option<bool>) -> Checked {
        let has_room = (self.counts.maybe_held as usize) < self.shape.max_jobs;
        for &(_, want) in &self.wake.waiters {
            let news = match want {
                _ if self.halted.surely() => "the service has shut down".to_owned(),
                Awaited::Room(_) if self.closed.surely() => "admission has closed".to_owned(),
                Awaited::Room(seen) if has_room || self.has_surely_moved(&seen) => {
                    "a slot was freed".to_owned()
                }
                Awaited::Outcome(job) if self[job].finished[1].min(self[job].freed).has_come() => {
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

    /// Checks that each thread which must wake by some moment has a timer that is early enough.
    fn audit_timers(&self, now: Instant, timer: Option<Instant>) -> Checked {
        let is_kept = |due: Option<Instant>| due.is_none_or(|due| wakes_in_time(timer, due, now));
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
        let Some(reader_wait) = self.wake.reader_wait else { return Ok(()) };
        require!(
            is_kept(reader_wait.due),
            "A6",
            "overslept",
            "A wait on the descriptor outlasts its timeout."
        );
        if !reader_wait.watches_deadlines || self.halted.maybe() {
            return Ok(());
        }
        for &job in self.queue.iter().take(SCAN_LIMIT) {
            let (name, entry) = (self.name(job), &self[job]);
            let is_awaited =
                |(_, want): &(TaskId, Awaited)| matches!(*want, Awaited::Outcome(it) if it == job);
            let is_queued =
                entry.progress == Progress::Unstarted && entry.interest == Interest::Wanted;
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

    /// The violation for a run in which nothing more can happen, if a client is still waiting.
    pub(crate) fn hang(&self) -> Option<Violation> {
        if self.stop.is_some() {
            let message = "Shutdown waits for ever, though no call is running.";
            return Some(Violation::new(self.clause("A7", "R4"), "shutdown-hangs", message));
        }
        let message = "A client waits for ever, though no call is running.";
        self.wake.waiters.first().map(|_| Violation::new("L11", "never-answered", message))
    }
}
