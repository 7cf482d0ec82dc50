//! The one lock around the table, and the signals that follow each transition.

use super::identity::JobId;
use super::idle::{Caller, Idle, Wakeup};
use super::limits::{Limits, OpenError};
use super::table::{Claim, Demand, Table};
use crate::failpoint::{self, Site, allocate};
use crate::fork::HomeProcess;
use crate::host::Host;
use crate::spin::{CachePadded, Spinner};
use std::mem;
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
    locked: CachePadded<H::Mutex<Locked<I, O>>>,
    sleepers: H::Condvar,
    /// Ends the workers' spins. One that misses this sees the job when its window ends.
    spin_interrupt: CachePadded<H::Atomic>,
    /// Each slot's cancellation token. Written only under the lock.
    tokens: Vec<H::Atomic>,
    /// Sets every token at once. Written only under the lock.
    halted: H::Atomic,
    notifier: Arc<dyn Notify>,
    home: HomeProcess,
    pub(super) limits: Limits,
}

impl<I: Send, O: Send, H: Host> Shared<I, O, H> {
    pub(super) fn open(limits: Limits, notifier: Arc<dyn Notify>) -> Result<Arc<Self>, OpenError> {
        let table = Table::new::<H>(limits)?;
        let mut tokens =
            allocate::<H, _>(Site::AllocTokens, limits.max_jobs).or(Err(OpenError::OutOfMemory))?;
        tokens.resize_with(limits.max_jobs, || H::atomic(0));
        let shared = Arc::new(Self {
            locked: CachePadded(H::mutex(Locked { table, idle: Idle::default() })),
            sleepers: H::condvar(),
            spin_interrupt: CachePadded(H::atomic(0)),
            tokens,
            halted: H::atomic(0),
            notifier,
            home: HomeProcess::current::<H>(),
            limits,
        });
        // On Darwin these allocate on first use, and nothing may allocate later (L14).
        drop(H::lock(&shared.locked.0));
        H::notify_one(&shared.sleepers);
        Ok(shared)
    }

    /// Whether the caller is a forked child, in which destructors must leave the service alone.
    pub(super) fn is_forked(&self) -> bool {
        self.home.is_forked::<H>()
    }

    #[inline]
    #[track_caller]
    fn lock(&self) -> Guard<'_, I, O, H> {
        self.home.assert_not_forked::<H>();
        H::lock(&self.locked.0)
    }

    /// Reads the table.
    #[track_caller]
    pub(super) fn inspect<R>(&self, look: impl FnOnce(&Table<I, O>) -> R) -> R {
        look(&self.lock().table)
    }

    /// Changes the table under the lock, and then signals the workers and the notifier as needed.
    #[inline]
    #[track_caller]
    pub(super) fn transition<R>(
        &self,
        site: Site,
        change: impl FnOnce(&mut Table<I, O>) -> R,
    ) -> R {
        self.transition_by(Caller::Client, site, change)
    }

    /// A [`transition`](Self::transition) that a worker may be making.
    #[inline]
    #[track_caller]
    pub(super) fn transition_by<R>(
        &self,
        caller: Caller,
        site: Site,
        change: impl FnOnce(&mut Table<I, O>) -> R,
    ) -> R {
        failpoint::pass::<H>(site);
        let mut locked = self.lock();
        let result = change(&mut locked.table);
        self.unlock_and_signal(locked, caller);
        result
    }

    #[inline]
    fn unlock_and_signal(&self, mut locked: Guard<'_, I, O, H>, caller: Caller) {
        let demand = locked.table.demand();
        let wakeup = locked.idle.wakeup_for(demand, caller);
        let wake = locked.table.take_wake();
        drop(locked);
        if wake || wakeup != Wakeup::Nobody {
            failpoint::pass::<H>(Site::Signal);
        }
        match wakeup {
            Wakeup::Nobody => {}
            Wakeup::Spinners => H::store(&self.spin_interrupt.0, 1, Relaxed),
            Wakeup::OneSleeper => H::notify_one(&self.sleepers),
            Wakeup::Everybody => {
                H::store(&self.spin_interrupt.0, 1, Relaxed);
                H::notify_all(&self.sleepers);
            }
        }
        if wake {
            self.notifier.notify();
        }
    }

    /// Waits for a job to claim. `None` means that there will never be another.
    pub(super) fn claim_blocking(&self, spinner: &mut Spinner) -> Option<(Claim, I)> {
        failpoint::pass::<H>(Site::Claim);
        let mut is_first_wait = true;
        let mut locked = self.lock();
        loop {
            let job = locked.table.claim(H::now);
            if job.is_some() || locked.table.demand() == Demand::Exit {
                self.unlock_and_signal(locked, Caller::Worker);
                return job;
            }
            if locked.table.needs_wake() {
                // The claim expired some jobs. Their waiters must hear before this worker sleeps.
                self.unlock_and_signal(locked, Caller::Worker);
                locked = self.lock();
            } else if mem::take(&mut is_first_wait) && locked.idle.may_spin() && spinner.is_due() {
                locked = self.spin(locked, spinner);
            } else {
                locked = self.sleep(locked);
            }
        }
    }

    fn spin(&self, mut locked: Guard<'_, I, O, H>, spinner: &mut Spinner) -> Guard<'_, I, O, H> {
        locked.idle.begin_spin();
        H::store(&self.spin_interrupt.0, 0, Relaxed);
        drop(locked);
        spinner.spin::<H>(|| H::load(&self.spin_interrupt.0, Relaxed) != 0);
        let mut locked = self.lock();
        locked.idle.end_spin();
        locked
    }

    fn sleep<'a>(&self, mut locked: Guard<'a, I, O, H>) -> Guard<'a, I, O, H> {
        locked.idle.begin_sleep();
        locked = H::wait(&self.sleepers, locked, None);
        locked.idle.end_sleep();
        locked
    }

    /// Sets or clears a running job's token. The caller holds the lock, or the slot could be reused.
    #[track_caller]
    pub(super) fn set_token(&self, id: JobId, cancelled: bool) {
        H::store(&self.tokens[id.slot.index()], cancelled.into(), Release);
    }

    /// Sets every token for good. The caller holds the lock.
    #[track_caller]
    pub(super) fn set_all_tokens(&self) {
        H::store(&self.halted, 1, Release);
    }
}

/// The cancellation tokens of a service, with its types erased.
pub(super) trait Tokens: Sync {
    fn is_cancelled(&self, claim: Claim) -> bool;
}

impl<I: Send, O: Send, H: Host> Tokens for Shared<I, O, H> {
    fn is_cancelled(&self, claim: Claim) -> bool {
        H::load(&self.tokens[claim.id.slot.index()], Acquire) != 0
            || H::load(&self.halted, Acquire) != 0
            || claim.deadline.is_some_and(|deadline| deadline <= H::now())
    }
}
