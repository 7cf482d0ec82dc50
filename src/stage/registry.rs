//! The stage's owners and waiters. Bookkeeping only: wakers move in and out, and none runs here.

use super::notice::{Notice, OwnerId, Ticket};
use super::slot_map::{Key, SlotMap};
use super::wait_queue::WaitQueue;
use super::waiter::{OwnedList, Route, StateList, Wait, Waiter};
use crate::lifecycle::JobId;
use crate::list::{Link, Linked, List};
use std::task::Waker;
use std::time::Instant;

/// The pool's answer to a release. By the time that it exists, the pool has acknowledged the
/// cancellation of every job, and nothing more will be routed to the stage.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub struct Released {
    /// How many waiters were cut off. Zero after a drain that finished in time.
    pub cancelled: usize,
    /// How many of their jobs a worker was running. Each has had its token set, and keeps its
    /// slot until it returns.
    pub still_running: usize,
}

#[derive(Default)]
pub(super) struct OwnerRecord {
    waiters: OwnedList,
    delayed: StateList,
    /// The task that awaits a delayed notice.
    pub(super) waker: Option<Waker>,
    /// Its waiters are being cancelled, and it may have no new ones.
    pub(super) retiring: bool,
    links: [Link<Key>; 1],
}

impl Linked<Key> for OwnerRecord {
    fn links(&mut self) -> &mut [Link<Key>] {
        &mut self.links
    }
}

/// How far the stage has gone towards its end. It never goes back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Attached,
    Draining { deadline: Instant },
    Released(Released),
}

/// What a turn has to do about one completed job.
pub(super) enum Dispatch {
    Wake(Option<Waker>),
    Offer(Notice),
}

pub(super) struct Registry {
    pub(super) owners: SlotMap<OwnerRecord>,
    pub(super) waiters: SlotMap<Waiter>,
    pub(super) wait_queue: WaitQueue,
    pub(super) phase: Phase,
    /// The last turn did not get to the end of its work.
    pub(super) unfinished: bool,
    /// The driver, while it sleeps.
    pub(super) driver: Option<Waker>,
    /// The waiters in [`Wait::Job`].
    in_flight: StateList,
    /// The waiters in [`Wait::Completed`].
    completed: StateList,
    /// Every owner, so that a release can go through them without allocating.
    owner_list: List<Key, 0>,
}

impl Registry {
    pub(super) fn new(uptime: u64) -> Self {
        Self {
            owners: SlotMap::new(),
            waiters: SlotMap::new(),
            wait_queue: WaitQueue::new(uptime),
            phase: Phase::Attached,
            unfinished: false,
            driver: None,
            in_flight: StateList::default(),
            completed: StateList::default(),
            owner_list: List::default(),
        }
    }

    pub(super) fn is_live(&self, owner: Key) -> bool {
        !matches!(self.phase, Phase::Released(_))
            && self.owners.get(owner).is_some_and(|record| !record.retiring)
    }

    pub(super) fn has_jobs_in_flight(&self) -> bool {
        self.in_flight.first().is_some()
    }

    /// Whether a drain has nothing left to wait for: no waiter, and no owner but the stage's own.
    pub(super) fn has_drained(&self) -> bool {
        self.grace_deadline().is_some() && self.waiters.len() == 0 && self.owners.len() == 1
    }

    pub(super) fn grace_deadline(&self) -> Option<Instant> {
        match self.phase {
            Phase::Draining { deadline } => Some(deadline),
            Phase::Attached | Phase::Released(_) => None,
        }
    }

    /// Whether a turn has work that no wake will announce.
    pub(super) fn is_due(&self) -> bool {
        self.unfinished || self.wait_queue.can_wake() || self.has_drained()
    }

    pub(super) fn add_owner(&mut self) -> Key {
        let owner = self.owners.insert(OwnerRecord::default());
        self.owner_list.push_back(&mut self.owners, owner);
        owner
    }

    pub(super) fn remove_owner(&mut self, owner: Key) -> Option<OwnerRecord> {
        self.owners.get(owner)?;
        self.owner_list.remove(&mut self.owners, owner);
        self.owners.remove(owner)
    }

    pub(super) fn oldest_owner(&self) -> Option<Key> {
        self.owner_list.first()
    }

    /// Adds a waiter to a live owner.
    pub(super) fn register(&mut self, owner: Key, route: Route) -> Key {
        let key = self.waiters.insert(Waiter::new(owner, route));
        self.owners[owner].waiters.push_back(&mut self.waiters, key);
        key
    }

    pub(super) fn admitted(&mut self, key: Key, id: JobId) {
        self.waiters[key].wait = Wait::Job(id);
        self.in_flight.push_back(&mut self.waiters, key);
    }

    /// Removes a waiter from every list that it is in, and gives its record.
    pub(super) fn unregister(&mut self, key: Key) -> Option<Waiter> {
        let &Waiter { owner, wait, .. } = self.waiters.get(key)?;
        let owner = &mut self.owners[owner];
        match wait {
            Wait::Slot => self.wait_queue.remove(&mut self.waiters, key),
            Wait::Retrying => self.wait_queue.return_slot(),
            Wait::Job(_) => self.in_flight.remove(&mut self.waiters, key),
            Wait::Completed(_) => self.completed.remove(&mut self.waiters, key),
            Wait::Delayed(_) => owner.delayed.remove(&mut self.waiters, key),
            Wait::New | Wait::Expired | Wait::Notified(_) => {}
        }
        owner.waiters.remove(&mut self.waiters, key);
        self.waiters.remove(key)
    }

    pub(super) fn unregister_one_of(&mut self, owner: Key) -> Option<Waiter> {
        self.unregister(self.owners.get(owner)?.waiters.first()?)
    }

    /// Records that job `id` has completed. A stale notice matches no waiter and does nothing (S3).
    pub(super) fn complete(&mut self, key: Key, id: JobId) {
        if let Some(waiter) = self.waiters.get_mut(key).filter(|it| it.wait == Wait::Job(id)) {
            waiter.wait = Wait::Completed(id);
            self.in_flight.remove(&mut self.waiters, key);
            self.completed.push_back(&mut self.waiters, key);
        }
    }

    /// Treats every job in flight as completed, so that its waiter finds that the service has shut
    /// down.
    pub(super) fn complete_all(&mut self) {
        while let Some(key) = self.in_flight.first()
            && let Wait::Job(id) = self.waiters[key].wait
        {
            self.complete(key, id);
        }
    }

    /// Takes the oldest completed waiter, and says how to tell it.
    pub(super) fn next_dispatch(&mut self) -> Option<Dispatch> {
        let key = self.completed.first()?;
        self.completed.remove(&mut self.waiters, key);
        let waiter = &mut self.waiters[key];
        let (owner, ticket) = (waiter.owner, Ticket { waiter: key, id: waiter.wait.job()? });
        waiter.wait = Wait::Notified(ticket.id);
        Some(match waiter.route {
            Route::Waker => Dispatch::Wake(waiter.waker.take()),
            // It must not overtake the notices that are already held back.
            Route::Mailbox if self.owners[owner].delayed.first().is_some() => {
                Dispatch::Wake(self.delay(ticket))
            }
            Route::Mailbox => Dispatch::Offer(Notice { owner: OwnerId(owner), ticket }),
        })
    }

    /// Holds a notice back for its owner to collect, and gives the task that may want to.
    pub(super) fn delay(&mut self, ticket: Ticket) -> Option<Waker> {
        let waiter = self.waiters.get_mut(ticket.waiter)?;
        waiter.wait = Wait::Delayed(ticket.id);
        let owner = &mut self.owners[waiter.owner];
        owner.delayed.push_back(&mut self.waiters, ticket.waiter);
        owner.waker.take()
    }

    pub(super) fn next_delayed(&mut self, owner: Key) -> Option<Ticket> {
        let delayed = &mut self.owners.get_mut(owner)?.delayed;
        let key = delayed.first()?;
        let id = self.waiters[key].wait.job()?;
        delayed.remove(&mut self.waiters, key);
        self.waiters[key].wait = Wait::Notified(id);
        Some(Ticket { waiter: key, id })
    }
}
