//! What futures, submissions and tickets give: each answer is the job's own, and has a cause.

use super::{Ending, Fate, Job, Model, Route, Run, Tenant, Why, Word};
use crate::oracle::{Checked, require};
use crate::probes::Probe;
use crate::workload::stage::Manner;
use joggle_pool::stage::{Reason, Ticket};
use std::time::Instant;

/// An answer from the stage.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::stage) enum Got {
    Pending,
    Ticket(Ticket),
    Permit,
    /// An output, or the operation's typed error, and whether its label and bytes are the job's.
    Returned {
        ending: Ending,
        is_own: bool,
    },
    /// With the job whose input came back.
    Failed(Reason, Option<Job>),
    /// A cancellation gave back this job's input.
    Withdrawn(Job),
    /// A cancellation found the job running.
    Detached,
}

impl Model {
    /// `asker` is about to take or cancel by the ticket of `job`. Gives the refusal that is due.
    pub(in crate::stage) fn asking(
        &mut self,
        asker: Tenant,
        job: Job,
        cancel: bool,
    ) -> Option<Reason> {
        let is_stranger = asker != self[job].tenant;
        let is_stale = self[job].fate != Fate::Wanted;
        let refusal = match () {
            () if self.fate_under(asker) != Fate::Wanted => Some(Reason::Retired),
            () if is_stale => Some(Reason::Gone),
            () => is_stranger.then_some(Reason::Foreign),
        };
        self.reached.mark(Probe::StaleTicket, is_stale);
        if cancel && refusal.is_none() {
            self.entries[job.0].fate = Fate::Leaving(Why::Cancelled);
        }
        refusal
    }

    /// A ticket that is stale, or is not the asker's, gets a named error and changes nothing.
    pub(in crate::stage) fn refused(
        &self,
        asker: Tenant,
        job: Job,
        due: Reason,
        got: Got,
    ) -> Checked {
        let name = self.name(job);
        let is_own = asker == self[job].tenant && due != Reason::Retired;
        require!(
            got == Got::Failed(due, None),
            if is_own { "S3" } else { "S4" },
            "ticket-not-refused",
            "The ticket of {name} was not refused with \"{due}\"."
        );
        Ok(())
    }

    pub(in crate::stage) fn answered(&mut self, job: Job, got: Got, now: Instant) -> Checked {
        let (name, entry) = (self.name(job), &self[job]);
        if let Fate::Abandoned(why) = entry.fate {
            require!(
                matches!(got, Got::Failed(Reason::Retired, _)) || self.is_over_budget(job, got),
                why.clause(),
                "served-after-retiring",
                "The stage went on with {name}, though its owner was retired."
            );
        }
        self.check_input_budget(job, got)?;
        let fate = match got {
            Got::Pending => return self.check_pending(job),
            Got::Ticket(ticket) => return self.admitted(job, ticket),
            Got::Permit => Fate::Held,
            Got::Returned { ending, is_own } => {
                require!(
                    is_own && entry.run == Run::Ended(ending),
                    if let Run::Ended(Ending::Failed(_)) = entry.run { "S8" } else { "S3" },
                    "wrong-outcome",
                    "The waiter of {name} got what that did not return."
                );
                Fate::Settled
            }
            Got::Failed(reason, input) => self.failed(job, reason, input, now)?,
            Got::Withdrawn(input) => {
                let is_unrun = input == job && entry.run == Run::Unstarted;
                require!(is_unrun, "L8", "wrong-input", "Cancelling {name} gave a wrong input.");
                Fate::Settled
            }
            Got::Detached => {
                self.check_pending(job)?;
                Fate::Abandoned(Why::Cancelled)
            }
        };
        let entry = &mut self.entries[job.0];
        (entry.fate, entry.has_future) = (fate, false);
        entry.may_hold_slot &= fate != Fate::Settled;
        let is_closed = entry.route == Route::Close && fate == Fate::Settled;
        self.reached.mark(Probe::CloseAwaited, is_closed);
        self.answers += 1;
        Ok(())
    }

    fn check_pending(&self, job: Job) -> Checked {
        let name = self.name(job);
        require!(
            self[job].word == Word::Untold,
            "S3",
            "early-notice",
            "The owner of {name} had its notice, and then found it unfinished."
        );
        Ok(())
    }

    fn admitted(&mut self, job: Job, ticket: Ticket) -> Checked {
        let (name, is_new) = (self.name(job), self.holder(ticket).is_none());
        require!(is_new, "S3", "ticket-reused", "The ticket of {name} was an earlier job's.");
        self.entries[job.0].ticket = Some(ticket);
        Ok(())
    }

    fn failed(
        &mut self,
        job: Job,
        reason: Reason,
        input: Option<Job>,
        now: Instant,
    ) -> Checked<Fate> {
        let (name, entry) = (self.name(job), &self[job]);
        let is_unrun = entry.run == Run::Unstarted;
        let must_come_back = matches!(reason, Reason::Saturated(_) | Reason::Expired);
        require!(
            input.map_or(!must_come_back, |input| input == job && is_unrun),
            "S6",
            "wrong-input",
            "\"{reason}\" did not come with the very input of {name}, unrun."
        );
        let (clause, has_cause) = match reason {
            Reason::Saturated(_) => {
                let may_refuse =
                    matches!(entry.route, Route::Mailbox | Route::Call(Manner::OrRefuse));
                let may_be_full = self.count(|it| it.may_hold_slot) > self.build.shape.max_jobs;
                ("S6", may_refuse && may_be_full)
            }
            Reason::Closed => ("S6", self.halting || (self.closing && input.is_some())),
            Reason::Exhausted => ("L4", self.entries.len() as u64 > self.build.shape.identities()),
            Reason::Retired => ("S4", matches!(entry.fate, Fate::Abandoned(_))),
            Reason::Expired => ("L9", entry.deadline.is_some_and(|deadline| deadline <= now)),
            Reason::WorkerLost => ("S3", entry.run == Run::Ended(Ending::Lost)),
            Reason::Resource(error) => ("S8", self.explain(job, error, input.is_some())),
            _ => ("S3", false),
        };
        require!(has_cause, clause, "error-without-cause", "{name} failed for nothing: {reason}.");
        self.reached.mark(Probe::StageExpired, reason == Reason::Expired);
        self.reached.mark(Probe::ServiceGone, reason == Reason::Closed && input.is_none());
        let entry = &self[job];
        Ok(match (entry.fate, entry.route) {
            _ if input.is_some() || entry.route == Route::Reserve => Fate::Settled,
            (Fate::Abandoned(_), _) => entry.fate,
            _ if reason == Reason::Closed => Fate::Abandoned(Why::Shutdown),
            // The cleanup runs all the same.
            (_, Route::Close) if reason != Reason::WorkerLost => Fate::Abandoned(Why::Dropped),
            _ => Fate::Settled,
        })
    }
}
