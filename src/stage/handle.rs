//! What code on the stage may do with a pool: submit, take and cancel (S1).

use super::budget::{InputLimit, allocate_bytes};
use super::call::Call;
use super::error::{CallError, Reason};
use super::notice::Ticket;
use super::owner::JobOwner;
use super::router::Scope;
use super::waiter::Route;
use crate::failpoint::Site;
use crate::host::{Host, Os};
use crate::lifecycle::{Cancelled, CapacityEpoch, Handle, JobId, ResourceError, SubmitOptions};
use std::fmt;
use std::rc::Rc;
use std::task::Poll;
use std::time::Instant;

/// The typed half of an attached pool.
pub(super) struct Jobs<I: Send, O: Send, H: Host> {
    pub(super) handle: Handle<I, O, H>,
    pub(super) input_limit: InputLimit<I>,
}

impl<I: Send, O: Send, H: Host> Jobs<I, O, H> {
    pub(super) fn take(&self, id: JobId) -> Poll<Result<O, CallError<I>>> {
        let outcome = self.handle.take_now(id).map_err(Reason::from)?;
        outcome.map_err(CallError::from)
    }
}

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
    /// waits for room if the pool is full, and cancels the job if it is dropped.
    pub fn call(&self, input: I) -> Call<I, O, H> {
        Call::new(self, input)
    }

    /// A new owner on the same stage, for one actor or connection. It does not depend on this
    /// handle's owner.
    pub fn new_owner(&self) -> JobOwner<I, O, H> {
        JobOwner::new(self)
    }

    /// Queues a job whose notice goes to the owner's mailbox, or gives the input back.
    pub fn submit(&self, input: I, deadline: Option<Instant>) -> Result<Ticket, CallError<I>> {
        let allowed = self.jobs.input_limit.check(&input).map_err(Reason::from);
        let waiter = match allowed.and_then(|()| self.scope.enlist(Route::Mailbox)) {
            Ok(waiter) => waiter,
            Err(reason) => return Err(CallError { reason, input: Some(input) }),
        };
        let router = &self.scope.router;
        let options = SubmitOptions { deadline, owner: waiter.to_tag() };
        let id = self.jobs.handle.submit_with(input, options).inspect_err(|_| {
            router.discharge(waiter);
        })?;
        router.with(|board| board.admitted(waiter, id));
        Ok(Ticket { waiter, id })
    }

    /// Takes a job's outcome and frees its slot, or says that it has not ended yet.
    pub fn take(&self, ticket: Ticket) -> Poll<Result<O, CallError<I>>> {
        self.check(ticket)?;
        let outcome = self.jobs.take(ticket.id);
        if outcome.is_ready() {
            self.scope.router.discharge(ticket.waiter);
        }
        outcome
    }

    /// Ends the owner's interest in a job, and gives back whatever there is to give.
    pub fn cancel(&self, ticket: Ticket) -> Result<Cancelled<I, O>, Reason> {
        self.check(ticket)?;
        self.scope.router.discharge(ticket.waiter);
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
        !self.scope.router.with(|board| board.is_live(self.scope.owner))
    }

    fn check(&self, ticket: Ticket) -> Result<(), Reason> {
        self.scope.router.with(|board| match board.waiters.get(ticket.waiter) {
            _ if !board.is_live(self.scope.owner) => Err(Reason::Retired),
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
