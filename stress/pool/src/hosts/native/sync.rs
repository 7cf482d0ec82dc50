//! The operating system's locks and condition variables, with their waits written on the board.

use super::Native;
use super::board::{Address, At, Sleep, Status, Until};
use super::world::{Me, after, left, me, unless_over};
use crate::hosts::rules::{self, Lazy, Pairing};
use crate::note::note;
use crate::sites::LabSite;
use crate::workload::TICK;
use joggle_pool::host::{Host, Os};
use std::ops::{Deref, DerefMut};
use std::sync::{self, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

pub(crate) struct Mutex<T> {
    real: sync::Mutex<T>,
    lazy: Lazy,
}

impl<T: Send> Mutex<T> {
    pub(super) fn new(value: T) -> Self {
        Self { real: Os::mutex(value), lazy: Lazy::default() }
    }

    pub(super) fn lock(&self, at: At) -> Guard<'_, T> {
        // A first use is its maker's, before anybody else can see it.
        if self.lazy.touch::<Native>() {
            return me(|me| self.acquire(me, at));
        }
        me(|me| {
            if me.fires(LabSite::ClockJump) {
                std::thread::sleep(TICK);
            }
            me.point();
            let guard = self.acquire(me, at);
            me.step(note!(Primitive, "locks"), at);
            guard
        })
    }

    fn acquire(&self, me: &Me, at: At) -> Guard<'_, T> {
        let real = match self.real.try_lock() {
            Ok(real) => real,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => {
                let until = Until::Unlocked(Address::of(self));
                let sleep = Sleep { what: "a lock", until, timer: None, at: Some(at) };
                me.sleep_in(sleep, || Os::lock(&self.real))
            }
        };
        me.locks.borrow_mut().push(Address::of(self));
        Guard { real, mutex: self }
    }
}

pub(crate) struct Guard<'a, T> {
    real: MutexGuard<'a, T>,
    mutex: &'a Mutex<T>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.real
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.real
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        released(Address::of(self.mutex));
    }
}

fn released(lock: Address) {
    me(|me| me.locks.borrow_mut().retain(|&held| held != lock));
}

/// The real wait is made with the board's lock in place of the pool's. A thread is then in it
/// exactly when the board says so, and a notification that the board counts must wake somebody.
pub(crate) struct Condvar {
    real: sync::Condvar,
    lazy: Lazy,
    pairing: Pairing,
}

impl Condvar {
    pub(super) fn new() -> Self {
        Self { real: Os::condvar(), lazy: Lazy::default(), pairing: Pairing::default() }
    }

    pub(super) fn wait<'a, T: Send>(
        &self,
        guard: Guard<'a, T>,
        timeout: Option<Duration>,
        at: At,
    ) -> Guard<'a, T> {
        let (mutex, mut guard) = (guard.mutex, Some(guard));
        self.lazy.touch::<Native>();
        self.pairing.check::<Native>(Address::of(mutex).into());
        me(|me| {
            self.sleep(me, &mut || guard = None, after(timeout), at);
            let guard = mutex.acquire(me, at);
            me.step(note!(Primitive, "wakes"), at);
            guard
        })
    }

    fn sleep(&self, me: &Me, unlock: &mut dyn FnMut(), timer: Option<Instant>, at: At) {
        me.point();
        if me.locks.borrow().len() > 1 {
            rules::check_unlocked::<Native>("sleeps");
        }
        me.step(note!(Wait, "sleeps until it is notified"), at);
        if me.fires(LabSite::SpuriousWake) {
            unlock();
            return me.point();
        }
        let (mut state, this) = (me.state(), Address::of(self));
        let ticket = state.board.ticket();
        let until = Until::Notified(this);
        unlock();
        me.suspend(
            &mut state,
            Status::Asleep(Sleep { what: "a notification", until, timer, at: Some(at) }),
        );
        while !state.board.take_notification(this, ticket) && left(timer) != Some(Duration::ZERO) {
            state = unless_over(Os::wait(&self.real, state, left(timer)));
        }
        state.board.task(me.task).status = Status::Running;
    }

    pub(super) fn notify_one(&self, at: At) {
        self.notify(false, at);
    }

    pub(super) fn notify_all(&self, at: At) {
        self.notify(true, at);
    }

    fn notify(&self, everybody: bool, at: At) {
        if self.lazy.touch::<Native>() {
            return;
        }
        me(|me| {
            me.point();
            let mut state = me.state();
            let most = if everybody { usize::MAX } else { 1 };
            let step = match (everybody, state.board.notify(Address::of(self), most)) {
                (true, _) => note!(Primitive, "notifies every sleeper"),
                (false, true) => note!(Primitive, "notifies a sleeper"),
                (false, false) => note!(Primitive, "notifies, and nobody sleeps"),
            };
            state.journal.step(me.task, step, Some(at));
            if everybody { Os::notify_all(&self.real) } else { Os::notify_one(&self.real) }
        });
    }
}
