//! The inputs, outputs and resources of a run. Each has bytes of its own, and reports its end.

use super::lane::Lane;
use super::oracle::{Ending, Got, Job, Part};
use crate::harness::{check_unlocked, judge};
use crate::hosts::LabHost;
use crate::note::note;
use crate::sites::LabSite;
use joggle_baselines::alloc::{self, Mode};
use joggle_pool::stage::{CallError, Footprint};
use std::panic::resume_unwind;
use std::sync::Arc;

/// What an operation or a cleanup returns. The error is its own, typed one.
pub(super) type Output<H> = Result<Value<H>, Value<H>>;

pub(super) struct Value<H: LabHost> {
    lane: Arc<Lane<H>>,
    pub(super) job: Job,
    part: Part,
    bytes: Vec<u8>,
    /// The lab has it, so its destructor only reports.
    is_back: bool,
}

/// The bytes of a job's input or output. They are never zero, which is what a buffer starts as.
pub(super) fn pattern(job: Job, length: u8) -> Vec<u8> {
    vec![(job.0 % 255) as u8 + 1; length.into()]
}

impl<H: LabHost> Lane<H> {
    pub(super) fn value(self: &Arc<Self>, job: Job, part: Part, bytes: Vec<u8>) -> Value<H> {
        self.model(|model| model.made(job, part));
        Value { lane: Arc::clone(self), job, part, bytes, is_back: false }
    }
}

impl<H: LabHost> Value<H> {
    /// Destroys a value that the lab has been given, and says whose it was.
    pub(super) fn back(mut self) -> Job {
        self.is_back = true;
        self.job
    }

    /// Destroys an output or a typed error that was given as that of `job`.
    pub(super) fn returned(self, job: Job, ending: Ending) -> Got {
        let length = self.lane.model(|model| model.task(job).bytes.output);
        let is_intact = ending == Ending::Error || self.bytes == pattern(job, length);
        Got::Returned { ending, is_own: self.back() == job && is_intact }
    }
}

/// Destroys what the waiter of `job` was given, and says what that was.
pub(super) fn unpack<H: LabHost>(job: Job, answer: Result<Output<H>, CallError<Value<H>>>) -> Got {
    match answer {
        Ok(Ok(output)) => output.returned(job, Ending::Output),
        Ok(Err(error)) => error.returned(job, Ending::Error),
        Err(CallError { reason, input }) => Got::Failed(reason, input.map(Value::back)),
    }
}

impl<H: LabHost> Footprint for Value<H> {
    fn heap_bytes(&self) -> usize {
        self.bytes.heap_bytes()
    }
}

impl<H: LabHost> AsRef<[u8]> for Value<H> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl<H: LabHost> Drop for Value<H> {
    fn drop(&mut self) {
        let _masked = alloc::enter(Mode::Masked);
        let (lane, job, part) = (&self.lane, self.job, self.part);
        lane.check(|model| model.destroyed(job, part));
        if self.is_back {
            return;
        }
        let name = lane.name(job);
        let (step, site) = match part {
            Part::Input => (note!(Action, "destroys the input of {}", name), LabSite::InputPanic),
            Part::Output => {
                (note!(Action, "destroys the output of {}", name), LabSite::OutputPanic)
            }
        };
        H::note(step);
        judge::<H, _>(check_unlocked::<H>("A destructor"));
        let is_contained = lane.check(|model| model.discarding(job, part));
        lane.call_back();
        H::point();
        if is_contained && H::fires(site) {
            resume_unwind(Box::new(()));
        }
    }
}
