//! The pool may destroy a value only when nobody wants it. The ledger checks that it does so once.

use super::entry::Interest;
use super::model::Model;
use crate::check::{Checked, require};
use crate::harness::{Ending, Holder, Label};
use crate::ledger::{Job, Part};
use crate::script::Service;
use joggle_engine::TaskId;
use std::time::Instant;

impl Model {
    pub(crate) fn made(&mut self, job: Job, part: Part) {
        self.ledger.made(job, part);
        if part == Part::Output {
            self.update(job, |entry| entry.has_output = true);
        }
    }

    pub(crate) fn begin_drop(&mut self, thread: TaskId, now: Instant, label: Label) -> Checked {
        let Label { job, part, holder, .. } = label;
        let name = self.name(job);
        match (part, self.service) {
            _ if holder != Holder::Pool => {}
            (Part::Payload(_), _) => {}
            (Part::Input, _) if self.dropping_claim.contains(&thread) => {
                self.dropping_claim.retain(|&other| other != thread);
                self.claimed();
                self.begin(thread, now, job)?;
                self.entries[job.0].is_dropped_unrun = true;
            }
            (Part::Input, Service::Retirement) => {
                require!(false, "R4", "cleanup-skipped", "{name} was destroyed with no cleanup.");
            }
            (Part::Input, Service::Pool) => {
                require!(
                    self.halted.maybe(),
                    "L11",
                    "input-destroyed",
                    "The pool destroyed the input of {name}, which it should have run or given back."
                );
                self.update(job, |entry| entry.interest = Interest::Returned);
            }
            (Part::Output, _) => require!(
                self[job].may_be_abandoned() || self.halted.maybe(),
                "L11",
                "output-destroyed",
                "The pool destroyed the output of {name} while its waiter still wanted it."
            ),
        }
        self.ledger.begin_drop(job, part).map_err(|error| error.violation("L11", |_| name))
    }

    pub(crate) fn end_drop(&mut self, thread: TaskId, now: Instant, job: Job, part: Part) {
        self.ledger.end_drop(job, part);
        match part {
            Part::Input if self[job].is_dropped_unrun => self.end(thread, now, job, Ending::Lost),
            Part::Output => self.update(job, |entry| entry.has_output = false),
            _ => {}
        }
    }

    /// The last check of a run, when the service and all its handles are gone.
    pub(crate) fn check_nothing_remains(&self) -> Checked {
        require!(
            self.early.is_empty(),
            "L4",
            "unknown-identity",
            "The service named a job by an identity that it never gave out."
        );
        self.ledger.check_empty().map_err(|error| error.violation("L11", |job| self.name(job)))
    }
}
