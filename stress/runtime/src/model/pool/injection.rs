//! When the test's faults may strike a pool.

use crate::run::faults;
use joggle_abi::{Fault, Scope};
use joggle_promises::{Injected, Session};

/// The faults after which a call on the pool may fail.
const FAILURES: [Fault; 5] =
    [Fault::Spawn, Fault::Descriptors, Fault::Alloc, Fault::Network, Fault::Disk];

#[derive(Default)]
pub(super) struct Injection {
    /// Whether faults are held off for the start.
    spares_start: bool,
    has_started: bool,
    /// Whether the workers have had time to start.
    has_settled: bool,
    are_allocations_fallible: bool,
    has_ended: bool,
    /// The script that fails every spawn.
    outage: Option<usize>,
}

impl Injection {
    pub(super) fn new(session: &Session) -> Self {
        if session.spares_start {
            faults::set_scope(Scope::WithoutFaults, true);
        }
        Self { spares_start: session.spares_start, ..Self::default() }
    }

    pub(super) fn injected(&self) -> Injected {
        let failures = FAILURES.into_iter().map(faults::injected).sum();
        Injected { failures, spawns: faults::injected(Fault::Spawn) }
    }

    pub(super) fn note_start(&mut self) {
        self.has_started = true;
        if std::mem::take(&mut self.spares_start) {
            faults::set_scope(Scope::WithoutFaults, false);
        }
    }

    pub(super) fn note_all_blocked(&mut self) {
        self.has_settled = self.has_started;
    }

    /// std cannot survive a failed allocation as a thread starts, so none fails while the pool's
    /// first workers or a client are starting.
    pub(super) fn update(&mut self, session: &Session) {
        let is_fallible = session.oracle.profile.injects(Fault::Alloc)
            && self.has_settled
            && !session.is_spawning()
            && !session.has_ended();
        if std::mem::replace(&mut self.are_allocations_fallible, is_fallible) != is_fallible {
            faults::set_scope(Scope::FallibleAllocations, is_fallible);
        }
    }

    pub(super) fn begin_outage(&mut self) {
        if !self.has_ended {
            self.outage.get_or_insert_with(|| faults::begin_script(Fault::Spawn, 1..=u64::MAX));
        }
    }

    pub(super) fn end_outage(&mut self) {
        self.outage.take().into_iter().for_each(faults::end_script);
    }

    pub(super) fn end(&mut self) {
        self.end_outage();
        if !std::mem::replace(&mut self.has_ended, true) {
            faults::set_scope(Scope::WithoutFaults, true);
        }
    }
}
