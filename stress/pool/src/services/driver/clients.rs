//! Passes each operation of a client to the service that it is for.

use super::fixture::Fixture;
use crate::harness::BlockedCalls;
use crate::hosts::LabHost;
use crate::note::note;
use crate::script::Service;
use crate::services::workload::{Op, Services};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

/// What the threads of one run share.
pub(super) struct Clients<H: LabHost> {
    pub(super) script: Services,
    /// By [`Service`].
    fixtures: [Option<Arc<Fixture<H>>>; 2],
    blocked: Arc<BlockedCalls>,
    pub(super) clients_left: AtomicUsize,
}

impl<H: LabHost> Clients<H> {
    pub(super) fn new(script: Services, blocked: &Arc<BlockedCalls>) -> Self {
        Self {
            fixtures: Service::BOTH.map(|service| Fixture::new(service, &script, blocked)),
            clients_left: AtomicUsize::new(script.clients.len()),
            script,
            blocked: Arc::clone(blocked),
        }
    }

    pub(super) fn fixtures(&self) -> impl Iterator<Item = &Arc<Fixture<H>>> {
        self.fixtures.iter().flatten()
    }

    /// Gives `None` if the operation had nothing to act on.
    pub(super) fn perform(&self, op: Op) -> Option<()> {
        let fixture = |service: Service| self.fixtures[service as usize].as_deref();
        let (pool, retirement) = (fixture(Service::Pool), fixture(Service::Retirement));
        match op {
            Op::Submit { work, retry } => pool?.submit(work, retry),
            Op::SubmitBatch { count, work } => pool?.submit_batch(count, work),
            Op::TakeBatch { most } => pool?.take_batch(most.into()),
            Op::Expire => pool?.expire(&pool?.jobs()?),
            Op::Claim(how) => pool?.claim(how),
            Op::Close => pool?.close(),
            Op::CancelAll { take } => pool?.cancel_all(take.into()),
            Op::Shutdown { drain, deadline, token } => pool?.shut_down(drain, deadline, token),
            Op::Interrupt => pool?.interrupt(),
            Op::Reserve { work, retry } => retirement?.reserve(work, retry),
            Op::DropOwner(back) => retirement?.drop_owner(back),
            Op::CloseOwner(back) => retirement?.close_owner(back),
            Op::ShutdownRetirement => retirement?.shut_down(false, None, false),
            Op::Take(service, target) => {
                fixture(service)?.ask(|model| model.resolve(target), false)
            }
            Op::Cancel(service, target) => {
                fixture(service)?.ask(|model| model.resolve(target), true)
            }
            Op::Await(service, target) => fixture(service)?.await_outcome(target),
            Op::Notice(service) => fixture(service)?.notice(),
            Op::Look(service) => fixture(service)?.look(),
            Op::Foreign(service) => fixture(service)?.use_foreign_ids(),
            Op::Poll(service, time) => fixture(service)?.poll(time.into()),
            Op::Drop(service) => fixture(service)?.drop_adapter(),
            Op::DropHandle(service) => fixture(service)?.drop_handle(),
            Op::DropReader(service) => fixture(service)?.drop_reader(),
            Op::Sleep(time) => {
                H::note(note!(Wait, "sleeps"));
                H::sleep(time.into());
                Some(())
            }
            Op::Release => self.blocked.release::<H>().then_some(()),
        }
    }
}
