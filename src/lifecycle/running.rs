//! A claimed job. Letting go of it in any way is a transition, so no second call is owed (L5, L6).

use super::outcome::{JobError, Outcome, ResourceError};
use super::shared::{Locked, Shared, Tokens};
use super::solo::Pace;
use super::table::Ticket;
use crate::contain::discard;
use crate::failpoint::Site;
use crate::host::{Host, Os};
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

/// A claimed job that has not begun. It may move to another thread.
///
/// Dropping it destroys the input and ends the job with [`JobError::WorkerLost`].
pub struct RunningJob<I: Send, O: Send, H: Host = Os> {
    // Fields drop in order, so the input is gone before the slot can be freed.
    input: I,
    completion: RunningJobCompletion<I, O, H>,
}

impl<I: Send, O: Send, H: Host> RunningJob<I, O, H> {
    pub(super) fn new(shared: &Arc<Shared<I, O, H>>, (ticket, input): (Ticket, I)) -> Self {
        let completion = RunningJobCompletion { shared: Arc::clone(shared), ticket, owed: true };
        Self { input, completion }
    }

    /// Splits the job into its input and the guard that ends it.
    pub fn begin(self) -> (I, RunningJobCompletion<I, O, H>) {
        (self.input, self.completion)
    }
}

/// The duty to end a running job. Dropping it ends the job with [`JobError::WorkerLost`].
pub struct RunningJobCompletion<I: Send, O: Send, H: Host = Os> {
    shared: Arc<Shared<I, O, H>>,
    ticket: Ticket,
    owed: bool,
}

impl<I: Send, O: Send, H: Host> RunningJobCompletion<I, O, H> {
    /// What the operation may know of its job.
    pub fn context(&self) -> JobContext<'_> {
        JobContext { tokens: &*self.shared, ticket: self.ticket }
    }

    /// Ends the job. If nobody waits for it, the output is destroyed here, and a panic in its
    /// destructor is contained.
    pub fn complete(mut self, result: Result<O, ResourceError>) {
        self.finish(result.map_err(JobError::Resource), |_| ());
    }

    /// Ends the job and claims the next under the same lock, which is how a busy worker proceeds.
    /// The guard then stands for that job. With no next job it is spent.
    #[inline(always)]
    pub(crate) fn finish_and_claim(
        &mut self,
        outcome: Outcome<I, O>,
        pace: &mut Pace,
    ) -> Option<I> {
        let claim = self.finish(
            outcome,
            #[inline(always)]
            |locked| locked.claim(pace, H::now),
        );
        self.shared.hint(pace);
        let (ticket, input) = claim?;
        (self.ticket, self.owed) = (ticket, true);
        Some(input)
    }

    /// Ends the job, and runs `then` in the last transition that this takes.
    #[inline(always)]
    fn finish<R>(
        &mut self,
        outcome: Outcome<I, O>,
        mut then: impl FnMut(&mut Locked<I, O>) -> R,
    ) -> R {
        self.owed = false;
        let (shared, id) = (&*self.shared, self.ticket.id);
        let finished = shared.worker_transition(Site::Finish, |locked| {
            match locked.table.finish(id, outcome) {
                None => Ok(then(locked)),
                Some(unwanted) => Err(unwanted),
            }
        });
        finished.unwrap_or_else(|unwanted| {
            // The slot pays for the output, so it stays taken until the output is gone (L8).
            discard(unwanted);
            shared.worker_transition(Site::Reclaim, |locked| {
                shared.set_token(id, false);
                locked.table.reclaim(id.slot);
                then(locked)
            })
        })
    }
}

impl<I: Send, O: Send, H: Host> Drop for RunningJobCompletion<I, O, H> {
    fn drop(&mut self) {
        if self.owed {
            self.finish(Err(JobError::WorkerLost), |_| ());
        }
    }
}

/// An operation's view of its job: the cancellation token and the deadline.
pub struct JobContext<'a> {
    tokens: &'a dyn Tokens,
    ticket: Ticket,
}

impl JobContext<'_> {
    /// Whether the job was cancelled, its deadline has passed or the pool has shut down. Takes no
    /// lock. A long operation should ask now and then, and return early.
    pub fn is_cancelled(&self) -> bool {
        self.tokens.is_tripped(self.ticket)
    }

    /// The job's deadline, to pass on to a blocking call as its timeout.
    pub fn deadline(&self) -> Option<Instant> {
        self.ticket.deadline
    }
}

impl<I: Send, O: Send, H: Host> fmt::Debug for RunningJob<I, O, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RunningJob").field(&self.completion.ticket.id).finish()
    }
}

impl<I: Send, O: Send, H: Host> fmt::Debug for RunningJobCompletion<I, O, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RunningJobCompletion").field(&self.ticket.id).finish()
    }
}

impl fmt::Debug for JobContext<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JobContext").field(&self.ticket.id).finish()
    }
}
