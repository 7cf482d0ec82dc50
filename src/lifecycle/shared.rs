//! The one lock around the table, and the signals that follow each transition.

use super::identity::JobId;
use super::idle::{Hurry, Idle, Rouse};
use super::limits::{Limits, OpenError};
use super::solo::{Pace, Solo};
use super::table::{Demand, Table, Ticket};
use crate::failpoint::{self, Site, allocate};
use crate::host::Host;
use crate::spin::{Apart, Spinner};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Instant;

/// Hears that something a waiter can see may have changed.
pub trait Notify: Send + Sync {
    /// Called after the transition, outside the lock, on whichever thread made it.
    fn notify(&self);

    /// Hints whether very brief jobs are queued, so that a reader who waits a moment gets a batch.
    /// It is called outside the lock, and nothing but speed may depend on it.
    fn expect_more(&self, _more: bool) {}
}

pub(super) struct Locked<I, O> {
    pub(super) table: Table<I, O>,
    solo: Solo,
    idle: Idle,
}

impl<I, O> Locked<I, O> {
    /// Claims for a worker, unless the jobs are being left to another.
    #[inline(always)]
    pub(super) fn claim(
        &mut self,
        pace: &mut Pace,
        clock: impl FnOnce() -> Instant,
    ) -> Option<(Ticket, I)> {
        let claim = if self.solo.admits(pace) { self.table.claim(clock) } else { None };
        pace.foresee(claim.is_some() && self.table.has_backlog());
        claim
    }
}

type Guard<'a, I, O, H> = <H as Host>::Guard<'a, Locked<I, O>>;

pub(super) struct Shared<I: Send, O: Send, H: Host> {
    locked: Apart<H::Mutex<Locked<I, O>>>,
    sleepers: H::Condvar,
    /// Tells the spinning worker to look. Only a hint: it looks anyway when its spin ends.
    spinner_called: Apart<H::Atomic>,
    /// Each slot's cancellation token. Written only under the lock.
    tokens: Vec<H::Atomic>,
    /// Trips every token at once. Written only under the lock.
    halted: H::Atomic,
    notifier: Arc<dyn Notify>,
    pub(super) limits: Limits,
}

impl<I: Send, O: Send, H: Host> Shared<I, O, H> {
    pub(super) fn open(limits: Limits, notifier: Arc<dyn Notify>) -> Result<Arc<Self>, OpenError> {
        let table = Table::new::<H>(limits)?;
        let mut tokens =
            allocate::<H, _>(Site::AllocTokens, limits.max_jobs).or(Err(OpenError::OutOfMemory))?;
        tokens.resize_with(limits.max_jobs, || H::atomic(0));
        let shared = Arc::new(Self {
            locked: Apart(H::mutex(Locked { table, solo: Solo::default(), idle: Idle::default() })),
            sleepers: H::condvar(),
            spinner_called: Apart(H::atomic(0)),
            tokens,
            halted: H::atomic(0),
            notifier,
            limits,
        });
        // On Darwin these allocate on first use, and nothing may allocate later (L14).
        drop(H::lock(&shared.locked.0));
        H::notify_one(&shared.sleepers);
        Ok(shared)
    }

    /// Reads the table.
    #[track_caller]
    pub(super) fn inspect<R>(&self, look: impl FnOnce(&Table<I, O>) -> R) -> R {
        look(&H::lock(&self.locked.0).table)
    }

    /// Changes the table under the lock, and then sends the signals that the change owes.
    #[inline]
    #[track_caller]
    pub(super) fn transition<R>(
        &self,
        site: Site,
        change: impl FnOnce(&mut Table<I, O>) -> R,
    ) -> R {
        self.worker_transition(site, |locked| change(&mut locked.table))
    }

    /// A [`transition`](Self::transition) that may also ask whose turn it is to claim.
    #[inline(always)]
    #[track_caller]
    pub(super) fn worker_transition<R>(
        &self,
        site: Site,
        change: impl FnOnce(&mut Locked<I, O>) -> R,
    ) -> R {
        failpoint::pass::<H>(site);
        let mut locked = H::lock(&self.locked.0);
        let result = change(&mut locked);
        self.unlock_and_signal(locked);
        result
    }

    #[inline]
    fn unlock_and_signal(&self, mut locked: Guard<'_, I, O, H>) {
        let demand = locked.table.demand();
        let hurry = Hurry {
            // A loop that is working through its notices will submit more. A lead would finish
            // each job as it came, and fight it for the lock all the way.
            spinner: !(locked.solo.has_lead() && locked.table.is_being_read()),
            sleepers: !locked.solo.is_covered(),
        };
        let rouse = locked.idle.rouse(demand, hurry);
        let wake = locked.table.take_wake();
        drop(locked);
        if wake || rouse != Rouse::Nobody {
            failpoint::pass::<H>(Site::Signal);
        }
        match rouse {
            Rouse::Nobody => {}
            Rouse::Spinner => H::store(&self.spinner_called.0, 1, Relaxed),
            Rouse::OneSleeper => H::notify_one(&self.sleepers),
            Rouse::Everybody => H::notify_all(&self.sleepers),
        }
        if wake {
            self.notifier.notify();
        }
    }

    /// Tells the reader what a worker's last claim foresaw.
    #[inline]
    pub(super) fn hint(&self, pace: &mut Pace) {
        if let Some(more) = pace.hint() {
            self.notifier.expect_more(more);
        }
    }

    /// Waits for a job to claim. `None` means that there will never be another.
    pub(super) fn claim_blocking(
        &self,
        spinner: &mut Spinner,
        pace: &mut Pace,
    ) -> Option<(Ticket, I)> {
        failpoint::pass::<H>(Site::Claim);
        let mut may_spin = true;
        let mut locked = H::lock(&self.locked.0);
        loop {
            let claim = locked.claim(pace, H::now);
            if claim.is_some() || locked.table.demand() == Demand::Leave {
                self.unlock_and_signal(locked);
                self.hint(pace);
                return claim;
            }
            if locked.table.owes_wake() {
                // The claim expired some jobs, and their waiters must hear before this one sleeps.
                self.unlock_and_signal(locked);
                locked = H::lock(&self.locked.0);
            } else if locked.solo.admits(pace)
                && mem::take(&mut may_spin)
                && locked.idle.spin_is_free()
                && spinner.is_due()
            {
                locked.idle.begin_spin(spinner.window());
                let leads = locked.solo.has_lead();
                H::store(&self.spinner_called.0, 0, Relaxed);
                drop(locked);
                let called = || H::load(&self.spinner_called.0, Relaxed) != 0;
                spinner.spin::<H>(called, || leads && self.inspect(Table::has_queue));
                locked = H::lock(&self.locked.0);
                locked.idle.end_spin();
            } else {
                locked = self.sleep(locked, pace);
            }
        }
    }

    /// Sleeps until roused or, as the standby, until it is time to check on the lead.
    fn sleep<'a>(&self, mut locked: Guard<'a, I, O, H>, pace: &mut Pace) -> Guard<'a, I, O, H> {
        let standby_since = locked.solo.begin_sleep(pace).then(H::now);
        locked.idle.begin_sleep();
        locked = H::wait(&self.sleepers, locked, standby_since.map(|_| pace.watch()));
        locked.idle.end_sleep();
        if let Some(since) = standby_since {
            locked.solo.end_standby(H::now().duration_since(since));
        }
        locked
    }

    /// Sets or clears a running job's token. The caller holds the lock, or the slot could be reused.
    #[track_caller]
    pub(super) fn set_token(&self, id: JobId, tripped: bool) {
        H::store(&self.tokens[id.slot.index()], tripped.into(), Release);
    }

    /// Trips every token for good. The caller holds the lock.
    #[track_caller]
    pub(super) fn trip_all_tokens(&self) {
        H::store(&self.halted, 1, Release);
    }
}

/// The cancellation tokens of a service, with its types erased.
pub(super) trait Tokens: Sync {
    fn is_tripped(&self, ticket: Ticket) -> bool;
}

impl<I: Send, O: Send, H: Host> Tokens for Shared<I, O, H> {
    fn is_tripped(&self, ticket: Ticket) -> bool {
        H::load(&self.tokens[ticket.id.slot.index()], Acquire) != 0
            || H::load(&self.halted, Acquire) != 0
            || ticket.deadline.is_some_and(|deadline| deadline <= H::now())
    }
}
