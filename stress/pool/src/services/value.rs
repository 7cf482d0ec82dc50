//! The inputs, outputs, resources and panic payloads of a run. Each reports its own end.

use super::side::Side;
use crate::harness::{check_unlocked, judge};
use crate::hosts::LabHost;
use crate::note::note;
use crate::oracle::{Ending, Job, Part};
use crate::sites::LabSite;
use crate::workload::{Moment, Work};
use joggle_baselines::alloc::{self, Mode};
use std::panic::resume_unwind;
use std::sync::Arc;

/// What an operation or a cleanup returns. The error is its own, typed one.
pub(super) type Output = Result<Value, Value>;

/// How many payloads in a row may panic in their destructors.
const PAYLOAD_CHAIN: u8 = 3;

/// Whose it is to destroy a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Keeper {
    Pool,
    Operation,
    /// Its destructor only reports.
    Lab,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Label {
    pub(super) job: Job,
    pub(super) work: Work,
    part: Part,
    keeper: Keeper,
}

/// A [`Side`] with its host erased, since a side holds a pool of these values.
trait Home: Send + Sync {
    fn destroy(&self, label: Label);
}

pub(super) struct Value {
    pub(super) label: Label,
    home: Arc<dyn Home>,
}

impl Value {
    pub(super) fn job(&self) -> Job {
        self.label.job
    }

    pub(super) fn kept_by(mut self, keeper: Keeper) -> Self {
        self.label.keeper = keeper;
        self
    }

    /// The pool has given it back.
    pub(super) fn back(self) -> Self {
        self.kept_by(Keeper::Lab)
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        let _masked = alloc::enter(Mode::Masked);
        self.home.destroy(self.label);
    }
}

impl<H: LabHost> Side<H> {
    /// A value to hand to the pool. The caller tells the model that it was made.
    pub(super) fn value(&self, job: Job, part: Part, work: Work) -> Value {
        let home = self.this.upgrade().expect("a side in use is alive");
        Value { label: Label { job, work, part, keeper: Keeper::Pool }, home }
    }

    /// Unwinds with no hook, which keeps it quiet and cheap.
    pub(super) fn panic(&self, job: Job, depth: u8) -> ! {
        self.model(|model| model.made(job, Part::Payload(depth)));
        resume_unwind(Box::new(self.value(job, Part::Payload(depth), Work::default())))
    }
}

impl<H: LabHost> Home for Side<H> {
    fn destroy(&self, Label { job, work, part, keeper }: Label) {
        if keeper == Keeper::Lab {
            return self
                .check(|model| model.dying(job, part, false).map(|()| model.destroyed(job, part)));
        }
        let (name, thread) = (self.name(job), H::current());
        let (step, moment, site, depth) = match part {
            Part::Input => (
                note!(Action, "destroys the input of {}", name),
                Some(Moment::DropInput),
                self.service.pick(LabSite::InputPanic, LabSite::ResourcePanic),
                0,
            ),
            Part::Output => (
                note!(Action, "destroys the output of {}", name),
                Some(Moment::DropOutput),
                LabSite::OutputPanic,
                0,
            ),
            Part::Payload(depth) => {
                let step = note!(Action, "destroys the payload of a panic in {}", name);
                (step, None, LabSite::PayloadPanic, depth + 1)
            }
        };
        if keeper == Keeper::Pool {
            H::note(step);
        }
        judge::<H, _>(check_unlocked::<H>("A destructor"));
        let callback = work.callback.filter(|callback| Some(callback.0) == moment);
        let is_claimed = self.check(|model| {
            model.dying(job, part, callback.is_some())?;
            Ok(keeper == Keeper::Pool && model.discarding(thread, H::now(), job, part)?)
        });
        H::point();
        if let Some((_, callback)) = callback {
            self.call_back(callback);
        }
        self.model(|model| {
            model.destroyed(job, part);
            if is_claimed {
                model.end(thread, H::now(), job, Ending::Lost);
            }
        });
        if depth < PAYLOAD_CHAIN && H::fires(site) {
            self.panic(job, depth);
        }
    }
}
