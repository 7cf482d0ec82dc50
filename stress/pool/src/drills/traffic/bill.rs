//! Counts what the pool spends, and fails if a spin outlasts its window (M1).

use crate::hosts::{LabHost, Sim};
use crate::note::note;
use crate::oracle::{Checked, require};
use crate::workload::drill::Traffic;
use joggle_pool::host::Host;
use std::cell::RefCell;
use std::time::{Duration, Instant};

/// The event loop, and then the workers.
const THREADS: usize = 1 + Traffic::MAX_WORKERS;

/// What one stretch of traffic cost.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Bill {
    /// By thread.
    pub(super) spins: [usize; THREADS],
    pub(super) polls: usize,
    pub(super) reads: usize,
    pub(super) writes: usize,
    /// The longest that a job stayed in the queue.
    pub(super) longest_wait: Duration,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub(super) bill: Bill,
    window: Duration,
    spins_since: [Option<Instant>; THREADS],
}

thread_local! {
    static LEDGER: RefCell<Ledger> = RefCell::default();
}

pub(super) fn ledger<R>(action: impl FnOnce(&mut Ledger) -> R) -> R {
    LEDGER.with_borrow_mut(action)
}

impl Ledger {
    pub(super) fn new(window: Duration) -> Self {
        Self { window, ..Self::default() }
    }

    pub(super) fn spin(&mut self) -> Checked {
        let (now, window, thread) = (Sim::now(), self.window, Sim::current().index());
        if self.spins_since[thread].is_none() {
            Sim::note(note!(Primitive, "begins to spin"));
            self.bill.spins[thread] += 1;
        }
        let spun = now - *self.spins_since[thread].get_or_insert(now);
        require!(spun < window, "M1", "spin-too-long", "A spin goes on past its {window:?}.");
        Ok(())
    }

    pub(super) fn stop_spinning(&mut self) {
        self.spins_since[Sim::current().index()] = None;
    }

    /// A worker begins a job that was `submitted` then.
    pub(super) fn begin(&mut self, submitted: Instant) {
        self.bill.longest_wait = self.bill.longest_wait.max(Sim::now() - submitted);
    }
}
