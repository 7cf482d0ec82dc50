//! The clauses that only a host can see broken.

use super::LabHost;
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::Violation;
use joggle_pool::host::FdFlag;
use std::fmt;

/// Ends the run. The message is built here, where its memory cannot count against the pool.
#[cold]
pub(super) fn broken<H: LabHost>(clause: &str, cause: &str, message: impl fmt::Display) -> ! {
    let _masked = alloc::enter(Mode::Masked);
    H::fail(Violation::new(clause, cause, message.to_string()))
}

/// Fails if the pool has allocated, since the last check, where it must not (L14).
#[inline]
pub(crate) fn check_allocations<H: LabHost>() {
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

/// The pool has decided to end the process, though no fault of a campaign is fatal (A6).
pub(super) fn aborted<H: LabHost>(message: fmt::Arguments<'_>) -> ! {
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

/// The run used up its steps in the phase without faults.
pub(super) fn livelock() -> Violation {
    let message = "A thread keeps running and gets nowhere, with no faults and a fair schedule.";
    Violation::new("A6", "livelock", message)
}

/// A thread was lost to a panic (A3).
pub(super) fn escaped_panic() -> Violation {
    Violation::new("A3", "escaped-panic", "A panic unwound through the pool and ended a thread.")
}
