//! What a service says of its jobs: to one that asks about a job, and to one that asks for any.

use super::entry::{Fate, Progress};
use super::{Call, Checked, Closing, Ending, HORIZON, Id, Job, Model, require};
use crate::probes::Probe;
use crate::workload::Service;
use joggle_pool::{IdError, OwnerTag};
use std::time::Instant;

/// What came back from a slot. A value names the job that it was made for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Got {
    Unstarted(Job),
    Expired(Job),
    Output(Job),
    Error(Job),
    OutOfMemory,
    Lost,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answer {
    Pending,
    Got(Got),
    /// The waiter was detached, and nothing came back.
    Detached,
    Refused(IdError),
}

/// Word of a job that the caller did not name: a notice, or else a completion or a leftover.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Word {
    pub(crate) call: Call,
    pub(crate) at: Instant,
    pub(crate) id: Id,
    pub(crate) tag: Option<OwnerTag>,
    pub(crate) got: Option<Got>,
}

impl Model {
    /// A call to take or to cancel `job` begins.
    pub(crate) fn asking(&mut self, job: Job, cancels: bool) {
        self.reached.mark(Probe::TwoAskers, self[job].askers > 0);
        self.update(job, |entry| {
            entry.askers += 1;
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
            entry.askers -= 1;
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
            Answer::Got(got) => self.receive(call, now, job, got)?,
            Answer::Detached => self.detach(call, job)?,
            Answer::Refused(error) => self.judge_refusal(call, job, error)?,
        }
        self.check_capacity()
    }

    fn mark_cancellation(&mut self, call: &Call, job: Job, answer: Answer) {
        let probe = match answer {
            Answer::Got(Got::Unstarted(_)) => Probe::CancelQueued,
            Answer::Got(_) => Probe::CancelCompleted,
            Answer::Detached => Probe::CancelRunning,
            Answer::Pending | Answer::Refused(_) => return,
        };
        let [ended, published] = self[job].finished;
        self.reached.mark(probe, true);
        self.reached.mark(Probe::CancelMeetsCompletion, ended.has_come() && published > call.began);
    }

    /// A job has one outcome, and it is the one that its call gave (L10, L11).
    fn receive(&mut self, call: &Call, now: Instant, job: Job, got: Got) -> Checked {
        self.end_interest(job, Fate::Returned)?;
        let (name, entry) = (self.name(job), self[job]);
        let (of, progress) = match got {
            Got::Unstarted(of) | Got::Expired(of) => (of, Progress::Unstarted),
            Got::Output(of) => (of, Progress::Ended(Ending::Output)),
            Got::Error(of) => (of, Progress::Ended(Ending::Error)),
            Got::OutOfMemory => (job, Progress::Ended(Ending::OutOfMemory)),
            Got::Lost => (job, Progress::Ended(Ending::Lost)),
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
        let is_expired = matches!(got, Got::Expired(_));
        require!(
            !is_expired || entry.is_overdue(now),
            "L9",
            "expired-too-soon",
            "{name} expired before its deadline."
        );
        self.reached.mark(Probe::Expired, is_expired);
        self.reached.mark(Probe::WorkerLost, got == Got::Lost);
        self.reached.mark(Probe::ReadAfterDrain, self.closed.surely() && !self.halted.maybe());
        self.wake.owe(call.began);
        Ok(())
    }

    fn detach(&mut self, call: &Call, job: Job) -> Checked {
        self.end_interest(job, Fate::Abandoned)?;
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

    fn end_interest(&mut self, job: Job, fate: Fate) -> Checked {
        let name = self.name(job);
        require!(
            self[job].fate == Fate::Wanted,
            "L11",
            "second-outcome",
            "{name} was taken or cancelled a second time."
        );
        self.update(job, |entry| entry.fate = fate);
        Ok(())
    }

    fn judge_refusal(&mut self, call: &Call, job: Job, error: IdError) -> Checked {
        let (name, entry) = (self.name(job), self[job]);
        self.reached.mark(Probe::StaleId, error == IdError::Gone);
        let is_right = match error {
            IdError::Foreign => false,
            IdError::Closed => self.halted.maybe(),
            IdError::Abandoned => entry.may_be_abandoned() && entry.freed > call.began,
            IdError::Gone => !entry.surely_holds_slot() || self.sweepers > 0,
        };
        require!(is_right, "L10", "wrong-error", "Asking about {name} gave \"{error}\", wrongly.");
        if error == IdError::Closed {
            self.confirm_closing(Closing::Halt);
        }
        Ok(())
    }

    /// A call that can take any outcome begins, or one that can name any. [`Self::swept`] ends it.
    pub(crate) fn sweeping(&mut self, takes: bool) {
        *(if takes { &mut self.sweepers } else { &mut self.noticers }) += 1;
    }

    pub(crate) fn swept(&mut self, takes: bool) {
        *(if takes { &mut self.sweepers } else { &mut self.noticers }) -= 1;
    }

    pub(crate) fn hear(&mut self, word: Word) -> Checked {
        let Some(job) = self.locate(word.id) else {
            self.sweeping(word.got.is_some());
            self.early.push(word);
            return Ok(());
        };
        let (name, entry) = (self.name(job), self[job]);
        // Only a leftover has no tag.
        if let Some(tag) = word.tag {
            require!(tag == entry.tag, "L1", "wrong-tag", "{name} came with another owner's tag.");
            require!(
                !self.halted.before(&word.call),
                "L12",
                "answered-after-shutdown",
                "{name} was announced after the service had shut down."
            );
        }
        if let Some(got) = word.got {
            return self.receive(&word.call, word.at, job, got);
        }
        let has_ended = match entry.progress {
            Progress::Unstarted => entry.is_overdue(word.at),
            progress => progress != Progress::Running,
        };
        require!(
            has_ended && !entry.noticed && entry.unwanted > word.call.began,
            "S3",
            "wrong-notice",
            "{name} had a notice twice, before it ended or after it was taken."
        );
        self.entries[job.0].noticed = true;
        Ok(())
    }

    pub(super) fn hear_early_word(&mut self, id: Id) -> Checked {
        while let Some(at) = self.early.iter().position(|word| word.id == id) {
            let word = self.early.remove(at);
            self.hear(word)?;
            self.swept(word.got.is_some());
        }
        Ok(())
    }

    /// The sweep under way found nothing more, so nothing was there throughout.
    pub(crate) fn found_no_more(&mut self, call: &Call, takes: bool) -> Checked {
        let others = self.sweepers + if takes { 0 } else { self.noticers } - 1;
        if others > 0 || self.halted.maybe() {
            return Ok(());
        }
        self.forget_departed();
        for &job in (if takes { &self.completed } else { &self.unnoticed }).iter().take(HORIZON) {
            let (name, entry) = (self.name(job), &self[job]);
            let is_due =
                entry.fate == Fate::Wanted && entry.askers == 0 && (takes || !entry.noticed);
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
