//! Who is waiting for what. Bookkeeping only: wakers move in and out, and none runs here.

use super::attachment::Released;
use super::notice::{Notice, OwnerId, Ticket};
use super::places::{Key, Places};
use super::room::Room;
use super::waiter::{HeldLine, OwnedLine, Route, Wait, Waiter};
use crate::lifecycle::JobId;
use std::task::Waker;
use std::time::Instant;

#[derive(Default)]
pub(super) struct OwnerRecord {
    waiters: OwnedLine,
    delayed: HeldLine,
    /// The task that awaits a delayed notice.
    pub(super) waker: Option<Waker>,
    /// Its waiters are being cancelled, and it may have no new ones.
    pub(super) retiring: bool,
}

/// How far the stage has gone towards its end. It never goes back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Attached,
    Draining { deadline: Instant },
    Released(Released),
}

/// What a turn has to do about one completed job.
pub(super) enum Errand {
    Wake(Option<Waker>),
    Offer(Notice),
}

pub(super) struct Board {
    pub(super) owners: Places<OwnerRecord>,
    pub(super) waiters: Places<Waiter>,
    pub(super) room: Room,
    pub(super) phase: Phase,
    /// The last turn did not get to the end of its work.
    pub(super) leftovers: bool,
    /// The driver, while it sleeps.
    pub(super) driver: Option<Waker>,
    /// How many waiters are in [`Wait::Job`].
    in_flight: usize,
    /// The last place that was told that the service has shut down.
    swept: usize,
}

impl Board {
    pub(super) fn new() -> Self {
        Self {
            owners: Places::new(),
            waiters: Places::new(),
            room: Room::default(),
            phase: Phase::Attached,
            leftovers: false,
            driver: None,
            in_flight: 0,
            swept: 0,
        }
    }

    pub(super) fn is_live(&self, owner: Key) -> bool {
        !matches!(self.phase, Phase::Released(_))
            && self.owners.get(owner).is_some_and(|record| !record.retiring)
    }

    pub(super) fn has_jobs_in_flight(&self) -> bool {
        self.in_flight > 0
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
        self.leftovers || self.room.owes_a_call() || self.has_drained()
    }

    /// Adds a waiter to a live owner.
    pub(super) fn enlist(&mut self, owner: Key, route: Route) -> Key {
        let key = self.waiters.insert(Waiter::new(owner, route));
        self.owners[owner].waiters.push_back(&mut self.waiters, key);
        key
    }

    pub(super) fn admitted(&mut self, key: Key, id: JobId) {
        self.waiters[key].wait = Wait::Job(id);
        self.in_flight += 1;
    }

    /// Takes a waiter out of every line that it stands in.
    pub(super) fn discharge(&mut self, key: Key) -> Option<Waiter> {
        let &Waiter { owner, wait, .. } = self.waiters.get(key)?;
        let owner = &mut self.owners[owner];
        match wait {
            Wait::Room => self.room.leave(&mut self.waiters, key),
            Wait::Called => self.room.pass_on(),
            Wait::Job(_) => self.in_flight -= 1,
            Wait::Delayed(_) => owner.delayed.remove(&mut self.waiters, key),
            Wait::New | Wait::Overdue | Wait::Told(_) => {}
        }
        owner.waiters.remove(&mut self.waiters, key);
        self.waiters.remove(key)
    }

    pub(super) fn discharge_one_of(&mut self, owner: Key) -> Option<Waiter> {
        self.discharge(self.owners.get(owner)?.waiters.first()?)
    }

    /// Routes the notice of job `id`. A stale one, or one for a job that the stage did not submit,
    /// matches no waiter and does nothing (S3).
    pub(super) fn route(&mut self, key: Key, id: JobId) -> Option<Errand> {
        let waiter = self.waiters.get_mut(key).filter(|waiter| waiter.wait == Wait::Job(id))?;
        waiter.wait = Wait::Told(id);
        self.in_flight -= 1;
        let (owner, ticket) = (waiter.owner, Ticket { waiter: key, id });
        Some(match waiter.route {
            Route::Waker => Errand::Wake(waiter.waker.take()),
            // It must not overtake the notices that are already held back.
            Route::Mailbox if self.owners[owner].delayed.first().is_some() => {
                Errand::Wake(self.delay(ticket))
            }
            Route::Mailbox => Errand::Offer(Notice { owner: OwnerId(owner), ticket }),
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
        self.waiters[key].wait = Wait::Told(id);
        Some(Ticket { waiter: key, id })
    }

    /// The next job in flight, once the service has shut down and will name none of them.
    pub(super) fn next_stranded(&mut self) -> Option<(Key, JobId)> {
        while self.has_jobs_in_flight() {
            self.swept = (self.swept + 1) % self.waiters.extent();
            if let Some(key) = self.waiters.key_at(self.swept)
                && let Wait::Job(id) = self.waiters[key].wait
            {
                return Some((key, id));
            }
        }
        None
    }
}
