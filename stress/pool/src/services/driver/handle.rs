//! A handle to either service, so that the calls which both have are written once.

use crate::harness::{Output, Value};
use crate::hosts::LabHost;
use crate::services::oracle::{Answer, Id, Returned};
use joggle_pool::{
    Cancelled, CapacityEpoch, IdError, JobError, Lifecycle, Outcome, OwnerTag, RetirementHandle,
};
use std::task::Poll;

pub(super) type Jobs<H> = Lifecycle<Value, Output, H>;
pub(super) type Cleanups<H> = RetirementHandle<Value, Output, H>;

#[derive(Debug)]
pub(super) enum ServiceHandle<H: LabHost> {
    Jobs(Jobs<H>),
    Cleanups(Cleanups<H>),
}

/// An answer, and the value that came with it.
pub(super) type Reply = (Answer, Option<Value>);

/// What an outcome says, and the value in it.
pub(super) fn unpack(outcome: Outcome<Value, Output>) -> (Returned, Option<Value>) {
    match outcome {
        Ok(Ok(output)) => (Returned::Output(output.job()), Some(output.returned())),
        Ok(Err(error)) => (Returned::Error(error.job()), Some(error.returned())),
        Err(JobError::Expired(input)) => (Returned::Expired(input.job()), Some(input.returned())),
        Err(JobError::Resource(_)) => (Returned::OutOfMemory, None),
        Err(JobError::WorkerLost) => (Returned::Lost, None),
    }
}

fn with_outcome(outcome: Outcome<Value, Output>) -> Reply {
    let (got, value) = unpack(outcome);
    (Answer::Returned(got), value)
}

macro_rules! either {
    ($either:expr, $handle:ident => $call:expr) => {
        match $either {
            ServiceHandle::Jobs($handle) => $call,
            ServiceHandle::Cleanups($handle) => $call,
        }
    };
}

impl<H: LabHost> ServiceHandle<H> {
    pub(super) fn into_jobs(self) -> Option<Jobs<H>> {
        if let Self::Jobs(jobs) = self { Some(jobs) } else { None }
    }

    /// Takes an outcome, or else cancels or detaches.
    pub(super) fn ask(&self, id: Id, cancels: bool) -> Reply {
        let polled = |poll| match poll {
            Poll::Ready(outcome) => with_outcome(outcome),
            Poll::Pending => (Answer::Pending, None),
        };
        let reply = match (self, id, cancels) {
            (Self::Jobs(jobs), Id::Job(id), false) => jobs.take_now(id).map(polled),
            (Self::Jobs(jobs), Id::Job(id), true) => jobs.cancel(id).map(|found| match found {
                Cancelled::Queued(input) => {
                    (Answer::Returned(Returned::Unstarted(input.job())), Some(input.returned()))
                }
                Cancelled::Running => (Answer::Detached, None),
                Cancelled::Completed(outcome) => with_outcome(outcome),
            }),
            (Self::Cleanups(cleanups), Id::Close(id), false) => cleanups
                .take_now(id)
                .map(|poll| polled(poll.map(|result| result.or(Err(JobError::WorkerLost))))),
            (Self::Cleanups(cleanups), Id::Close(id), true) => {
                cleanups.detach(id).map(|()| (Answer::Detached, None))
            }
            _ => unreachable!("the two services' identities have different types"),
        };
        reply.unwrap_or_else(|error| (Answer::Refused(error), None))
    }

    pub(super) fn next_notice(&self) -> Option<(Id, OwnerTag)> {
        match self {
            Self::Jobs(jobs) => jobs.next_notice().map(|it| (Id::Job(it.id), it.owner)),
            Self::Cleanups(cleanups) => {
                cleanups.next_notice().map(|it| (Id::Close(it.id), it.owner))
            }
        }
    }

    pub(super) fn epoch(&self) -> CapacityEpoch {
        either!(self, handle => handle.epoch())
    }

    pub(super) fn epoch_moved(&self, seen: CapacityEpoch) -> Result<bool, IdError> {
        either!(self, handle => handle.epoch_moved(seen))
    }

    pub(super) fn has_shut_down(&self) -> bool {
        either!(self, handle => handle.has_shut_down())
    }
}

impl<H: LabHost> Clone for ServiceHandle<H> {
    fn clone(&self) -> Self {
        match self {
            Self::Jobs(jobs) => Self::Jobs(jobs.clone()),
            Self::Cleanups(cleanups) => Self::Cleanups(cleanups.clone()),
        }
    }
}
