//! Starts a loop's service together with its attachment.

use super::lane::{Adapter, Lane};
use super::value::{Output, Value};
use crate::harness::counted;
use crate::hosts::{LabHost, lock};
use crate::note::note;
use crate::workload::Service;
use joggle_pool::stage::{Attachment, Budget, CleanupHandle, StageHandle};
use joggle_pool::{Pool, Retirement, StartError};
use std::num::NonZeroUsize;
use std::sync::Arc;

/// The faults that are meant for jobs hit the start too, so it has several tries.
const TRIES: usize = 8;

pub(super) type Jobs<H> = StageHandle<Value<H>, Output<H>, H>;
pub(super) type Cleanups<H> = CleanupHandle<Value<H>, Output<H>, H>;

/// What the code on the loop is given.
pub(super) enum Port<H: LabHost> {
    Jobs(Jobs<H>),
    Cleanups(Cleanups<H>),
}

impl<H: LabHost> Adapter for Pool<Value<H>, Output<H>, H> {
    fn close(&self) {
        (**self).close();
    }
}

impl<H: LabHost> Adapter for Retirement<Value<H>, Output<H>, H> {}

impl<H: LabHost> Lane<H> {
    pub(super) fn start(self: &Arc<Self>) -> Option<(Attachment<H>, Port<H>)> {
        let (mut attachment, port) = (0..TRIES).find_map(|_| {
            let tell = |_: &StartError| {
                H::note(note!(Action, "is told that the service could not start"));
                self.model(|model| model.refusals += 1);
            };
            self.attach().inspect_err(tell).ok()
        })?;
        attachment.set_quota(NonZeroUsize::new(self.build.quota.into())?);
        Some((attachment, port))
    }

    fn attach(self: &Arc<Self>) -> Result<(Attachment<H>, Port<H>), StartError> {
        let (builder, lane) = (self.build.shape.builder::<H>(), Arc::clone(self));
        let (adapter, attachment, port): (Box<dyn Adapter>, _, _) = match self.build.service {
            Service::Pool => {
                let limits = self.build.budget;
                let [input, scratch, output] =
                    [limits.input, limits.scratch, limits.output].map(usize::from);
                let budget = Budget { input, scratch, output };
                let (pool, attachment, jobs) = counted(|| {
                    builder.attach_budgeted(budget, move |input, it| lane.operate(input, Some(it)))
                })?;
                (Box::new(pool), attachment, Port::Jobs(jobs))
            }
            Service::Retirement => {
                let clean = move |it| lane.operate(it, None).expect("a cleanup has no budget");
                let (retirement, attachment, cleanups) =
                    counted(|| builder.attach_retirement(clean))?;
                (Box::new(retirement), attachment, Port::Cleanups(cleanups))
            }
        };
        *lock(&self.adapter) = Some(adapter);
        Ok((attachment, port))
    }
}
