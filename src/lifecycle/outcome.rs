//! What the lifecycle answers with.

use super::identity::{CapacityEpoch, JobId, OwnerTag};
use std::fmt;

/// How a job ended. An operation's own errors are part of `O` and arrive intact (L10).
pub type Outcome<I, O> = Result<O, JobError<I>>;

/// Why a job has no output.
#[derive(PartialEq, Eq, thiserror::Error)]
pub enum JobError<I> {
    /// The operation panicked, or the job was dropped after it was claimed (L6).
    #[error("the job's worker panicked or let go of it")]
    WorkerLost,
    /// The deadline passed in the queue. This is the input, unrun (L9).
    #[error("the job's deadline passed before it ran")]
    Expired(I),
    /// The job could not have the memory that it needed (L14).
    #[error(transparent)]
    Resource(ResourceError),
}

impl<I> fmt::Debug for JobError<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WorkerLost => f.write_str("WorkerLost"),
            Self::Expired(_) => f.write_str("Expired(..)"),
            Self::Resource(error) => f.debug_tuple("Resource").field(error).finish(),
        }
    }
}

/// A job's failure to get memory. Reporting it needs no memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum ResourceError {
    /// An allocation failed.
    #[error("memory for the job could not be allocated")]
    OutOfMemory,
    /// The input holds more bytes than the pool's budget allows.
    #[error("the job's input is over its budget")]
    InputOverBudget,
    /// The operation asked for more scratch bytes than the pool's budget allows.
    #[error("the job's scratch is over its budget")]
    ScratchOverBudget,
    /// The output holds more bytes than the pool's budget allows.
    #[error("the job's output is over its budget")]
    OutputOverBudget,
    /// The output is longer than the buffer that the caller gave for it.
    #[error("the job's output does not fit the caller's buffer")]
    BufferTooSmall,
}

impl From<std::collections::TryReserveError> for ResourceError {
    fn from(_: std::collections::TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

/// Why a service admits nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// Every slot is taken. Try again when the epoch has moved on from this one.
    #[error("every slot is taken")]
    Saturated(CapacityEpoch),
    /// Admission has closed for good.
    #[error("the service is closed")]
    Closed,
    /// The service has used all its identities.
    #[error("the service has run out of identities")]
    Exhausted,
}

/// A submission that was not admitted, with its input (L3).
#[derive(thiserror::Error)]
#[error("the job was refused: {reason}")]
pub struct Refused<I> {
    /// The very input that was submitted.
    pub input: I,
    /// Why it was refused.
    pub reason: Refusal,
}

impl<I> fmt::Debug for Refused<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Refused").field("reason", &self.reason).finish_non_exhaustive()
    }
}

/// Why an identity or epoch has no answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, thiserror::Error)]
pub enum IdError {
    /// Another service issued it.
    #[error("the identity belongs to another service")]
    Foreign,
    /// Its waiter was detached, and the call has yet to end.
    #[error("the job was abandoned")]
    Abandoned,
    /// It was taken or cancelled, and its slot has been freed.
    #[error("the job was already taken or cancelled")]
    Gone,
    /// The service has shut down.
    #[error("the service has shut down")]
    Closed,
}

/// What a cancellation found (L8).
#[derive(Debug, PartialEq, Eq)]
pub enum Cancelled<I, O> {
    /// The job had not started. This is its input.
    Queued(I),
    /// The call is under way. Its token is set and its output will be destroyed.
    Running,
    /// The job had ended. This is its outcome.
    Completed(Outcome<I, O>),
}

/// Says that a job has completed. The outcome stays in its slot until it is taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Notice<Id = JobId> {
    /// The job.
    pub id: Id,
    /// The tag that it was submitted with.
    pub owner: OwnerTag,
}

/// A job that has been taken, with its outcome.
#[derive(Debug, PartialEq, Eq)]
pub struct Completion<I, O> {
    /// The job.
    pub id: JobId,
    /// The tag that it was submitted with.
    pub owner: OwnerTag,
    /// How it ended.
    pub outcome: Outcome<I, O>,
}

/// A value that shutdown gives back (L12).
#[derive(Debug, PartialEq, Eq)]
pub enum Leftover<I, O> {
    /// The input of a job that never started.
    Unstarted(JobId, I),
    /// The outcome of a job that nobody took.
    Unread(JobId, Outcome<I, O>),
}

/// A cleanup, or the destructor of its resource, panicked (R2).
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the cleanup panicked")]
pub struct CleanupPanicked;
