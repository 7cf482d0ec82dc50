//! Starts the client threads, passes each operation to its service, and tells the auditor how to audit
//! the services and how to unblock a client.

use super::fixture::Fixture;
use crate::catalogue::Extent;
use crate::harness::{Audited, BlockedCalls, audit_to_end};
use crate::hosts::LabHost;
use crate::note::{Item, Shown, note};
use crate::script::{Service, unroll};
use crate::services::workload::{Op, Reading, Services};
use joggle_engine::Violation;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;

pub(crate) fn run<H: LabHost>(script: Services) {
    let leak_clause = if script.retirement.is_some() { "R5" } else { "A7" };
    audit_to_end::<H, _>(leak_clause, |blocked| {
        let clients = Arc::new(Clients::<H>::new(script, blocked));
        start_client(&clients, 0);
        Auditor { clients, interventions: 0 }
    });
}

struct Auditor<H: LabHost> {
    clients: Arc<Clients<H>>,
    interventions: usize,
}

impl<H: LabHost> Audited for Auditor<H> {
    fn audit(&self, timer: Option<Instant>) {
        for fixture in self.clients.fixtures() {
            let is_readable = fixture.state(|state| state.shared_reader.is_readable());
            fixture.model(|model| model.allow_for_stale_reads(H::stale_reads().all));
            fixture.check(|model| model.audit(H::now(), timer, is_readable));
        }
    }

    fn intervene(&mut self) -> bool {
        let Some(intervention) = next_intervention(&self.clients) else { return false };
        let clients = Arc::clone(&self.clients);
        self.interventions += 1;
        // It gets a thread of its own, because it may block and the auditor must not.
        let name = Item { noun: "extra client", number: self.interventions };
        H::start(name, move || intervention.run(&clients));
        true
    }

    fn finish(&self, _: usize) {
        for fixture in self.clients.fixtures() {
            drop(fixture.state(|state| state.token.take()));
            fixture.check(|model| model.check_nothing_remains());
            let (jobs, at_once) = fixture.model(|model| model.job_counts());
            H::measure(Extent::Jobs, jobs.into());
            H::measure(Extent::JobsAtOnce, at_once.into());
            fixture.model(|model| model.reached).iter().for_each(H::probe);
        }
    }
}

/// The first client starts the services, and then the other clients.
fn start_client<H: LabHost>(clients: &Arc<Clients<H>>, index: usize) {
    let clients = Arc::clone(clients);
    H::start(Item { noun: "client", number: index + 1 }, move || {
        if index == 0 {
            clients.fixtures().for_each(Fixture::start);
            (1..clients.script.clients.len()).for_each(|other| start_client(&clients, other));
        }
        for op in unroll(&clients.script.clients[index]) {
            clients.perform(op);
        }
        clients.clients_left.fetch_sub(1, Release);
    });
}

#[derive(Debug, Clone, Copy)]
enum Intervention {
    /// Frees a slot for a client that waits for one, since no other client is left to do so.
    MakeRoom(Service),
    /// Drops the services and everything that the clients still hold of them.
    TearDown,
}

/// What is left to do when no thread has a timer and no call is blocked.
fn next_intervention<H: LabHost>(clients: &Clients<H>) -> Option<Intervention> {
    if let Some(fixture) = clients.fixtures().find(|fixture| fixture.can_make_room()) {
        return Some(Intervention::MakeRoom(fixture.service));
    }
    if let Some(hang) = clients.fixtures().find_map(|fixture| fixture.model(|model| model.hang())) {
        H::fail(hang);
    }
    if clients.clients_left.load(Acquire) > 0 {
        H::fail(Violation::new("A1", "start-hangs", "Starting a service waits for ever."));
    }
    clients.fixtures().any(|fixture| fixture.is_alive()).then_some(Intervention::TearDown)
}

impl Intervention {
    fn run<H: LabHost>(self, clients: &Clients<H>) {
        match self {
            Self::MakeRoom(service) => {
                clients.fixtures().filter(|fixture| fixture.service == service).for_each(
                    |fixture| {
                        fixture
                            .ask(|model| model.oldest_wanted(), false)
                            .or_else(|| fixture.drop_owner(u8::MAX))
                            .or_else(|| fixture.drop_adapter());
                    },
                );
            }
            Self::TearDown => {
                clients.fixtures().for_each(|fixture| _ = fixture.drop_adapter());
                H::calm();
                for fixture in clients.fixtures() {
                    if fixture.reading == Reading::Brief {
                        fixture.drop_reader();
                    }
                    fixture.drop_handle();
                    while fixture.drop_owner(0).is_some() {}
                    fixture.check_falls_silent();
                    fixture.drop_reader();
                }
            }
        }
    }
}

impl<H: LabHost> Fixture<H> {
    fn can_make_room(&self) -> bool {
        self.state(|state| state.model.has_waiter_for_room() && state.adapter.is_some())
    }

    fn is_alive(&self) -> bool {
        self.state(|state| {
            let has_service = state.adapter.is_some() || state.handle.is_some();
            has_service || state.shared_reader.reader.is_some() || !state.held.is_empty()
        })
    }
}

/// What the threads of one run share.
struct Clients<H: LabHost> {
    script: Services,
    /// By [`Service`].
    fixtures: [Option<Arc<Fixture<H>>>; 2],
    blocked: Arc<BlockedCalls>,
    clients_left: AtomicUsize,
}

impl<H: LabHost> Clients<H> {
    fn new(script: Services, blocked: &Arc<BlockedCalls>) -> Self {
        Self {
            fixtures: Service::BOTH.map(|service| Fixture::new(service, &script, blocked)),
            clients_left: AtomicUsize::new(script.clients.len()),
            script,
            blocked: Arc::clone(blocked),
        }
    }

    fn fixtures(&self) -> impl Iterator<Item = &Arc<Fixture<H>>> {
        self.fixtures.iter().flatten()
    }

    /// Gives `None` if the operation had nothing to act on.
    fn perform(&self, op: Op) -> Option<()> {
        let fixture = |service: Service| self.fixtures[service as usize].as_deref();
        let (pool, retirement) = (fixture(Service::Pool), fixture(Service::Retirement));
        match op {
            Op::Submit { work, retry } => pool?.submit(work, retry),
            Op::SubmitBatch { count, work } => pool?.submit_batch(count, work),
            Op::TakeBatch { most } => pool?.take_batch(most),
            Op::Expire => pool?.expire(&pool?.jobs()?),
            Op::Claim(how) => pool?.claim(how),
            Op::Close => pool?.close(),
            Op::CancelAll { take } => pool?.cancel_all(take),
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
            Op::Poll(service, time) => fixture(service)?.poll(time.wait::<H>()),
            Op::Drop(service) => fixture(service)?.drop_adapter(),
            Op::DropHandle(service) => fixture(service)?.drop_handle(),
            Op::DropReader(service) => fixture(service)?.drop_reader(),
            Op::Sleep(time) => {
                H::note(note!(Wait, "sleeps").with(Shown::For(Some(time.wait::<H>()))));
                H::sleep(time.wait::<H>());
                Some(())
            }
            Op::Repeat(_) => None,
            Op::Release => self.blocked.release::<H>().then_some(()),
        }
    }
}
