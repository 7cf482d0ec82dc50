//! The state that an attachment shares with its handles, and the turn that routes notices.
//!
//! Wakers, destructors and mailboxes may all call back into the stage, so none of them runs while
//! the registry is borrowed.

use super::error::Reason;
use super::notice::{Delivery, Notice};
use super::registry::{Dispatch, Phase, Registry, Released};
use super::service::Service;
use super::slot_map::Key;
use super::waiter::Route;
use crate::failpoint::{Site, attempt};
use crate::host::{Errno, Host, StageEvent};
use crate::lifecycle::{self, JobId, OpenError, ResourceError};
use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;
use std::task::Waker;
use std::time::{Duration, Instant};

/// The longest wait that an event loop is asked for, after which it takes a turn and asks again.
/// Timers overflow on far deadlines: tokio's panics near the largest `Instant`.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct Router<H: Host> {
    registry: RefCell<Registry>,
    service: Box<dyn Service>,
    host: PhantomData<H>,
}

/// A stage as one of its owners sees it.
pub(super) struct Scope<H: Host> {
    pub(super) router: Rc<Router<H>>,
    pub(super) owner: Key,
}

impl<H: Host> Scope<H> {
    /// A new stage, as its own first owner, with a record ready for each of `max_jobs` waiters.
    pub(super) fn open(service: Box<dyn Service>, max_jobs: usize) -> Result<Self, OpenError> {
        let mut registry = Registry::new(H::uptime());
        registry.waiters.try_reserve(max_jobs).or(Err(OpenError::OutOfMemory))?;
        registry.owners.try_reserve(1).or(Err(OpenError::OutOfMemory))?;
        let owner = registry.add_owner();
        let router = Router { registry: RefCell::new(registry), service, host: PhantomData };
        Ok(Self { router: Rc::new(router), owner })
    }

    /// Reserves the record through which a job's notice will travel (S3).
    #[track_caller]
    pub(super) fn register(&self, route: Route) -> Result<Key, Reason> {
        H::observe(StageEvent::Registers);
        self.router.with(|registry| {
            if !registry.is_live(self.owner) {
                return Err(Reason::Retired);
            }
            if registry.waiters.is_full() {
                let grow = || registry.waiters.try_reserve(1).or(Err(Errno::ENOMEM));
                attempt::<H, _>(Site::AllocAdmission, grow).or(Err(ResourceError::OutOfMemory))?;
            }
            Ok(registry.register(self.owner, route))
        })
    }
}

impl<H: Host> Clone for Scope<H> {
    fn clone(&self) -> Self {
        Self { router: Rc::clone(&self.router), owner: self.owner }
    }
}

#[track_caller]
fn wake<H: Host>(waker: Option<Waker>) {
    if let Some(waker) = waker {
        H::observe(StageEvent::Wakes(&waker));
        waker.wake();
    }
}

impl<H: Host> Router<H> {
    #[inline]
    pub(super) fn with<R>(&self, edit: impl FnOnce(&mut Registry) -> R) -> R {
        edit(&mut self.registry.borrow_mut())
    }

    /// Stores `waker` in the field that `slot` finds, if that still exists. The waker is cloned,
    /// and the old one dropped, outside the borrow.
    #[track_caller]
    pub(super) fn store_waker(
        &self,
        waker: &Waker,
        slot: impl Fn(&mut Registry) -> Option<&mut Option<Waker>>,
    ) {
        let kept = self.with(|registry| slot(registry)?.take());
        let mut waker = kept.filter(|kept| kept.will_wake(waker)).or_else(|| Some(waker.clone()));
        if let Some(waker) = &waker {
            H::observe(StageEvent::Stores(waker));
        }
        self.with(|registry| slot(registry).map(|slot| std::mem::swap(slot, &mut waker)));
    }

    /// Has a sleeping driver work out again when the next turn is due.
    pub(super) fn wake_driver(&self) {
        wake::<H>(self.with(|registry| registry.driver.take()));
    }

    fn wake_driver_if_due(&self) {
        if self.with(|registry| registry.is_due()) {
            self.wake_driver();
        }
    }

    /// Forgets a waiter, and gives its job if it had one.
    #[track_caller]
    pub(super) fn unregister(&self, key: Key) -> Option<JobId> {
        H::observe(StageEvent::Unregisters);
        let waiter = self.with(|registry| registry.unregister(key))?;
        self.wake_driver_if_due();
        waiter.wait.job()
    }

    /// Forgets a waiter and cancels its job.
    pub(super) fn abandon(&self, key: Key) {
        if let Some(id) = self.unregister(key) {
            self.service.abandon(id);
        }
    }

    /// Cancels all of an owner's waiters and removes it (S4), counting them in `released`.
    pub(super) fn retire(&self, owner: Key, released: &mut Released) {
        self.with(|registry| registry.owners.get_mut(owner).map(|record| record.retiring = true));
        while let Some(waiter) = self.with(|registry| registry.unregister_one_of(owner)) {
            let running = waiter.wait.job().is_some_and(|id| self.service.abandon(id));
            released.cancelled += 1;
            released.still_running += usize::from(running);
            wake::<H>(waiter.waker);
        }
        wake::<H>(
            self.with(|registry| registry.remove_owner(owner)).and_then(|record| record.waker),
        );
        self.wake_driver_if_due();
    }

    pub(super) fn released(&self) -> Option<Released> {
        match self.with(|registry| registry.phase) {
            Phase::Released(released) => Some(released),
            Phase::Attached | Phase::Draining { .. } => None,
        }
    }

    /// Cuts routing first, so that nothing new can start, and then retires every owner (S5).
    pub(super) fn release(&self) -> Released {
        if let Some(released) = self.released() {
            return released;
        }
        let mut released = Released::default();
        self.with(|registry| {
            (registry.phase, registry.unfinished) = (Phase::Released(released), false)
        });
        while let Some(owner) = self.with(|registry| registry.oldest_owner()) {
            self.retire(owner, &mut released);
        }
        self.with(|registry| registry.phase = Phase::Released(released));
        released
    }

    /// The earliest moment at which a turn has work that no wake will announce.
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        let (waiting, grace) = self.with(|registry| {
            (registry.wait_queue.next_deadline(&registry.waiters), registry.grace_deadline())
        });
        let queue = self.released().is_none().then(|| self.service.next_deadline()).flatten();
        let earliest = [waiting, grace, queue].into_iter().flatten().min()?;
        Some(earliest.min(H::now() + LONGEST_WAIT))
    }

    /// Routes at most `quota` notices and wakes at most `quota` futures in the wait queue (S2).
    /// Gives the number of notices.
    pub(super) fn turn(&self, quota: usize, mut deliver: impl FnMut(Notice) -> Delivery) -> usize {
        if self.released().is_some() {
            return 0;
        }
        // If a mailbox or a waker panics, the rest is still due.
        self.with(|registry| registry.unfinished = true);
        let collected = self.collect(quota);
        let notices = (0..quota).take_while(|_| self.dispatch_one(&mut deliver).is_some()).count();
        self.count_freed_slots();
        let retries = (0..quota).take_while(|_| self.wake_one_waiting().is_some()).count();
        let drain_is_over = self.with(|registry| {
            registry.unfinished = [collected, notices, retries].contains(&quota);
            registry.has_drained() || registry.grace_deadline().is_some_and(|end| end <= H::now())
        });
        if drain_is_over {
            self.release();
        }
        notices
    }

    /// Marks the waiters of up to `quota` completed jobs, and gives their number.
    fn collect(&self, quota: usize) -> usize {
        self.with(|registry| {
            let mut record =
                |it: lifecycle::Notice| registry.complete(Key::from_tag(it.owner), it.id);
            self.service.collect(quota, &mut record).unwrap_or_else(|| {
                registry.complete_all();
                0
            })
        })
    }

    fn dispatch_one(&self, deliver: &mut impl FnMut(Notice) -> Delivery) -> Option<()> {
        match self.with(Registry::next_dispatch)? {
            Dispatch::Wake(waker) => wake::<H>(waker),
            Dispatch::Offer(notice) => {
                if deliver(notice) == Delivery::MailboxFull {
                    wake::<H>(self.with(|registry| registry.delay(notice.ticket)));
                }
            }
        }
        Some(())
    }

    fn count_freed_slots(&self) {
        let Some(seen) = self.with(|registry| registry.wait_queue.awaited_epoch()) else { return };
        match self.service.epoch_after(seen) {
            Some(epoch) => self.with(|registry| registry.wait_queue.count_up_to(epoch)),
            None => self.with(|registry| registry.wait_queue.wake_all()),
        }
    }

    fn wake_one_waiting(&self) -> Option<()> {
        let waker = self.with(|registry| {
            let key = registry.wait_queue.pop(&mut registry.waiters, H::now)?;
            Some(registry.waiters[key].waker.take())
        })?;
        wake::<H>(waker);
        Some(())
    }
}
