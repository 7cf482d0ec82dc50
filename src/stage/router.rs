//! The state that an attachment shares with its handles, and the turn that routes notices.
//!
//! Wakers, destructors and mailboxes may all call back into the stage, so none of them runs while
//! the board is borrowed.

use super::attachment::Released;
use super::board::{Board, Errand, OwnerRecord, Phase};
use super::error::Reason;
use super::notice::{Delivery, Notice};
use super::places::Key;
use super::service::Service;
use super::waiter::Route;
use crate::failpoint::{Site, attempt};
use crate::host::{Errno, Host};
use crate::lifecycle::{JobId, OpenError, ResourceError};
use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;
use std::task::Waker;
use std::time::Instant;

pub(super) struct Router<H: Host> {
    board: RefCell<Board>,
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
        let mut board = Board::new();
        board.waiters.try_reserve(max_jobs).or(Err(OpenError::OutOfMemory))?;
        board.owners.try_reserve(1).or(Err(OpenError::OutOfMemory))?;
        let owner = board.owners.insert(OwnerRecord::default());
        let router = Router { board: RefCell::new(board), service, host: PhantomData };
        Ok(Self { router: Rc::new(router), owner })
    }

    /// Reserves the record through which a job's notice will travel (S3).
    pub(super) fn enlist(&self, route: Route) -> Result<Key, Reason> {
        self.router.with(|board| {
            if !board.is_live(self.owner) {
                return Err(Reason::Retired);
            }
            if board.waiters.is_full() {
                let grow = || board.waiters.try_reserve(1).or(Err(Errno::ENOMEM));
                attempt::<H, _>(Site::AllocAdmission, grow).or(Err(ResourceError::OutOfMemory))?;
            }
            Ok(board.enlist(self.owner, route))
        })
    }
}

impl<H: Host> Clone for Scope<H> {
    fn clone(&self) -> Self {
        Self { router: Rc::clone(&self.router), owner: self.owner }
    }
}

fn wake(waker: Option<Waker>) {
    if let Some(waker) = waker {
        waker.wake();
    }
}

impl<H: Host> Router<H> {
    #[inline]
    pub(super) fn with<R>(&self, edit: impl FnOnce(&mut Board) -> R) -> R {
        edit(&mut self.board.borrow_mut())
    }

    /// Keeps `waker` where `slot` says, if that still exists.
    pub(super) fn remember(
        &self,
        waker: &Waker,
        slot: impl Fn(&mut Board) -> Option<&mut Option<Waker>>,
    ) {
        let kept = self.with(|board| slot(board)?.take());
        let mut waker = kept.filter(|kept| kept.will_wake(waker)).or_else(|| Some(waker.clone()));
        self.with(|board| slot(board).map(|slot| std::mem::swap(slot, &mut waker)));
    }

    /// Has a sleeping driver work out again when the next turn is due.
    pub(super) fn prompt(&self) {
        wake(self.with(|board| board.driver.take()));
    }

    fn prompt_if_due(&self) {
        if self.with(|board| board.is_due()) {
            self.prompt();
        }
    }

    /// Forgets a waiter, and gives its job if it had one.
    pub(super) fn discharge(&self, key: Key) -> Option<JobId> {
        let waiter = self.with(|board| board.discharge(key))?;
        self.prompt_if_due();
        waiter.wait.job()
    }

    /// Forgets a waiter and cancels its job.
    pub(super) fn abandon(&self, key: Key) {
        if let Some(id) = self.discharge(key) {
            self.service.abandon(id);
        }
    }

    /// Cancels all of an owner's waiters and frees its place (S4), adding them to `tally`.
    pub(super) fn retire(&self, owner: Key, tally: &mut Released) {
        self.with(|board| board.owners.get_mut(owner).map(|record| record.retiring = true));
        while let Some(waiter) = self.with(|board| board.discharge_one_of(owner)) {
            let running = waiter.wait.job().is_some_and(|id| self.service.abandon(id));
            tally.cancelled += 1;
            tally.still_running += usize::from(running);
            wake(waiter.waker);
        }
        wake(self.with(|board| board.owners.remove(owner)).and_then(|record| record.waker));
        self.prompt_if_due();
    }

    pub(super) fn released(&self) -> Option<Released> {
        match self.with(|board| board.phase) {
            Phase::Released(tally) => Some(tally),
            Phase::Attached | Phase::Draining { .. } => None,
        }
    }

    /// Cuts routing first, so that nothing new can start, and then retires every owner (S5).
    pub(super) fn release(&self) -> Released {
        if let Some(tally) = self.released() {
            return tally;
        }
        let mut tally = Released::default();
        self.with(|board| (board.phase, board.leftovers) = (Phase::Released(tally), false));
        for place in 0..self.with(|board| board.owners.extent()) {
            if let Some(owner) = self.with(|board| board.owners.key_at(place)) {
                self.retire(owner, &mut tally);
            }
        }
        self.with(|board| board.phase = Phase::Released(tally));
        tally
    }

    /// The earliest moment at which a turn has work that no wake will announce.
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        let (room, grace) =
            self.with(|board| (board.room.next_deadline(&board.waiters), board.grace_deadline()));
        let queue = self.released().is_none().then(|| self.service.next_deadline()).flatten();
        [room, grace, queue].into_iter().flatten().min()
    }

    /// Routes at most `quota` notices and calls at most `quota` waiters for room (S2). Gives the
    /// number of notices.
    pub(super) fn turn(&self, quota: usize, mut deliver: impl FnMut(Notice) -> Delivery) -> usize {
        if self.released().is_some() {
            return 0;
        }
        // If a mailbox or a waker panics, the rest is still due.
        self.with(|board| board.leftovers = true);
        if self.service.next_deadline().is_some_and(|deadline| deadline <= H::now()) {
            self.service.expire();
        }
        let notices = (0..quota).take_while(|_| self.route_one(&mut deliver).is_some()).count();
        self.count_freed_slots();
        let calls = (0..quota).take_while(|_| self.call_one().is_some()).count();
        let drain_is_over = self.with(|board| {
            board.leftovers = notices == quota || calls == quota;
            board.has_drained() || board.grace_deadline().is_some_and(|end| end <= H::now())
        });
        if drain_is_over {
            self.release();
        }
        notices
    }

    fn route_one(&self, deliver: &mut impl FnMut(Notice) -> Delivery) -> Option<()> {
        self.with(|board| board.has_jobs_in_flight()).then_some(())?;
        let (key, id) = match self.service.next_notice() {
            Some(notice) => (Key::from_tag(notice.owner), notice.id),
            None if self.service.has_shut_down() => {
                self.with(Board::next_stranded).map(|(key, id)| (Some(key), id))?
            }
            None => return None,
        };
        match self.with(|board| board.route(key?, id)) {
            Some(Errand::Wake(waker)) => wake(waker),
            Some(Errand::Offer(notice)) if deliver(notice) == Delivery::MailboxFull => {
                wake(self.with(|board| board.delay(notice.ticket)));
            }
            Some(Errand::Offer(_)) | None => {}
        }
        Some(())
    }

    fn count_freed_slots(&self) {
        let Some(seen) = self.with(|board| board.room.awaited_epoch()) else { return };
        match self.service.epoch_after(seen) {
            Some(epoch) => self.with(|board| board.room.count_up_to(epoch)),
            None => self.with(|board| board.room.call_everyone()),
        }
    }

    fn call_one(&self) -> Option<()> {
        let waker = self.with(|board| {
            let key = board.room.call(&mut board.waiters, H::now)?;
            Some(board.waiters[key].waker.take())
        })?;
        wake(waker);
        Some(())
    }
}
