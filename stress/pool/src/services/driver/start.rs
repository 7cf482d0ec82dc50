//! Starts a service, and checks that it came whole or left nothing behind (A1).

use super::fixture::{Adapter, Fixture};
use super::handle::ServiceHandle;
use crate::catalogue::{LabSite, Probe};
use crate::check::{Checked, require};
use crate::harness::{Resources, check_unlocked, counted, failed_without_fault, judge};
use crate::hosts::LabHost;
use crate::note::note;
use crate::script::Service;
use joggle_baselines::alloc::{self, Mode};
use joggle_pool::{StartError, WakeReader};
use std::panic::resume_unwind;
use std::sync::Arc;

/// A start that fails is tried once more, to show that the failure did no lasting harm.
const TRIES: usize = 2;

type Started<H> = (Adapter<H>, ServiceHandle<H>, WakeReader<H>);

impl<H: LabHost> Fixture<H> {
    pub(super) fn start(self: &Arc<Self>) {
        for _ in 0..TRIES {
            let before = Resources::now::<H>();
            let started = counted(|| self.launch());
            let after = Resources::now::<H>();
            match started {
                Ok((adapter, handle, reader)) => {
                    judge::<H, _>(self.check_whole(before, after));
                    return self.state(|state| {
                        (state.adapter, state.handle) = (Some(adapter), Some(handle));
                        state.shared_reader.reader = Some(reader);
                    });
                }
                Err(error) => {
                    H::note(note!(Action, "is told that the service could not start"));
                    judge::<H, _>(check_rolled_back(before, after, &error));
                    self.reach(Probe::StartRolledBack);
                }
            }
        }
    }

    fn launch(self: &Arc<Self>) -> Result<Started<H>, StartError> {
        let (builder, fixture) = (self.shape.builder::<H>(), Arc::clone(self));
        let fixture = Captured(fixture);
        if self.service == Service::Pool {
            let (pool, reader) = builder.start_fallible(move |input, context| {
                fixture.get().operate(input, Some(context))
            })?;
            let handle = ServiceHandle::Jobs(pool.lifecycle().clone());
            return Ok((Adapter::Pool(pool), handle, reader));
        }
        let (retirement, reader) = builder.start_retirement(move |resource| {
            fixture
                .get()
                .operate(resource, None)
                .expect("only a job's output can fail to be allocated")
        })?;
        let handle = ServiceHandle::Cleanups(retirement.handle());
        Ok((Adapter::Retirement(retirement), handle, reader))
    }

    fn check_whole(&self, before: Resources, after: Resources) -> Checked {
        let (workers, wanted) = (H::other_workers(self.service.role()), self.shape.workers);
        require!(
            after.host.refusals == before.host.refusals,
            "A1",
            "failure-ignored",
            "The service started, though something that it asked for was refused."
        );
        require!(workers == wanted, "A1", "wrong-crew", "It has {workers} of {wanted} workers.");
        Ok(())
    }
}

fn check_rolled_back(before: Resources, after: Resources, error: &StartError) -> Checked {
    if after.host.refusals <= before.host.refusals {
        return Err(failed_without_fault(error));
    }
    after.check_same_as(before, "A1", "after a start that failed")
}

/// The state that an operation captures. The last worker destroys it, and must contain a panic in that.
struct Captured<H: LabHost>(Arc<Fixture<H>>);

impl<H: LabHost> Captured<H> {
    /// A method, so that a closure captures the whole value and not only its field.
    fn get(&self) -> &Fixture<H> {
        &self.0
    }
}

impl<H: LabHost> Drop for Captured<H> {
    fn drop(&mut self) {
        let _masked = alloc::enter(Mode::Masked);
        judge::<H, _>(check_unlocked::<H>("The operation's destructor"));
        if H::role().is_some() && H::fires(LabSite::OperationDropPanic) {
            resume_unwind(Box::new(()));
        }
    }
}
