//! Helpers for calling the pool and for judging what it did.

use crate::check::{Checked, require};
use crate::hosts::{LabHost, lock, rules};
use joggle_baselines::alloc::{self, Mode};
use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::Mutex;

/// A mutex for the lab's own state that costs nothing on a simulated host.
///
/// The closure of [`Self::with`] must not reach a scheduling point.
pub(crate) struct Exclusive<H, T> {
    /// Taken only where threads are real.
    real_lock: Mutex<PhantomData<H>>,
    value: RefCell<T>,
}

// SAFETY: the threads of a simulated host are all one OS thread, which alone sees what a run makes.
// On any other host, `real_lock` is held for as long as `value` is borrowed.
unsafe impl<H: LabHost, T: Send> Sync for Exclusive<H, T> {}

impl<H: LabHost, T> Exclusive<H, T> {
    pub(crate) fn new(value: T) -> Self {
        Self { real_lock: Mutex::default(), value: RefCell::new(value) }
    }

    #[inline]
    pub(crate) fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        let _guard = (!H::IS_SIMULATED).then(|| lock(&self.real_lock));
        let mut value = self.value.borrow_mut();
        action(&mut value)
    }
}

/// Ends the run if a check failed.
#[inline]
pub(crate) fn judge<H: LabHost, T>(checked: Checked<T>) -> T {
    checked.unwrap_or_else(|violation| H::fail(*violation))
}

/// Calls the pool where it may not allocate (L14).
#[inline]
pub(crate) fn without_allocating<H: LabHost, R>(call: impl FnOnce() -> R) -> R {
    let forbidden = alloc::enter(Mode::Forbidden);
    let result = call();
    drop(forbidden);
    rules::check_allocations::<H>();
    result
}

/// Calls the pool where it may allocate, and must in the end give it all back.
pub(crate) fn counted<R>(call: impl FnOnce() -> R) -> R {
    let _counted = alloc::enter(Mode::Counted);
    call()
}

/// Fails if the user's `code` is about to run under one of the pool's locks (L13).
#[inline]
pub(crate) fn check_unlocked<H: LabHost>(code: &str) -> Checked {
    require!(!H::holds_lock(), "L13", "user-code-under-lock", "{code} runs under the pool's lock.");
    Ok(())
}
