//! A claimed job. Dropping it ends the job, so its holder cannot forget to (L5, L6).

use super::idle::Caller;
use super::outcome::{JobError, Outcome, ResourceError};
use super::shared::{Shared, Tokens};
use super::table::{Claim, Table};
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
    pub(super) fn new(shared: &Arc<Shared<I, O, H>>, (claim, input): (Claim, I)) -> Self {
        let completion =
            RunningJobCompletion { shared: Arc::clone(shared), claim, unfinished: true };
        Self { input, completion }
    }

    /// Splits the job into its input and the guard that ends it.
    pub fn begin(self) -> (I, RunningJobCompletion<I, O, H>) {
        (self.input, self.completion)
    }
}

/// The guard that ends a running job. Dropping it ends the job with [`JobError::WorkerLost`].
pub struct RunningJobCompletion<I: Send, O: Send, H: Host = Os> {
    shared: Arc<Shared<I, O, H>>,
    claim: Claim,
    unfinished: bool,
}

impl<I: Send, O: Send, H: Host> RunningJobCompletion<I, O, H> {
    /// What the operation may know of its job.
    pub fn context(&self) -> JobContext<'_> {
        JobContext { tokens: &*self.shared, claim: self.claim }
    }

    /// Ends the job. If nobody waits for it, the output is destroyed here, and a panic in its
    /// destructor is contained.
    pub fn complete(mut self, result: Result<O, ResourceError>) {
        self.finish(result.map_err(JobError::Resource), |_| ());
    }

    /// Ends the job and claims the next under the same lock, which is how a busy worker proceeds.
    /// The guard then belongs to that job. If there is none, dropping the guard does nothing.
    pub(crate) fn finish_and_claim(&mut self, outcome: Outcome<I, O>) -> Option<I> {
        let (claim, input) = self.finish(outcome, |table| table.claim(H::now))?;
        (self.claim, self.unfinished) = (claim, true);
        Some(input)
    }

    /// Ends the job, and runs `then` in the last transition that this takes.
    fn finish<R>(
        &mut self,
        outcome: Outcome<I, O>,
        mut then: impl FnMut(&mut Table<I, O>) -> R,
    ) -> R {
        self.unfinished = false;
        let (shared, id) = (&*self.shared, self.claim.id);
        let finished = shared.transition_by(Caller::Worker, Site::Finish, |table| {
            match table.finish(id, outcome) {
                None => Ok(then(table)),
                Some(unwanted) => Err(unwanted),
            }
        });
        finished.unwrap_or_else(|unwanted| {
            // `max_jobs` bounds live outputs, so the slot stays taken until this is gone (L8).
            discard(unwanted);
            shared.transition_by(Caller::Worker, Site::Reclaim, |table| {
                shared.set_token(id, false);
                table.reclaim(id.slot);
                then(table)
            })
        })
    }
}

impl<I: Send, O: Send, H: Host> Drop for RunningJobCompletion<I, O, H> {
    fn drop(&mut self) {
        if self.unfinished && !self.shared.is_forked() {
            self.finish(Err(JobError::WorkerLost), |_| ());
        }
    }
}

/// An operation's view of its job: the cancellation token and the deadline.
pub struct JobContext<'a> {
    tokens: &'a dyn Tokens,
    claim: Claim,
}

impl JobContext<'_> {
    /// Whether the job was cancelled, its deadline has passed or the pool has shut down. Takes no
    /// lock. A long operation should ask now and then, and return early. Once it sees a
    /// cancellation, it also sees all that the cancelling thread wrote before.
    pub fn is_cancelled(&self) -> bool {
        self.tokens.is_cancelled(self.claim)
    }

    /// The job's deadline, to pass on to a blocking call as its timeout.
    pub fn deadline(&self) -> Option<Instant> {
        self.claim.deadline
    }
}

impl<I: Send, O: Send, H: Host> fmt::Debug for RunningJob<I, O, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RunningJob").field(&self.completion.claim.id).finish()
    }
}

impl<I: Send, O: Send, H: Host> fmt::Debug for RunningJobCompletion<I, O, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RunningJobCompletion").field(&self.claim.id).finish()
    }
}

impl fmt::Debug for JobContext<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JobContext").field(&self.claim.id).finish()
    }
}
