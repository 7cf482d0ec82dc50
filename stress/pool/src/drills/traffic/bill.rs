//! Counts what the pool spends, and objects to what it may never spend (M1, M2).

use crate::hosts::{LabHost, Sim};
use crate::note::note;
use crate::oracle::{Checked, require};
use crate::workload::drill::Traffic;
use joggle_engine::TaskId;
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
    /// How often a job began on another worker than the one before it.
    pub(super) changes: usize,
    /// The workers' sleeps, and their readings of the clock outside a spin.
    pub(super) sleeps: usize,
    pub(super) timings: usize,
    pub(super) notifications: usize,
    pub(super) polls: usize,
    pub(super) reads: usize,
    pub(super) writes: usize,
    /// How often the loop looked for outcomes.
    pub(super) looks: usize,
    /// The longest that the first job in the queue stayed there.
    pub(super) longest_wait: Duration,
    pub(super) time: Duration,
}

#[derive(Debug, Clone, Copy, Default)]
struct Thread {
    spins_since: Option<Instant>,
    /// How many workers were asleep when it last had the lock.
    sleepers_seen: usize,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub(super) bill: Bill,
    window: Duration,
    threads: [Thread; THREADS],
    /// A service primes its primitives as it starts, which signals nobody.
    pub(super) has_started: bool,
    sleepers: usize,
    /// Sleeps that no notification has been set against.
    unanswered: usize,
    has_dismissed: bool,
    last_claim: Option<(Instant, TaskId)>,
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

    fn caller(&mut self) -> &mut Thread {
        &mut self.threads[Sim::current().index()]
    }

    pub(super) fn spin(&mut self) -> Checked {
        let (now, window, thread) = (Sim::now(), self.window, Sim::current().index());
        if self.caller().spins_since.is_none() {
            Sim::note(note!(Primitive, "begins to spin"));
            self.bill.spins[thread] += 1;
        }
        let spun = now - *self.caller().spins_since.get_or_insert(now);
        require!(spun < window, "M1", "spin-too-long", "A spin goes on past its {window:?}.");
        let spinners = self.threads[1..].iter().filter(|it| it.spins_since.is_some()).count();
        require!(spinners <= 1, "M1", "two-spinners", "Two workers spin at once.");
        Ok(())
    }

    pub(super) fn stop_spinning(&mut self) {
        self.caller().spins_since = None;
    }

    pub(super) fn read_clock(&mut self) {
        let is_busy_worker = Sim::current().index() > 0 && self.caller().spins_since.is_none();
        self.bill.timings += usize::from(is_busy_worker);
    }

    pub(super) fn locked(&mut self) {
        self.caller().sleepers_seen = self.sleepers;
    }

    pub(super) fn sleep(&mut self, timeout: Option<Duration>) -> Checked {
        let is_allowed = timeout.is_none() || !self.window.is_zero();
        require!(is_allowed, "M3", "needless-standby", "A worker stands by with the spin off.");
        self.bill.sleeps += 1;
        self.sleepers += 1;
        self.unanswered += 1;
        Ok(())
    }

    pub(super) fn woke(&mut self) {
        self.sleepers -= 1;
        self.locked();
    }

    pub(super) fn notify(&mut self, everybody: bool) -> Checked {
        if !self.has_started {
            return Ok(());
        }
        self.bill.notifications += 1;
        let is_new = if everybody { !self.has_dismissed } else { self.unanswered > 0 };
        require!(
            is_new && self.caller().sleepers_seen > 0,
            "M2",
            "signal-for-nobody",
            "The pool notifies its workers, though none sleeps that has not been notified."
        );
        self.has_dismissed |= everybody;
        self.unanswered = self.unanswered.saturating_sub(1);
        Ok(())
    }

    /// A worker begins a job that was `submitted` then.
    pub(super) fn begin(&mut self, submitted: Instant) {
        let (now, worker) = (Sim::now(), Sim::current());
        let (then, last) = self.last_claim.replace((now, worker)).unwrap_or((submitted, worker));
        self.bill.longest_wait = self.bill.longest_wait.max(now - then.max(submitted));
        self.bill.changes += usize::from(worker != last);
    }
}
