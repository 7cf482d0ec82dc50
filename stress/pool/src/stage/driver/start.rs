//! Starts a loop's service together with its attachment.

use super::fixture::{Adapter, Fixture};
use crate::harness::{Output, Value, counted};
use crate::hosts::{LabHost, lock};
use crate::note::note;
use crate::script::Service;
use joggle_pool::stage::{Attachment, Budget, CleanupHandle, StageHandle};
use joggle_pool::{Pool, Retirement, StartError};
use std::num::NonZeroUsize;
use std::sync::Arc;

/// The faults that are meant for jobs hit the start too, so it has several tries.
const TRIES: usize = 8;

pub(super) type Jobs<H> = StageHandle<Value, Output, H>;
pub(super) type Cleanups<H> = CleanupHandle<Value, Output, H>;

/// What the code on the loop is given.
pub(super) enum ServiceHandle<H: LabHost> {
    Jobs(Jobs<H>),
    Cleanups(Cleanups<H>),
}

impl<H: LabHost> Adapter for Pool<Value, Output, H> {
    fn close(&self) {
        (**self).close();
    }
}

impl<H: LabHost> Adapter for Retirement<Value, Output, H> {}

impl<H: LabHost> Fixture<H> {
    pub(super) fn start(self: &Arc<Self>) -> Option<(Attachment<H>, ServiceHandle<H>)> {
        let (mut attachment, service) = (0..TRIES).find_map(|_| {
            let tell = |_: &StartError| {
                H::note(note!(Action, "is told that the service could not start"));
                self.model(|model| model.refusals += 1);
            };
            self.attach().inspect_err(tell).ok()
        })?;
        attachment.set_quota(NonZeroUsize::new(self.build.quota.into())?);
        Some((attachment, service))
    }

    fn attach(self: &Arc<Self>) -> Result<(Attachment<H>, ServiceHandle<H>), StartError> {
        let (builder, fixture) = (self.build.shape.builder::<H>(), Arc::clone(self));
        let (adapter, attachment, service): (Box<dyn Adapter>, _, _) = match self.build.service {
            Service::Pool => {
                let limits = self.build.budget;
                let [input, scratch, output] =
                    [limits.input, limits.scratch, limits.output].map(usize::from);
                let budget = Budget { input, scratch, output };
                let (pool, attachment, jobs) = counted(|| {
                    builder
                        .attach_budgeted(budget, move |input, it| fixture.operate(input, Some(it)))
                })?;
                (Box::new(pool), attachment, ServiceHandle::Jobs(jobs))
            }
            Service::Retirement => {
                let clean = move |it| fixture.operate(it, None).expect("a cleanup has no budget");
                let (retirement, attachment, cleanups) =
                    counted(|| builder.attach_retirement(clean))?;
                (Box::new(retirement), attachment, ServiceHandle::Cleanups(cleanups))
            }
        };
        *lock(&self.adapter) = Some(adapter);
        Ok((attachment, service))
    }
}
