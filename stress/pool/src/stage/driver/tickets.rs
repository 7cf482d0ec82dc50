//! What an actor does with a job: submit it, and take or cancel it by its ticket.

use super::event_loop::EventLoop;
use super::job::{metered, pattern};
use crate::harness::{JobObserver, Value, counted, without_allocating};
use crate::hosts::LabHost;
use crate::ledger::Job;
use crate::note::{Shown, note};
use crate::script::Target;
use crate::stage::oracle::{Answer, OwnerIndex, WaiterKind};
use crate::stage::workload::{ActorIndex, Reaction, Task};
use joggle_pool::{Cancelled, ResourceError};
use std::task::Poll;
use std::time::Instant;

impl<H: LabHost> EventLoop<H> {
    /// The input and deadline of a new job, unless the input cannot be had.
    pub(super) fn prepare(
        &self,
        owner_index: OwnerIndex,
        kind: WaiterKind,
        task: Task,
    ) -> Option<(Value, Option<Instant>)> {
        let (handle, job) =
            (self.handle(owner_index)?, self.fixture.model(|model| model.next_job()));
        let mut bytes = pattern(job, task.bytes.input);
        if !task.unmetered {
            let sizes = [task.bytes.input, self.fixture.build.budget.input];
            let copy = || handle.copy_input(&bytes);
            let copy = metered::<H, _>(sizes, ResourceError::InputOverBudget, copy);
            let is_refusal = copy == Err(ResourceError::OutOfMemory);
            self.fixture.model(|model| model.refusals += usize::from(is_refusal));
            bytes = copy.ok()?;
        }
        let deadline = task.work.deadline.map(|time| time.deadline::<H>(H::now()));
        self.fixture.model(|model| model.add(owner_index, kind, task, deadline));
        Some((self.fixture.input(job).with_bytes(bytes), deadline))
    }

    pub(super) fn submit(
        &mut self,
        actor: ActorIndex,
        task: Task,
        reaction: Option<Reaction>,
    ) -> Option<()> {
        let owner_index = self.owner_at(actor)?;
        let (input, deadline) = self.prepare(owner_index, WaiterKind::Mailbox, task)?;
        let (job, handle) = (input.job(), self.handle(owner_index)?);
        H::note(
            note!(Action, "submits {}", self.fixture.name(job))
                .with(Shown::due(deadline, H::now())),
        );
        let submit = || handle.submit(input, deadline);
        let submitted = match self.fixture.model(|model| model.may_allocate(job)) {
            true => counted(submit),
            false => without_allocating::<H, _>(submit),
        };
        self.answered(
            job,
            submitted.map_or_else(|error| self.fixture.unpack(job, Err(error)), Answer::Ticket),
        );
        self.actors.reactions.extend(reaction.map(|reaction| (job, reaction)));
        Some(())
    }

    /// With no `actor`, the job's own owner asks.
    pub(super) fn ask_about(
        &mut self,
        actor: Option<ActorIndex>,
        target: Target,
        cancel: bool,
    ) -> Option<()> {
        let (job, owner) = self.fixture.model(|model| model.resolve(target, None))?;
        let asker = actor.map_or(Some(owner), |place| self.owner_at(place))?;
        self.ask(asker, job, cancel)
    }

    /// Asks about one of the asker's own jobs.
    pub(super) fn ask_as(&self, asker: OwnerIndex, target: Target, cancel: bool) -> Option<()> {
        let (job, _) = self.fixture.model(|model| model.resolve(target, Some(asker)))?;
        self.ask(asker, job, cancel)
    }

    pub(super) fn ask(&self, asker: OwnerIndex, job: Job, cancel: bool) -> Option<()> {
        let (handle, ticket) =
            (self.handle(asker)?, self.fixture.model(|model| model.ticket(job))?);
        let (name, refusal) =
            self.fixture.model(|it| (it.name(job), it.asking(asker, job, cancel)));
        let got = if cancel {
            H::note(note!(Action, "cancels {}", name));
            match without_allocating::<H, _>(|| handle.cancel(ticket)) {
                Ok(Cancelled::Queued(input)) => Answer::Withdrawn(input.returned().job()),
                Ok(Cancelled::Running) => Answer::Detached,
                Ok(Cancelled::Completed(outcome)) => {
                    self.fixture.unpack(job, outcome.map_err(Into::into))
                }
                Err(reason) => Answer::Failed(reason, None),
            }
        } else {
            H::note(note!(Action, "asks for the outcome of {}", name));
            match without_allocating::<H, _>(|| handle.take(ticket)) {
                Poll::Ready(answer) => self.fixture.unpack(job, answer),
                Poll::Pending => Answer::Pending,
            }
        };
        match refusal {
            Some(due) => self.fixture.check(|model| model.refused(asker, job, due, got)),
            None => self.answered(job, got),
        }
        Some(())
    }
}
