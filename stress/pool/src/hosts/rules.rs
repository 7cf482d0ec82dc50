//! The clauses that only a host can see broken.

use super::lab_host::LabHost;
use crate::catalogue::Probe;
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::{TaskId, Violation};
use joggle_pool::host::FdFlag;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// Ends the run. The message is built here, where its memory cannot count against the pool.
#[cold]
pub(crate) fn broken<H: LabHost>(clause: &str, cause: &str, message: impl fmt::Display) -> ! {
    let _masked = alloc::enter(Mode::Masked);
    H::fail(Violation::new(clause, cause, message.to_string()))
}

/// Fails if the pool has allocated, since the last check, where it must not (L14).
#[inline]
pub fn check_allocations<H: LabHost>() {
    if alloc::take_forbidden() {
        broken::<H>("L14", "allocation", "The pool allocated memory after it had started.");
    }
}

/// Fails if the caller is about to do `what` under a lock (L13).
#[inline]
pub(super) fn check_unlocked<H: LabHost>(what: &str) {
    if H::holds_lock() {
        broken::<H>("L13", "call-under-lock", format_args!("The pool {what} under a lock."));
    }
}

/// Fails if the caller is about to join `thread` under a lock (L13), or is that thread (A9).
pub(super) fn check_join<H: LabHost>(thread: TaskId) {
    check_unlocked::<H>("joins a thread");
    if thread == H::current() {
        broken::<H>("A9", "joins-itself", "A worker joins its own thread.");
    }
}

/// Marks the probe for a spin. Only a host can see one, because it is the only time that the pool yields.
pub(super) fn mark_spin<H: LabHost>() {
    H::probe(if H::role().is_some() { Probe::WorkerSpins } else { Probe::ReaderSpins }.into());
}

/// Models Darwin, where std's mutex and condition variable allocate when they are first used.
#[derive(Default)]
pub(super) struct FirstUse(AtomicBool);

impl FirstUse {
    /// Whether this is the first use.
    #[inline]
    pub(super) fn touch<H: LabHost>(&self) -> bool {
        let first = !self.0.load(Relaxed);
        if first {
            self.0.store(true, Relaxed);
            if alloc::enter(Mode::Masked).outer() == Mode::Forbidden {
                let message = "A lock or condition variable is first used after the pool has \
                               started, and on Darwin that allocates.";
                broken::<H>("L14", "first-use", message);
            }
        }
        first
    }
}

/// The number of the mutex that a condition variable was first used with, or 0 before that.
#[derive(Default)]
pub(super) struct BoundMutex(AtomicU64);

impl BoundMutex {
    #[inline]
    pub(super) fn check<H: LabHost>(&self, mutex: u64) {
        if ![0, mutex].contains(&self.0.load(Relaxed)) {
            let message = "A condition variable is used with two locks, which panics on Darwin.";
            broken::<H>("L13", "two-locks", message);
        }
        self.0.store(mutex, Relaxed);
    }
}

/// The pool has decided to end the process, though no fault of a campaign is fatal (A6).
pub fn aborted<H: LabHost>(message: fmt::Arguments<'_>) -> ! {
    broken::<H>("A6", "abort", format_args!("The pool aborted the process: {message}."))
}

/// The settings of one end of a pipe.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Flags(u8);

impl Flags {
    pub(super) fn set(&mut self, flag: FdFlag) {
        self.0 |= 1 << flag as u8;
    }

    /// Fails unless an end that is about to be used has every one of `needed` (A5).
    pub(super) fn require<H: LabHost>(self, end: &str, needed: &[FdFlag]) {
        if let Some(flag) = needed.iter().find(|&&flag| self.0 & (1 << flag as u8) == 0) {
            let message = format_args!("The pipe's {end} end is used without {flag:?}.");
            broken::<H>("A5", "descriptor-flags", message);
        }
    }
}

pub(super) const READ_FLAGS: &[FdFlag] = &[FdFlag::NonBlocking, FdFlag::CloseOnExec];
pub(super) const WRITE_FLAGS: &[FdFlag] =
    &[FdFlag::NonBlocking, FdFlag::CloseOnExec, FdFlag::NoSigPipe];

/// Every thread is asleep, the main one too.
pub(super) fn hang() -> Violation {
    Violation::new("L13", "hang", "No thread can ever run again.")
}

/// The run used up its steps in the phase without faults.
pub fn livelock() -> Violation {
    let message = "A thread keeps running and gets nowhere, with no faults and a fair schedule.";
    Violation::new("A6", "livelock", message)
}

/// A thread was lost to a panic (A3).
pub fn escaped_panic() -> Violation {
    Violation::new("A3", "escaped-panic", "A panic unwound through the pool and ended a thread.")
}
