//! What code on the stage may do with a pool: submit, take and cancel (S1), for an owner (S4).

use super::budget::allocate_bytes;
use super::call::{Call, Jobs};
use super::error::{CallError, Reason};
use super::notice::{OwnerId, Ticket};
use super::registry::Released;
use super::router::Scope;
use super::waiter::Route;
use crate::failpoint::Site;
use crate::host::{Host, Os};
use crate::lifecycle::{Cancelled, CapacityEpoch, ResourceError, SubmitOptions};
use crate::not_clone::not_clone;
use std::fmt;
use std::future::poll_fn;
use std::ops::Deref;
use std::rc::Rc;
use std::task::Poll;
use std::time::Instant;

/// Submits, takes and cancels jobs on behalf of one owner. It cannot close or join the pool, cannot
/// leave the stage's thread, and never waits for a worker.
///
/// Tasks use [`call`](Self::call). Actors use [`submit`](Self::submit), and [`take`](Self::take)
/// when the notice reaches their mailbox. Clones act for the same owner.
pub struct StageHandle<I: Send, O: Send, H: Host = Os> {
    pub(super) scope: Scope<H>,
    pub(super) jobs: Rc<Jobs<I, O, H>>,
}

impl<I: Send, O: Send, H: Host> StageHandle<I, O, H> {
    /// A future that runs the operation on `input`. It submits the job when it is first polled,
    /// waits for a slot if the pool is full, and cancels the job if it is dropped.
    pub fn call(&self, input: I) -> Call<I, O, H> {
        Call::new(self.scope.clone(), Rc::clone(&self.jobs), input)
    }

    /// A new owner on the same stage, for one actor or connection. It does not depend on this
    /// handle's owner.
    pub fn new_owner(&self) -> JobOwner<I, O, H> {
        let mut handle = self.clone();
        handle.scope.owner = self.scope.router.with(|registry| registry.add_owner());
        JobOwner(handle)
    }

    /// Queues a job whose notice goes to the owner's mailbox, or gives the input back.
    pub fn submit(&self, input: I, deadline: Option<Instant>) -> Result<Ticket, CallError<I>> {
        let allowed = self.jobs.input_limit.check(&input).map_err(Reason::from);
        let waiter = match allowed.and_then(|()| self.scope.register(Route::Mailbox)) {
            Ok(waiter) => waiter,
            Err(reason) => return Err(CallError { reason, input: Some(input) }),
        };
        let router = &self.scope.router;
        let options = SubmitOptions { deadline, owner: waiter.to_tag() };
        let id = self.jobs.submit(input, options).inspect_err(|_| {
            router.unregister(waiter);
        })?;
        router.with(|registry| registry.admitted(waiter, id));
        Ok(Ticket { waiter, id })
    }

    /// Takes a job's outcome and frees its slot, or says that it has not ended yet.
    pub fn take(&self, ticket: Ticket) -> Poll<Result<O, CallError<I>>> {
        self.check(ticket)?;
        let outcome = self.jobs.take(ticket.id);
        if outcome.is_ready() {
            self.scope.router.unregister(ticket.waiter);
        }
        outcome
    }

    /// Ends the owner's interest in a job, and gives back whatever there is to give.
    pub fn cancel(&self, ticket: Ticket) -> Result<Cancelled<I, O>, Reason> {
        self.check(ticket)?;
        self.scope.router.unregister(ticket.waiter);
        Ok(self.jobs.handle.cancel(ticket.id)?)
    }

    /// Whether a slot has been freed since a submission was refused at `seen`. A turn follows each
    /// freed slot, so an actor with a refused input asks after every turn.
    pub fn epoch_moved(&self, seen: CapacityEpoch) -> Result<bool, Reason> {
        Ok(self.jobs.handle.epoch_moved(seen)?)
    }

    /// Copies borrowed bytes for use as an input, within the input budget and without aborting.
    pub fn copy_input(&self, bytes: &[u8]) -> Result<Vec<u8>, ResourceError> {
        self.jobs.input_limit.check_bytes(bytes.len())?;
        let mut copy = allocate_bytes::<H>(Site::AllocAdmission, bytes.len())?;
        copy.extend_from_slice(bytes);
        Ok(copy)
    }

    /// Whether the owner has been retired, by itself or along with the stage.
    pub fn is_retired(&self) -> bool {
        !self.scope.router.with(|registry| registry.is_live(self.scope.owner))
    }

    fn check(&self, ticket: Ticket) -> Result<(), Reason> {
        self.scope.router.with(|registry| match registry.waiters.get(ticket.waiter) {
            _ if !registry.is_live(self.scope.owner) => Err(Reason::Retired),
            None => Err(Reason::Gone),
            Some(waiter)
                if waiter.owner != self.scope.owner || waiter.wait.job() != Some(ticket.id) =>
            {
                Err(Reason::Foreign)
            }
            Some(_) => Ok(()),
        })
    }
}

impl<I: Send, O: Send, H: Host> Clone for StageHandle<I, O, H> {
    fn clone(&self) -> Self {
        Self { scope: self.scope.clone(), jobs: Rc::clone(&self.jobs) }
    }
}

impl<I: Send, O: Send, H: Host> fmt::Debug for StageHandle<I, O, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StageHandle").field("owner", &self.scope.owner).finish_non_exhaustive()
    }
}

/// Owns the jobs of one actor or connection. It can do all that its [`StageHandle`] can.
///
/// Dropping it retires it, whether the actor stopped, panicked or lost its peer: every job is
/// cancelled, and its futures and handles answer [`Reason::Retired`] from then on. A drain
/// waits for it, so hold it for as long as there is work to finish.
pub struct JobOwner<I: Send, O: Send, H: Host = Os>(StageHandle<I, O, H>);

impl<I: Send, O: Send, H: Host> JobOwner<I, O, H> {
    not_clone!();

    /// What this owner's notices are addressed to.
    pub fn id(&self) -> OwnerId {
        OwnerId(self.0.scope.owner)
    }

    /// A handle that acts for this owner, and does not keep it from retiring.
    pub fn handle(&self) -> StageHandle<I, O, H> {
        self.0.clone()
    }

    /// The oldest notice that was held back because the mailbox was full. Ask whenever the mailbox
    /// has space: until this gives `None`, the owner's new notices are held back too.
    pub fn next_delayed(&self) -> Option<Ticket> {
        self.0.scope.router.with(|registry| registry.next_delayed(self.0.scope.owner))
    }

    /// Waits for [`next_delayed`](Self::next_delayed) to have an answer. A
    /// [`Driver`](super::Driver) has no mailboxes, so under one every notice arrives here.
    pub async fn notice(&mut self) -> Result<Ticket, Reason> {
        let (router, owner) = (&self.0.scope.router, self.0.scope.owner);
        poll_fn(|context| match self.next_delayed() {
            Some(ticket) => Poll::Ready(Ok(ticket)),
            None if self.is_retired() => Poll::Ready(Err(Reason::Retired)),
            None => {
                router
                    .store_waker(context.waker(), |it| Some(&mut it.owners.get_mut(owner)?.waker));
                Poll::Pending
            }
        })
        .await
    }
}

impl<I: Send, O: Send, H: Host> Drop for JobOwner<I, O, H> {
    fn drop(&mut self) {
        self.0.scope.router.retire(self.0.scope.owner, &mut Released::default());
    }
}

impl<I: Send, O: Send, H: Host> Deref for JobOwner<I, O, H> {
    type Target = StageHandle<I, O, H>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<I: Send, O: Send, H: Host> fmt::Debug for JobOwner<I, O, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JobOwner").field(&self.id()).finish()
    }
}
