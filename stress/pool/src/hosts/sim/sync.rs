//! Simulated locks, condition variables and atomics.
//!
//! A condition variable orders memory only through its lock, as std's does.

use super::actions::{block, operation};
use super::inspection;
use super::kernel::{LOCKS, Sim, YIELDS, after, check_not_forked, point, scheduler, step};
use super::memory::{self, Write};
use crate::catalogue::LabSite;
use crate::hosts::clock::CLOCK_JUMP;
use crate::hosts::lab_host::LabHost;
use crate::hosts::rules::{self, BoundMutex, FirstUse};
use crate::note::{Shown, note};
use joggle_engine::{Access, ObjectId, Scheduler, sim};
use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{self, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::time::Duration;

pub struct Mutex<T> {
    object: ObjectId,
    first_use: FirstUse,
    held: AtomicBool,
    contended: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: `acquire` uses the running simulation's thread-local state, and a run makes and uses its
// locks on that one OS thread. There `held` admits one guard at a time.
unsafe impl<T: Send> Sync for Mutex<T> {}

impl<T> Mutex<T> {
    pub(super) fn new(value: T) -> Self {
        Self {
            object: sim::with(Scheduler::object),
            first_use: FirstUse::default(),
            held: AtomicBool::new(false),
            contended: AtomicBool::new(false),
            value: UnsafeCell::new(value),
        }
    }

    #[inline]
    #[track_caller]
    pub(super) fn lock(&self) -> Guard<'_, T> {
        // The first use is by the thread that made the lock, before any other can reach it.
        if self.first_use.touch::<Sim>() {
            return self.acquire();
        }
        check_not_forked("takes a lock");
        if Sim::fires(LabSite::ClockJump) {
            scheduler(|scheduler| scheduler.advance_to(scheduler.now() + CLOCK_JUMP));
        }
        operation("locks", self.object, Access::Lock);
        let guard = self.acquire();
        step(note!(Primitive, "locks"));
        guard
    }

    #[inline]
    #[track_caller]
    fn acquire(&self) -> Guard<'_, T> {
        while self.held.load(Relaxed) {
            self.contended.store(true, Relaxed);
            block("a lock", self.object, None);
        }
        self.held.store(true, Relaxed);
        memory::acquire(self.object);
        inspection::locked(self.object);
        LOCKS.set(LOCKS.get() + 1);
        YIELDS.set(0);
        Guard(self)
    }
}

pub struct Guard<'a, T>(&'a Mutex<T>);

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this is the only guard of its mutex.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard of its mutex.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        memory::release(self.0.object);
        self.0.held.store(false, Relaxed);
        LOCKS.set(LOCKS.get() - 1);
        if self.0.contended.load(Relaxed) {
            self.0.contended.store(false, Relaxed);
            scheduler(|scheduler| scheduler.unblock_all(self.0.object));
        }
    }
}

pub struct Condvar {
    object: ObjectId,
    first_use: FirstUse,
    bound_mutex: BoundMutex,
    /// Whether a thread may be asleep on it.
    is_awaited: AtomicBool,
}

impl Condvar {
    pub(super) fn new() -> Self {
        let object = sim::with(Scheduler::object);
        Self {
            object,
            first_use: FirstUse::default(),
            bound_mutex: BoundMutex::default(),
            is_awaited: false.into(),
        }
    }

    #[track_caller]
    pub(super) fn wait<'a, T>(&self, guard: Guard<'a, T>, time: Option<Duration>) -> Guard<'a, T> {
        let (mutex, until) = (guard.0, after(time));
        self.first_use.touch::<Sim>();
        self.bound_mutex.check::<Sim>(mutex.object.0);
        operation("begins to wait for a notification", self.object, Access::Wait);
        drop(guard);
        rules::check_unlocked::<Sim>("sleeps");
        step(note!(Wait, "sleeps until it is notified").with(Shown::For(time)));
        if Sim::fires(LabSite::SpuriousWake) {
            point(mutex.object, Access::Lock);
        } else {
            self.is_awaited.store(true, Relaxed);
            block("a notification", self.object, until);
        }
        inspection::operation("wakes and locks", mutex.object, true);
        let guard = mutex.acquire();
        step(note!(Primitive, "wakes"));
        guard
    }

    #[track_caller]
    pub(super) fn notify_one(&self) {
        if !self.first_use.touch::<Sim>() {
            operation("notifies a sleeper", self.object, Access::Change);
            step(match scheduler(|scheduler| scheduler.unblock_one(self.object)) {
                Some(_) => note!(Primitive, "notifies a sleeper"),
                None => note!(Primitive, "notifies, and nobody sleeps"),
            });
        }
    }

    #[track_caller]
    pub(super) fn notify_all(&self) {
        if !self.first_use.touch::<Sim>() {
            operation("notifies every sleeper", self.object, Access::Change);
            if self.is_awaited.load(Relaxed) {
                self.is_awaited.store(false, Relaxed);
                scheduler(|scheduler| scheduler.unblock_all(self.object));
            }
            step(note!(Primitive, "notifies every sleeper"));
        }
    }
}

pub struct Atomic {
    object: ObjectId,
    value: AtomicU8,
}

impl Atomic {
    pub(super) fn new(value: u8) -> Self {
        Self { object: sim::with(Scheduler::object), value: AtomicU8::new(value) }
    }

    /// Not a step unless it is stale: the trace shows what the reader does with the value.
    #[inline]
    #[track_caller]
    pub(super) fn load(&self, ordering: Ordering) -> u8 {
        operation("loads an atomic", self.object, Access::Look);
        memory::load(self.object, ordering, self.value.load(Relaxed))
    }

    /// Gives the value that it held.
    #[inline]
    #[track_caller]
    pub(super) fn write(&self, how: Write, value: u8, ordering: Ordering) -> u8 {
        operation("writes an atomic", self.object, Access::Change);
        let old = self.value.load(Relaxed);
        memory::write(self.object, how, ordering, old, value);
        self.value.store(value, Relaxed);
        if old != value {
            step(note!(Primitive, "changes an atomic").with(Shown::Change(old, value)));
        }
        old
    }
}
