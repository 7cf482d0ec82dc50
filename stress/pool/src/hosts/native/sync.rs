//! The operating system's locks and condition variables, with their waits recorded in the table.

use super::context::{Native, after, current, left, unless_over};
use super::table::{Address, Sleep, Status, Until};
use crate::catalogue::LabSite;
use crate::hosts::clock::CLOCK_JUMP;
use crate::hosts::rules::{self, BoundMutex, FirstUse};
use crate::note::{Shown, note};
use joggle_pool::host::{Host, Os};
use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::sync::{self, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

/// A wait may return spuriously, but no kernel does so this often in a row. Each notification can
/// also wake a waiter that it was not meant for, so those are not counted.
const MOST_EARLY_RETURNS: u32 = 100;

pub(crate) struct Mutex<T> {
    real: sync::Mutex<T>,
    first_use: FirstUse,
}

impl<T: Send> Mutex<T> {
    pub(super) fn new(value: T) -> Self {
        Self { real: Os::mutex(value), first_use: FirstUse::default() }
    }

    #[track_caller]
    pub(super) fn lock(&self) -> Guard<'_, T> {
        // The first use is by the thread that made the lock, before any other can reach it.
        if self.first_use.touch::<Native>() {
            return self.acquire();
        }
        let cx = current();
        if cx.fires(LabSite::ClockJump) {
            std::thread::sleep(CLOCK_JUMP);
        }
        cx.point();
        let guard = self.acquire();
        cx.step(note!(Primitive, "locks"));
        guard
    }

    #[track_caller]
    fn acquire(&self) -> Guard<'_, T> {
        let cx = current();
        let real = match self.real.try_lock() {
            Ok(real) => real,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => {
                let until = Until::Unlocked(Address::of(self));
                let sleep = Sleep::new("a lock", until, None);
                cx.sleep_in(sleep, || Os::lock(&self.real))
            }
        };
        cx.locks.borrow_mut().push(Address::of(self));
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
    current().locks.borrow_mut().retain(|&held| held != lock);
}

/// The real wait uses the table's lock in place of the pool's. A thread is then waiting exactly when
/// the table says so, and every notification that the table counts does wake a thread.
pub(crate) struct Condvar {
    real: sync::Condvar,
    first_use: FirstUse,
    bound_mutex: BoundMutex,
}

impl Condvar {
    pub(super) fn new() -> Self {
        Self {
            real: Os::condvar(),
            first_use: FirstUse::default(),
            bound_mutex: BoundMutex::default(),
        }
    }

    #[track_caller]
    pub(super) fn wait<'a, T: Send>(
        &self,
        guard: Guard<'a, T>,
        timeout: Option<Duration>,
    ) -> Guard<'a, T> {
        let (mutex, mut guard) = (guard.mutex, Some(guard));
        self.first_use.touch::<Native>();
        self.bound_mutex.check::<Native>(Address::of(mutex).into());
        let cx = current();
        self.sleep(&mut || guard = None, after(timeout));
        let guard = mutex.acquire();
        cx.step(note!(Primitive, "wakes"));
        guard
    }

    #[track_caller]
    fn sleep(&self, unlock: &mut dyn FnMut(), timer: Option<Instant>) {
        let cx = current();
        cx.point();
        if cx.locks.borrow().len() > 1 {
            rules::check_unlocked::<Native>("sleeps");
        }
        cx.step(note!(Wait, "sleeps until it is notified").with(Shown::For(left(timer))));
        if cx.fires(LabSite::SpuriousWake) {
            unlock();
            return cx.point();
        }
        let (mut state, address) = (cx.state(), Address::of(self));
        let sequence = state.table.sequence();
        let until = Until::Notified(address);
        unlock();
        cx.suspend(&mut state, Status::Asleep(Sleep::new("a notification", until, timer)));
        let mut returns = 0;
        while !state.table.take_notification(address, sequence)
            && left(timer) != Some(Duration::ZERO)
        {
            let before = state.table.sequence();
            state = unless_over(Os::wait(&self.real, state, left(timer)));
            returns += u32::from(timer.is_some() && state.table.sequence().follows(before));
        }
        state.table.task(cx.task).status = Status::Running;
        drop(state);
        if returns > MOST_EARLY_RETURNS {
            let message = "The pool's timed wait keeps ending early, so its caller never sleeps.";
            rules::broken::<Native>("A8", "early-timeout", message);
        }
    }

    #[track_caller]
    pub(super) fn notify_one(&self) {
        self.notify(false);
    }

    #[track_caller]
    pub(super) fn notify_all(&self) {
        self.notify(true);
    }

    #[track_caller]
    fn notify(&self, everybody: bool) {
        if self.first_use.touch::<Native>() {
            return;
        }
        let cx = current();
        cx.point();
        let mut state = cx.state();
        let most = if everybody { usize::MAX } else { 1 };
        let step = match (everybody, state.table.notify(Address::of(self), most)) {
            (true, _) => note!(Primitive, "notifies every sleeper"),
            (false, true) => note!(Primitive, "notifies a sleeper"),
            (false, false) => note!(Primitive, "notifies, and nobody sleeps"),
        };
        state.recorder.step(cx.task, step, Some(Location::caller()));
        if everybody { Os::notify_all(&self.real) } else { Os::notify_one(&self.real) }
    }
}
