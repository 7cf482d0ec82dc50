//! Starts a service, and checks that it came whole or left nothing behind (A1).

use super::port::Port;
use super::side::Side;
use super::stop::Adapter;
use crate::harness::{Holdings, counted, failed_for_nothing, judge};
use crate::hosts::LabHost;
use crate::note::note;
use crate::oracle::{Checked, require};
use crate::probes::Probe;
use crate::workload::{Service, Shape};
use joggle_pool::{Builder, StartError, WakeReader};
use std::sync::Arc;

/// A start that fails is tried once more, to show that the failure did no lasting harm.
const TRIES: usize = 2;

type Started<H> = (Adapter<H>, Port<H>, WakeReader<H>);

impl Shape {
    pub(crate) fn builder<H: LabHost>(&self) -> Builder<H> {
        Builder::on_host()
            .max_workers(self.workers)
            .max_jobs(self.max_jobs)
            .spin(self.spin())
            .identities(self.identities())
            .stack_size(256 << 10)
    }
}

impl<H: LabHost> Side<H> {
    pub(super) fn start(self: &Arc<Self>) {
        for _ in 0..TRIES {
            let before = Holdings::now::<H>();
            let started = counted(|| self.launch());
            let after = Holdings::now::<H>();
            match started {
                Ok((adapter, port, reader)) => {
                    judge::<H, _>(self.check_whole(before, after));
                    return self.state(|state| {
                        (state.adapter, state.port) = (Some(adapter), Some(port));
                        state.listeners.reader = Some(reader);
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
        let (builder, side) = (self.shape.builder::<H>(), Arc::clone(self));
        if self.service == Service::Pool {
            let (pool, reader) =
                builder.start_fallible(move |input, context| side.operate(input, Some(context)))?;
            let port = Port::Jobs((*pool).clone());
            return Ok((Adapter::Pool(pool), port, reader));
        }
        let (retirement, reader) = builder.start_retirement(move |resource| {
            side.operate(resource, None).expect("only a job's output can fail to be allocated")
        })?;
        let port = Port::Cleanups(retirement.handle());
        Ok((Adapter::Retirement(retirement), port, reader))
    }

    fn check_whole(&self, before: Holdings, after: Holdings) -> Checked {
        let (workers, wanted) = (H::other_workers(self.service.role()), self.shape.workers);
        require!(
            after.census.refusals == before.census.refusals,
            "A1",
            "failure-ignored",
            "The service started, though something that it asked for was refused."
        );
        require!(workers == wanted, "A1", "wrong-crew", "It has {workers} of {wanted} workers.");
        Ok(())
    }
}

fn check_rolled_back(before: Holdings, after: Holdings, error: &StartError) -> Checked {
    if after.census.refusals <= before.census.refusals {
        return Err(failed_for_nothing(error));
    }
    after.check_same_as(before, "A1", "after a start that failed")
}
