//! A handle to either service, so that the calls which both have are written once.

use super::value::{Output, Value};
use crate::hosts::LabHost;
use crate::oracle::{Answer, Got, Id};
use joggle_pool::{
    Cancelled, CapacityEpoch, IdError, JobError, Lifecycle, Outcome, OwnerTag, RetirementHandle,
};
use std::task::Poll;

pub(super) type Jobs<H> = Lifecycle<Value, Output, H>;
pub(super) type Cleanups<H> = RetirementHandle<Value, Output, H>;

#[derive(Debug)]
pub(super) enum Port<H: LabHost> {
    Jobs(Jobs<H>),
    Cleanups(Cleanups<H>),
}

/// An answer, and the value that came with it.
pub(super) type Reply = (Answer, Option<Value>);

/// What an outcome says, and the value in it.
pub(super) fn unpack(outcome: Outcome<Value, Output>) -> (Got, Option<Value>) {
    match outcome {
        Ok(Ok(output)) => (Got::Output(output.job()), Some(output.back())),
        Ok(Err(error)) => (Got::Error(error.job()), Some(error.back())),
        Err(JobError::Expired(input)) => (Got::Expired(input.job()), Some(input.back())),
        Err(JobError::Resource(_)) => (Got::OutOfMemory, None),
        Err(JobError::WorkerLost) => (Got::Lost, None),
    }
}

fn with_outcome(outcome: Outcome<Value, Output>) -> Reply {
    let (got, value) = unpack(outcome);
    (Answer::Got(got), value)
}

macro_rules! either {
    ($port:expr, $handle:ident => $call:expr) => {
        match $port {
            Port::Jobs($handle) => $call,
            Port::Cleanups($handle) => $call,
        }
    };
}

impl<H: LabHost> Port<H> {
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
                    (Answer::Got(Got::Unstarted(input.job())), Some(input.back()))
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

impl<H: LabHost> Clone for Port<H> {
    fn clone(&self) -> Self {
        match self {
            Self::Jobs(jobs) => Self::Jobs(jobs.clone()),
            Self::Cleanups(cleanups) => Self::Cleanups(cleanups.clone()),
        }
    }
}
