//! Why a call on the stage has no output.

use crate::lifecycle::{CapacityEpoch, IdError, JobError, Refusal, Refused, ResourceError};
use std::fmt;

/// Why a call, a reservation or a close gave no result. An operation's own errors are part of its
/// output, and never appear here.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    /// Every slot is taken. A future waits instead, unless it was told not to.
    #[error("every slot is taken")]
    Saturated(CapacityEpoch),
    /// The service has closed or shut down.
    #[error("the service is closed")]
    Closed,
    /// The service has used all its identities.
    #[error("the service has run out of identities")]
    Exhausted,
    /// The owner was retired, by itself or along with the whole stage.
    #[error("the job's owner was retired")]
    Retired,
    /// The deadline passed before the job began.
    #[error("the job's deadline passed before it ran")]
    Expired,
    /// The operation or the cleanup panicked.
    #[error("the job's worker panicked or let go of it")]
    WorkerLost,
    /// The job went over its budget or could not have its memory.
    #[error(transparent)]
    Resource(#[from] ResourceError),
    /// The job was already taken or cancelled.
    #[error("the job was already taken or cancelled")]
    Gone,
    /// The ticket or the resource belongs to another owner or another service.
    #[error("the job belongs to another owner or service")]
    Foreign,
}

impl From<Refusal> for Reason {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Saturated(epoch) => Self::Saturated(epoch),
            Refusal::Closed => Self::Closed,
            Refusal::Exhausted => Self::Exhausted,
        }
    }
}

impl From<IdError> for Reason {
    fn from(error: IdError) -> Self {
        match error {
            IdError::Closed => Self::Closed,
            IdError::Foreign => Self::Foreign,
            IdError::Abandoned | IdError::Gone => Self::Gone,
        }
    }
}

/// A job that gave no output.
#[derive(PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct CallError<I> {
    /// Why.
    pub reason: Reason,
    /// The very input, unrun, if the job was never admitted or expired in the queue.
    pub input: Option<I>,
}

impl<I> From<Reason> for CallError<I> {
    fn from(reason: Reason) -> Self {
        Self { reason, input: None }
    }
}

impl<I> From<Refused<I>> for CallError<I> {
    fn from(Refused { input, reason }: Refused<I>) -> Self {
        Self { reason: reason.into(), input: Some(input) }
    }
}

impl<I> From<JobError<I>> for CallError<I> {
    fn from(error: JobError<I>) -> Self {
        match error {
            JobError::WorkerLost => Reason::WorkerLost.into(),
            JobError::Resource(error) => Reason::Resource(error).into(),
            JobError::Expired(input) => Self { reason: Reason::Expired, input: Some(input) },
        }
    }
}

impl<I> fmt::Debug for CallError<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallError").field("reason", &self.reason).finish_non_exhaustive()
    }
}
