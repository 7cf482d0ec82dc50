//! What an actor does with a job: submit it, and take or cancel it by its ticket.

use super::event_loop::EventLoop;
use super::oracle::{Got, Job, Part, Route, Tenant};
use super::value::{Value, pattern, unpack};
use super::work::metered;
use crate::harness::{counted, without_allocating};
use crate::hosts::LabHost;
use crate::note::note;
use crate::workload::Target;
use crate::workload::stage::{Place, Reaction, Task};
use joggle_pool::{Cancelled, ResourceError};
use std::task::Poll;
use std::time::Instant;

impl<H: LabHost> EventLoop<H> {
    /// The input and deadline of a new job, unless the input cannot be had.
    pub(super) fn prepare(
        &self,
        tenant: Tenant,
        route: Route,
        task: Task,
    ) -> Option<(Value<H>, Option<Instant>)> {
        let (handle, job) = (self.handle(tenant)?, self.lane.model(|model| model.next_job()));
        let mut bytes = pattern(job, task.bytes.input);
        if !task.unmetered {
            let sizes = [task.bytes.input, self.lane.build.budget.input];
            let copy = || handle.copy_input(&bytes);
            let copy = metered::<H, _>(sizes, ResourceError::InputOverBudget, copy);
            let is_refusal = copy == Err(ResourceError::OutOfMemory);
            self.lane.model(|model| model.refusals += usize::from(is_refusal));
            bytes = copy.ok()?;
        }
        let deadline = task.work.deadline.map(|time| H::now() + time.into());
        self.lane.model(|model| model.add(tenant, route, task, deadline));
        Some((self.lane.value(job, Part::Input, bytes), deadline))
    }

    pub(super) fn submit(
        &mut self,
        actor: Place,
        task: Task,
        reaction: Option<Reaction>,
    ) -> Option<()> {
        let tenant = self.tenant_of(actor)?;
        let (input, deadline) = self.prepare(tenant, Route::Mailbox, task)?;
        let (job, handle) = (input.job, self.handle(tenant)?);
        H::note(note!(Action, "submits {}", self.lane.name(job)));
        let submit = || handle.submit(input, deadline);
        let submitted = match self.lane.model(|model| model.may_allocate(job)) {
            true => counted(submit),
            false => without_allocating::<H, _>(submit),
        };
        self.answered(job, submitted.map_or_else(|error| unpack(job, Err(error)), Got::Ticket));
        self.cast.reactions.extend(reaction.map(|reaction| (job, reaction)));
        Some(())
    }

    /// With no `actor`, the job's own owner asks.
    pub(super) fn ask_about(
        &mut self,
        actor: Option<Place>,
        target: Target,
        cancel: bool,
    ) -> Option<()> {
        let (job, owner) = self.lane.model(|model| model.resolve(target, None))?;
        let asker = actor.map_or(Some(owner), |place| self.tenant_of(place))?;
        self.ask(asker, job, cancel)
    }

    /// Asks about one of the asker's own jobs.
    pub(super) fn ask_as(&self, asker: Tenant, target: Target, cancel: bool) -> Option<()> {
        let (job, _) = self.lane.model(|model| model.resolve(target, Some(asker)))?;
        self.ask(asker, job, cancel)
    }

    pub(super) fn ask(&self, asker: Tenant, job: Job, cancel: bool) -> Option<()> {
        let (handle, ticket) = (self.handle(asker)?, self.lane.model(|model| model.ticket(job))?);
        let (name, refusal) = self.lane.model(|it| (it.name(job), it.asking(asker, job, cancel)));
        let got = if cancel {
            H::note(note!(Action, "cancels {}", name));
            match without_allocating::<H, _>(|| handle.cancel(ticket)) {
                Ok(Cancelled::Queued(input)) => Got::Withdrawn(input.back()),
                Ok(Cancelled::Running) => Got::Detached,
                Ok(Cancelled::Completed(outcome)) => unpack(job, outcome.map_err(Into::into)),
                Err(reason) => Got::Failed(reason, None),
            }
        } else {
            H::note(note!(Action, "asks for the outcome of {}", name));
            match without_allocating::<H, _>(|| handle.take(ticket)) {
                Poll::Ready(answer) => unpack(job, answer),
                Poll::Pending => Got::Pending,
            }
        };
        match refusal {
            Some(due) => self.lane.check(|model| model.refused(asker, job, due, got)),
            None => self.answered(job, got),
        }
        Some(())
    }
}
