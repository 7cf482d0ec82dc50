//! Checks what a service answers when a caller takes or cancels a job, or asks for any completed one.

use super::entry::{Id, Interest, Progress};
use super::events::{Announcement, Answer, Call, Closing, Returned};
use super::model::{Model, SCAN_LIMIT};
use crate::catalogue::Probe;
use crate::check::{Checked, require};
use crate::harness::Ending;
use crate::ledger::Job;
use crate::script::Service;
use joggle_pool::{IdError, ResourceError};
use std::time::Instant;

impl Model {
    /// A call to take or to cancel `job` begins.
    pub(crate) fn asking(&mut self, job: Job, cancels: bool) {
        self.reached.mark(Probe::TwoCallers, self[job].callers > 0);
        self.update(job, |entry| {
            entry.callers += 1;
            entry.cancellers += u16::from(cancels);
        });
    }

    pub(crate) fn answered(
        &mut self,
        call: &Call,
        now: Instant,
        (job, cancels): (Job, bool),
        answer: Answer,
    ) -> Checked {
        self.update(job, |entry| {
            entry.callers -= 1;
            entry.cancellers -= u16::from(cancels);
        });
        let (name, entry) = (self.name(job), self[job]);
        require!(
            !self.halted.before(call) || answer == Answer::Refused(IdError::Closed),
            self.clause("L12", "R5"),
            "answered-after-shutdown",
            "The waiter of {name} was not told that the service had shut down."
        );
        if cancels && self.service == Service::Pool {
            self.mark_cancellation(call, job, answer);
        }
        match answer {
            Answer::Pending => require!(
                entry.finished[1].min(entry.unwanted) > call.began,
                "L10",
                "pending-when-over",
                "{name} is said to be pending after it ended or was given up."
            ),
            Answer::Returned(got) => self.receive(call, now, job, got)?,
            Answer::Detached => self.detach(call, job)?,
            Answer::Refused(error) => self.judge_refusal(call, job, error)?,
        }
        self.check_capacity()
    }

    fn mark_cancellation(&mut self, call: &Call, job: Job, answer: Answer) {
        let probe = match answer {
            Answer::Returned(Returned::Unstarted(_)) => Probe::CancelQueued,
            Answer::Returned(_) => Probe::CancelCompleted,
            Answer::Detached => Probe::CancelRunning,
            Answer::Pending | Answer::Refused(_) => return,
        };
        let [ended, published] = self[job].finished;
        self.reached.mark(probe, true);
        self.reached.mark(Probe::CancelMeetsCompletion, ended.has_come() && published > call.began);
    }

    /// A job has one outcome, and it is the one that its call gave (L10, L11).
    fn receive(&mut self, call: &Call, now: Instant, job: Job, got: Returned) -> Checked {
        self.end_interest(job, Interest::Returned)?;
        let (name, entry) = (self.name(job), self[job]);
        let (of, progress) = match got {
            Returned::Unstarted(of) | Returned::Expired(of) => (of, Progress::Unstarted),
            Returned::Output(of) => (of, Progress::Ended(Ending::Output)),
            Returned::Error(of) => (of, Progress::Ended(Ending::Error)),
            Returned::OutOfMemory => {
                (job, Progress::Ended(Ending::Failed(ResourceError::OutOfMemory)))
            }
            Returned::Lost => (job, Progress::Ended(Ending::Lost)),
        };
        let other = self.name(of);
        require!(
            of == job,
            "L10",
            "wrong-job",
            "The waiter of {name} was given what is {other}'s."
        );
        require!(
            entry.progress == progress,
            "L10",
            "wrong-outcome",
            "{name} came back as {progress:?}, but it is {:?}.",
            entry.progress
        );
        let is_expired = matches!(got, Returned::Expired(_));
        require!(
            !is_expired || entry.is_overdue(now),
            "L9",
            "expired-too-soon",
            "{name} expired before its deadline."
        );
        self.reached.mark(Probe::Expired, is_expired);
        self.reached.mark(Probe::WorkerLost, got == Returned::Lost);
        self.reached.mark(Probe::ReadAfterDrain, self.closed.surely() && !self.halted.maybe());
        self.wake.owe(call.began);
        Ok(())
    }

    fn detach(&mut self, call: &Call, job: Job) -> Checked {
        self.end_interest(job, Interest::Abandoned)?;
        let (name, entry) = (self.name(job), self[job]);
        let had_finished = entry.finished[1] < call.began;
        if self.service == Service::Retirement {
            self.reached.mark(Probe::Detached, true);
            if had_finished {
                self.wake.owe(call.began);
            }
            return Ok(());
        }
        require!(
            !had_finished && (entry.progress != Progress::Unstarted || self.unseen_claims() > 0),
            "L8",
            "nothing-given-back",
            "Cancelling {name} gave nothing back, though it was not running."
        );
        Ok(())
    }

    fn end_interest(&mut self, job: Job, interest: Interest) -> Checked {
        let name = self.name(job);
        require!(
            self[job].interest == Interest::Wanted,
            "L11",
            "second-outcome",
            "{name} was taken or cancelled a second time."
        );
        self.update(job, |entry| entry.interest = interest);
        Ok(())
    }

    fn judge_refusal(&mut self, call: &Call, job: Job, error: IdError) -> Checked {
        let (name, entry) = (self.name(job), self[job]);
        self.reached.mark(Probe::StaleId, error == IdError::Gone);
        let is_right = match error {
            IdError::Foreign => false,
            IdError::Closed => self.halted.maybe(),
            IdError::Abandoned => entry.may_be_abandoned() && entry.freed > call.began,
            IdError::Gone => !entry.surely_holds_slot() || self.bulk_takers > 0,
        };
        require!(is_right, "L10", "wrong-error", "Asking about {name} gave \"{error}\", wrongly.");
        if error == IdError::Closed {
            self.confirm_closing(Closing::Halt);
        }
        Ok(())
    }

    /// A call begins that `takes` any job's outcome, or else reads any job's notice.
    pub(crate) fn begin_bulk_call(&mut self, takes: bool) {
        *(if takes { &mut self.bulk_takers } else { &mut self.notice_readers }) += 1;
    }

    pub(crate) fn end_bulk_call(&mut self, takes: bool) {
        *(if takes { &mut self.bulk_takers } else { &mut self.notice_readers }) -= 1;
    }

    /// Checks an announcement, or keeps it until the job's `submit` has returned its identity.
    pub(crate) fn hear(&mut self, announcement: Announcement) -> Checked {
        let Some(job) = self.locate(announcement.id) else {
            self.begin_bulk_call(announcement.got.is_some());
            self.early.push(announcement);
            return Ok(());
        };
        let (name, entry) = (self.name(job), self[job]);
        // Only a leftover has no tag.
        if let Some(tag) = announcement.tag {
            require!(tag == entry.tag, "L1", "wrong-tag", "{name} came with another owner's tag.");
            require!(
                !self.halted.before(&announcement.call),
                "L12",
                "answered-after-shutdown",
                "{name} was announced after the service had shut down."
            );
        }
        if let Some(got) = announcement.got {
            return self.receive(&announcement.call, announcement.at, job, got);
        }
        let has_ended = match entry.progress {
            Progress::Unstarted => entry.is_overdue(announcement.at),
            progress => progress != Progress::Running,
        };
        require!(
            has_ended && !entry.noticed && entry.unwanted > announcement.call.began,
            "S3",
            "wrong-notice",
            "{name} had a notice twice, before it ended or after it was taken."
        );
        self.entries[job.0].noticed = true;
        Ok(())
    }

    pub(super) fn hear_early_announcements(&mut self, id: Id) -> Checked {
        while let Some(at) = self.early.iter().position(|announcement| announcement.id == id) {
            let announcement = self.early.remove(at);
            self.hear(announcement)?;
            self.end_bulk_call(announcement.got.is_some());
        }
        Ok(())
    }

    /// A bulk call found no more completions, so none may have been waiting when it began.
    pub(crate) fn found_no_more(&mut self, call: &Call, takes: bool) -> Checked {
        let others = self.bulk_takers + if takes { 0 } else { self.notice_readers } - 1;
        if others > 0 || self.halted.maybe() {
            return Ok(());
        }
        self.forget_departed();
        for &job in (if takes { &self.completed } else { &self.unnoticed }).iter().take(SCAN_LIMIT)
        {
            let (name, entry) = (self.name(job), &self[job]);
            let is_due = entry.interest == Interest::Wanted
                && entry.callers == 0
                && (takes || !entry.noticed);
            require!(
                !is_due || entry.finished[1] > call.began,
                "S3",
                "completion-missed",
                "{name} has completed, and the service says that nothing more has."
            );
        }
        Ok(())
    }
}
