//! The main thread. Whenever every other is asleep it audits the services, and then does the least
//! that lets the run go on. If there is no such thing, the run has hung.

use super::Bench;
use super::side::Side;
use crate::harness::{Holdings, judge, supervise};
use crate::hosts::LabHost;
use crate::note::Item;
use crate::workload::{Reading, Service, Services};
use joggle_engine::Violation;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

pub(crate) fn run<H: LabHost>(script: Services) {
    let before = Holdings::now::<H>();
    let bench = Arc::new(Bench::<H>::new(script));
    start_client(&bench, 0);
    let mut chores = 0;
    let audit = |timer| bench.sides().for_each(|side| side.audit(timer));
    supervise::<H>(&bench.gate, audit, || {
        let Some(chore) = next_chore(&bench) else { return false };
        let bench = Arc::clone(&bench);
        chores += 1;
        // On a thread of its own, since it may have to wait.
        H::start(Item { noun: "janitor", number: chores }, move || chore.run(&bench));
        true
    });
    let clause = if bench.script.retirement.is_some() { "R5" } else { "A7" };
    for side in bench.sides() {
        drop(side.state(|state| state.token.take()));
        side.check(|model| model.check_nothing_remains());
        side.model(|model| *model.reached()).iter().for_each(H::probe);
    }
    judge::<H, _>(Holdings::now::<H>().check_same_as(before, clause, "when all has been dropped"));
}

/// The first client starts the services, and then the other clients.
fn start_client<H: LabHost>(bench: &Arc<Bench<H>>, index: usize) {
    let bench = Arc::clone(bench);
    H::start(Item { noun: "client", number: index + 1 }, move || {
        if index == 0 {
            bench.sides().for_each(Side::start);
            (1..bench.script.clients.len()).for_each(|other| start_client(&bench, other));
        }
        for &op in &bench.script.clients[index] {
            bench.perform(op);
        }
        bench.clients_left.fetch_sub(1, Release);
    });
}

#[derive(Debug, Clone, Copy)]
enum Chore {
    /// A client waits for room that only another's call could make.
    MakeRoom(Service),
    TearDown,
}

/// What is left to do when no thread has a timer and no call is blocked.
fn next_chore<H: LabHost>(bench: &Bench<H>) -> Option<Chore> {
    if let Some(side) = bench.sides().find(|side| side.can_make_room()) {
        return Some(Chore::MakeRoom(side.service));
    }
    if let Some(hang) = bench.sides().find_map(|side| side.model(|model| model.hang())) {
        H::fail(hang);
    }
    if bench.clients_left.load(Acquire) > 0 {
        H::fail(Violation::new("A1", "start-hangs", "Starting a service waits for ever."));
    }
    bench.sides().any(|side| side.is_standing()).then_some(Chore::TearDown)
}

impl Chore {
    fn run<H: LabHost>(self, bench: &Bench<H>) {
        match self {
            Self::MakeRoom(service) => {
                bench.sides().filter(|side| side.service == service).for_each(|side| {
                    side.ask(|model| model.oldest_wanted(), false)
                        .or_else(|| side.drop_owner(u8::MAX))
                        .or_else(|| side.drop_adapter());
                });
            }
            Self::TearDown => {
                bench.sides().for_each(|side| _ = side.drop_adapter());
                H::calm();
                for side in bench.sides() {
                    if side.reading == Reading::Brief {
                        side.drop_reader();
                    }
                    side.drop_handle();
                    while side.drop_owner(0).is_some() {}
                    side.check_falls_silent();
                    side.drop_reader();
                }
            }
        }
    }
}

impl<H: LabHost> Side<H> {
    fn audit(&self, timer: Option<std::time::Instant>) {
        let audit = |state: &mut super::side::State<H>| {
            let is_readable = state.listeners.is_readable();
            state.model.audit(H::now(), timer, is_readable)
        };
        judge::<H, _>(self.state(audit));
    }

    fn can_make_room(&self) -> bool {
        self.state(|state| state.model.has_waiter_for_room() && state.adapter.is_some())
    }

    fn is_standing(&self) -> bool {
        self.state(|state| {
            let has_service = state.adapter.is_some() || state.port.is_some();
            has_service || state.listeners.reader.is_some() || !state.held.is_empty()
        })
    }
}
