//! The calls that only the pool has.

use super::fixture::Fixture;
use super::handle::{Jobs, ServiceHandle, unpack};
use crate::check::{Checked, require};
use crate::harness::{Ending, JobObserver, Value, judge, without_allocating};
use crate::hosts::LabHost;
use crate::ledger::Job;
use crate::note::{Shown, note};
use crate::script::Work;
use crate::services::oracle::{Announcement, Call, Id, SeenEpoch, tag_of};
use crate::services::workload::Claiming;
use joggle_pool::{Completion, Refusal, Refused, SubmitOptions};
use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

impl<H: LabHost> Fixture<H> {
    pub(super) fn submit(&self, work: Work, retry: bool) -> Option<()> {
        let handle = self.handle()?;
        let ServiceHandle::Jobs(jobs) = &handle else { return None };
        while let Some(seen) = self.submit_once(jobs, work).filter(|_| retry) {
            self.await_room(&handle, seen)?;
        }
        Some(())
    }

    /// Gives the epoch if the pool is full.
    fn submit_once(&self, jobs: &Jobs<H>, work: Work) -> Option<SeenEpoch> {
        let now = H::now();
        let deadline = work.deadline.map(|time| time.deadline::<H>(now));
        let (call, job) = self.model(|model| (model.enter(), model.ask(now, deadline)));
        let (input, options) =
            (self.input(job, work), SubmitOptions { deadline, owner: tag_of(job) });
        match without_allocating::<H, _>(|| jobs.submit_with(input, options)) {
            Ok(id) => {
                H::note(
                    note!(Action, "has submitted {}", self.name(job))
                        .with(Shown::due(deadline, now)),
                );
                self.returned(|model| model.submitted(&call, job, Id::Job(id)));
                None
            }
            Err(Refused { input, reason }) => {
                let inputs = [input.returned()];
                judge::<H, _>(are_the_very_inputs(&inputs, &[job]));
                self.refused(&call, &[job], reason)
            }
        }
    }

    /// Ends a call that was refused.
    pub(super) fn refused(&self, call: &Call, jobs: &[Job], reason: Refusal) -> Option<SeenEpoch> {
        let name = self.name(*jobs.first()?);
        H::note(match reason {
            Refusal::Saturated(_) => note!(Action, "is refused room for {}: full", name),
            Refusal::Closed => note!(Action, "is refused room for {}: closed", name),
            _ => note!(Action, "is refused room for {}: no identity is left", name),
        });
        self.returned(|model| model.refused(call, jobs, reason))
    }

    pub(super) fn submit_batch(&self, count: usize, work: Work) -> Option<()> {
        let (pool, now) = (self.jobs().filter(|_| count > 0)?, H::now());
        let deadline = work.deadline.map(|time| time.deadline::<H>(now));
        let (call, jobs) = self.model(|model| {
            let call = model.enter();
            let jobs: Vec<_> = (0..count).map(|_| model.ask(now, deadline)).collect();
            jobs.iter().for_each(|&job| model.retag(job, tag_of(jobs[0])));
            (call, jobs)
        });
        let work_of = |job| if Some(&job) == jobs.last() { work } else { Work::default() };
        let mut inputs: VecDeque<_> =
            jobs.iter().map(|&job| self.input(job, work_of(job))).collect();
        let mut ids = Vec::with_capacity(jobs.len());
        let options = SubmitOptions { deadline, owner: tag_of(jobs[0]) };
        let result =
            without_allocating::<H, _>(|| pool.submit_batch(&mut inputs, options, &mut ids));

        let rest: Vec<_> = inputs.into_iter().map(Value::returned).collect();
        let (admitted, refused) = jobs.split_at(ids.len().min(jobs.len()));
        for (&job, id) in admitted.iter().zip(ids) {
            H::note(note!(Action, "has submitted {} in a batch", self.name(job)));
            self.check(|model| model.submitted(&call, job, Id::Job(id)));
        }
        judge::<H, _>(are_the_very_inputs(&rest, refused).and_then(|()| {
            let is_told = result.is_err() != refused.is_empty();
            require!(is_told, "L3", "silent-refusal", "A batch's answer and its inputs disagree.");
            Ok(())
        }));
        match result {
            Ok(()) => self.returned(|_| Ok(())),
            Err(reason) => drop(self.refused(&call, refused, reason)),
        }
        Some(())
    }

    pub(super) fn take_batch(&self, most: usize) -> Option<()> {
        let (jobs, mut taken) = (self.jobs()?, Vec::with_capacity(2 * most));
        let (call, ()) =
            self.call(|model| model.begin_bulk_call(true), || jobs.take_batch(most, &mut taken));
        let count = taken.len();
        H::note(note!(Action, "has taken a batch").with(Shown::Count(count, "jobs")));
        for Completion { id, owner, outcome } in taken {
            let (got, _value) = unpack(outcome);
            let announcement = Announcement {
                call,
                at: H::now(),
                id: Id::Job(id),
                tag: Some(owner),
                got: Some(got),
            };
            self.check(|model| model.hear(announcement));
        }
        self.returned(|model| {
            require!(count <= most, "S2", "over-quota", "A batch of at most {most} held {count}.");
            if count < most {
                model.found_no_more(&call, true)?;
            }
            model.end_bulk_call(true);
            Ok(Some(()))
        })
    }

    pub(super) fn expire(&self, jobs: &Jobs<H>) -> Option<()> {
        let before = H::now();
        let (call, count) = self.call(|_| (), || jobs.expire());
        H::note(note!(Action, "has expired what is overdue").with(Shown::Count(count, "jobs")));
        self.returned(|model| model.expired(&call, [before, H::now()], count).map(Some))
    }

    /// Acts as a worker for one job.
    pub(super) fn claim(&self, how: Claiming) -> Option<()> {
        let (jobs, thread) = (self.jobs()?, H::current());
        let (_, claimed) = self.call(|model| model.claiming(), || jobs.claim());
        self.returned(|_| Ok(()));
        let Some(claimed) = claimed else {
            H::note(note!(Action, "finds nothing to claim"));
            self.model(|model| model.claimed());
            return Some(());
        };
        H::note(note!(Action, "has claimed a job"));
        if how == Claiming::DropJob {
            let let_go = AssertUnwindSafe(|| drop(claimed));
            let (_, dropped) =
                self.call(|model| model.dropping_claim(thread), || catch_unwind(let_go));
            dropped.unwrap_or_else(absorb);
        } else {
            let (input, guard) = claimed.begin();
            let result = if how == Claiming::Complete {
                let operate = AssertUnwindSafe(|| self.operate(input, Some(&guard.context())));
                catch_unwind(operate).map_err(absorb).ok()
            } else {
                let (job, input) = (input.job(), input.returned());
                H::note(note!(Action, "drops the guard of {}", self.name(job)));
                self.check(|model| model.begin(thread, H::now(), job));
                drop(input);
                self.model(|model| model.end(thread, H::now(), job, Ending::Lost));
                None
            };
            self.call(|model| model.claimed(), || result.map(|result| guard.complete(result)));
        }
        self.ended(|model| model.completed_by_hand(thread))
    }
}

/// Destroys the payload of a panic that a client has caught.
fn absorb(payload: Box<dyn Any + Send>) {
    drop(payload.downcast::<Value>().map(|value| value.returned()));
}

/// A refusal gives back the very inputs, in order (L3).
fn are_the_very_inputs(inputs: &[Value], jobs: &[Job]) -> Checked {
    let are_same = inputs.iter().map(Value::job).eq(jobs.iter().copied());
    require!(are_same, "L3", "wrong-input", "A refusal did not give back the very inputs.");
    Ok(())
}
