//! The one lock around the table, and the signals that follow each transition.

use super::identity::JobId;
use super::idle::{Idle, Rouse};
use super::limits::{Limits, OpenError};
use super::table::{Demand, Table, Ticket};
use crate::failpoint::{self, Site, allocate};
use crate::host::Host;
use crate::spin::Spinner;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Hears that something a waiter can see may have changed.
pub trait Notify: Send + Sync {
    /// Called after the transition, outside the lock, on whichever thread made it.
    fn notify(&self);
}

struct Locked<I, O> {
    table: Table<I, O>,
    idle: Idle,
}

type Guard<'a, I, O, H> = <H as Host>::Guard<'a, Locked<I, O>>;

pub(super) struct Shared<I: Send, O: Send, H: Host> {
    locked: H::Mutex<Locked<I, O>>,
    sleepers: H::Condvar,
    /// Tells the spinning worker to look. Only a hint: it looks anyway when its spin ends.
    spinner_called: H::Atomic,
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
            locked: H::mutex(Locked { table, idle: Idle::default() }),
            sleepers: H::condvar(),
            spinner_called: H::atomic(0),
            tokens,
            halted: H::atomic(0),
            notifier,
            limits,
        });
        // On Darwin these allocate on first use, and nothing may allocate later (L14).
        drop(H::lock(&shared.locked));
        H::notify_one(&shared.sleepers);
        Ok(shared)
    }

    /// Reads the table.
    #[track_caller]
    pub(super) fn inspect<R>(&self, look: impl FnOnce(&Table<I, O>) -> R) -> R {
        look(&H::lock(&self.locked).table)
    }

    /// Changes the table under the lock, and then sends the signals that the change owes.
    #[inline]
    #[track_caller]
    pub(super) fn transition<R>(
        &self,
        site: Site,
        change: impl FnOnce(&mut Table<I, O>) -> R,
    ) -> R {
        failpoint::pass::<H>(site);
        let mut locked = H::lock(&self.locked);
        let result = change(&mut locked.table);
        self.unlock_and_signal(locked);
        result
    }

    #[inline]
    fn unlock_and_signal(&self, mut locked: Guard<'_, I, O, H>) {
        let demand = locked.table.demand();
        let rouse = locked.idle.rouse(demand);
        let wake = locked.table.take_wake();
        drop(locked);
        if wake || rouse != Rouse::Nobody {
            failpoint::pass::<H>(Site::Signal);
        }
        match rouse {
            Rouse::Nobody => {}
            Rouse::Spinner => H::store(&self.spinner_called, 1, Relaxed),
            Rouse::OneSleeper => H::notify_one(&self.sleepers),
            Rouse::Everybody => H::notify_all(&self.sleepers),
        }
        if wake {
            self.notifier.notify();
        }
    }

    /// Waits for a job to claim. `None` means that there will never be another.
    pub(super) fn claim_blocking(&self, spinner: &mut Spinner) -> Option<(Ticket, I)> {
        failpoint::pass::<H>(Site::Claim);
        let mut may_spin = true;
        let mut locked = H::lock(&self.locked);
        loop {
            let claim = locked.table.claim(H::now);
            if claim.is_some() || locked.table.demand() == Demand::Leave {
                self.unlock_and_signal(locked);
                return claim;
            }
            if locked.table.owes_wake() {
                // The claim expired some jobs, and their waiters must hear before this one sleeps.
                self.unlock_and_signal(locked);
                locked = H::lock(&self.locked);
            } else if std::mem::take(&mut may_spin)
                && locked.idle.spin_is_free()
                && spinner.is_due()
            {
                locked.idle.begin_spin();
                H::store(&self.spinner_called, 0, Relaxed);
                drop(locked);
                spinner.spin::<H>(|| H::load(&self.spinner_called, Relaxed) != 0);
                locked = H::lock(&self.locked);
                locked.idle.end_spin();
            } else {
                locked.idle.begin_sleep();
                locked = H::wait(&self.sleepers, locked, None);
                locked.idle.end_sleep();
            }
        }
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
