//! What futures, submissions and tickets give: each answer is the job's own, and has a cause.

use super::entry::{Answer, CancelCause, Interest, NoticeState, OwnerIndex, Progress, WaiterKind};
use super::model::Model;
use crate::catalogue::Probe;
use crate::check::{Checked, require};
use crate::harness::Ending;
use crate::ledger::Job;
use crate::stage::workload::AwaitStyle;
use joggle_pool::stage::{Reason, Ticket};
use std::time::Instant;

impl Model {
    /// `asker` is about to take or cancel by the ticket of `job`. Gives the refusal that is due.
    pub(crate) fn asking(&mut self, asker: OwnerIndex, job: Job, cancel: bool) -> Option<Reason> {
        let is_foreign = asker != self[job].owner_index;
        let is_stale = self[job].interest != Interest::Wanted;
        let refusal = match () {
            () if self.interest_under(asker) != Interest::Wanted => Some(Reason::Retired),
            () if is_stale => Some(Reason::Gone),
            () => is_foreign.then_some(Reason::Foreign),
        };
        self.reached.mark(Probe::StaleTicket, is_stale);
        if cancel && refusal.is_none() {
            self.entries[job.0].interest = Interest::Leaving(CancelCause::Cancelled);
        }
        refusal
    }

    /// A ticket that is stale, or is not the asker's, gets a named error and changes nothing.
    pub(crate) fn refused(&self, asker: OwnerIndex, job: Job, due: Reason, got: Answer) -> Checked {
        let name = self.name(job);
        let is_own = asker == self[job].owner_index && due != Reason::Retired;
        require!(
            got == Answer::Failed(due, None),
            if is_own { "S3" } else { "S4" },
            "ticket-not-refused",
            "The ticket of {name} was not refused with \"{due}\"."
        );
        Ok(())
    }

    pub(crate) fn answered(&mut self, job: Job, got: Answer, now: Instant) -> Checked {
        let (name, entry) = (self.name(job), &self[job]);
        if let Interest::Abandoned(cause) = entry.interest {
            require!(
                matches!(got, Answer::Failed(Reason::Retired, _)) || self.is_over_budget(job, got),
                cause.clause(),
                "served-after-retiring",
                "The stage went on with {name}, though its owner was retired."
            );
        }
        self.check_input_budget(job, got)?;
        let interest = match got {
            Answer::Pending => return self.check_pending(job),
            Answer::Ticket(ticket) => return self.admitted(job, ticket),
            Answer::Permit => Interest::Held,
            Answer::Returned { ending, is_own } => {
                require!(
                    is_own && entry.progress == Progress::Ended(ending),
                    if let Progress::Ended(Ending::Failed(_)) = entry.progress {
                        "S8"
                    } else {
                        "S3"
                    },
                    "wrong-outcome",
                    "The waiter of {name} got what that did not return."
                );
                Interest::Settled
            }
            Answer::Failed(reason, input) => self.failed(job, reason, input, now)?,
            Answer::Withdrawn(input) => {
                let is_unrun = input == job && entry.progress == Progress::Unstarted;
                require!(is_unrun, "L8", "wrong-input", "Cancelling {name} gave a wrong input.");
                Interest::Settled
            }
            Answer::Detached => {
                self.check_pending(job)?;
                Interest::Abandoned(CancelCause::Cancelled)
            }
        };
        let entry = &mut self.entries[job.0];
        (entry.interest, entry.has_future) = (interest, false);
        entry.may_hold_slot &= interest != Interest::Settled;
        let is_closed = entry.kind == WaiterKind::Close && interest == Interest::Settled;
        self.reached.mark(Probe::CloseAwaited, is_closed);
        self.answers += 1;
        Ok(())
    }

    fn check_pending(&self, job: Job) -> Checked {
        let name = self.name(job);
        require!(
            self[job].notice == NoticeState::Untold,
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
    ) -> Checked<Interest> {
        let (name, entry) = (self.name(job), &self[job]);
        let is_unrun = entry.progress == Progress::Unstarted;
        let must_come_back = matches!(reason, Reason::Saturated(_) | Reason::Expired);
        require!(
            input.map_or(!must_come_back, |input| input == job && is_unrun),
            "S6",
            "wrong-input",
            "\"{reason}\" did not come with the very input of {name}, unrun."
        );
        let (clause, has_cause) = match reason {
            Reason::Saturated(_) => {
                let may_refuse = matches!(
                    entry.kind,
                    WaiterKind::Mailbox | WaiterKind::Call(AwaitStyle::OrRefuse)
                );
                let may_be_full = self.count(|it| it.may_hold_slot) > self.build.shape.max_jobs;
                ("S6", may_refuse && may_be_full)
            }
            Reason::Closed => ("S6", self.halting || (self.closing && input.is_some())),
            Reason::Exhausted => ("L4", self.entries.len() as u64 > self.build.shape.identities()),
            Reason::Retired => ("S4", matches!(entry.interest, Interest::Abandoned(_))),
            Reason::Expired => ("L9", entry.deadline.is_some_and(|deadline| deadline <= now)),
            Reason::WorkerLost => ("S3", entry.progress == Progress::Ended(Ending::Lost)),
            Reason::Resource(error) => ("S8", self.explain(job, error, input.is_some())),
            _ => ("S3", false),
        };
        require!(has_cause, clause, "error-without-cause", "{name} failed for nothing: {reason}.");
        self.reached.mark(Probe::StageExpired, reason == Reason::Expired);
        self.reached.mark(Probe::ServiceGone, reason == Reason::Closed && input.is_none());
        let entry = &self[job];
        Ok(match (entry.interest, entry.kind) {
            _ if input.is_some() || entry.kind == WaiterKind::Reserve => Interest::Settled,
            (Interest::Abandoned(_), _) => entry.interest,
            _ if reason == Reason::Closed => Interest::Abandoned(CancelCause::Shutdown),
            // The cleanup runs all the same.
            (_, WaiterKind::Close) if reason != Reason::WorkerLost => {
                Interest::Abandoned(CancelCause::Dropped)
            }
            _ => Interest::Settled,
        })
    }
}
