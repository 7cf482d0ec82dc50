//! State that the intercepted functions can reach, since they have no argument to carry it.
//!
//! It is used only in a process that the runtime has taken over. There one thread runs at a time,
//! and a change of thread synchronises.

use std::cell::{Cell, RefCell};

static ARE_ABANDONED: Word<bool> = Word::new(false);

/// Lets values be used though they are borrowed, so that a crash in mid-call can be reported.
///
/// # Safety
/// The frames that have borrowed them must never run again, and the process must make no more runs.
pub(crate) unsafe fn abandon_borrows() {
    ARE_ABANDONED.set(true);
}

#[cold]
#[track_caller]
fn assert_abandoned() {
    assert!(ARE_ABANDONED.get(), "a global is used twice at once");
}

/// A value that one module owns.
pub(crate) struct Global<T>(RefCell<Option<T>>);

// SAFETY: one thread runs at a time, as the module's header says.
unsafe impl<T> Sync for Global<T> {}

impl<T> Global<T> {
    pub(crate) const fn unset() -> Self {
        Self(RefCell::new(None))
    }

    pub(crate) const fn new(value: T) -> Self {
        Self(RefCell::new(Some(value)))
    }

    pub(crate) fn set(&self, value: T) {
        self.0.replace(Some(value));
    }

    pub(crate) fn is_set(&self) -> bool {
        self.0.borrow().is_some()
    }

    pub(crate) fn take(&self) -> Option<T> {
        self.0.take()
    }

    /// # Safety
    /// It must be set, and not be used otherwise while the reference lives.
    #[inline(always)]
    #[expect(clippy::mut_from_ref)]
    pub(crate) unsafe fn get_unchecked(&self) -> &mut T {
        // SAFETY: the caller's promise.
        unsafe { (*self.0.as_ptr()).as_mut().unwrap_unchecked() }
    }

    /// `action` must not change thread or end the run, or the next use panics.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        let mut borrowed = self.0.try_borrow_mut();
        let value = match &mut borrowed {
            Ok(value) => &mut **value,
            Err(_) => {
                assert_abandoned();
                // SAFETY: the frame that has borrowed it will never run again.
                unsafe { &mut *self.0.as_ptr() }
            }
        };
        action(value.as_mut().expect("it is set before a run begins"))
    }
}

/// The same, for a value that is cheap to copy.
pub(crate) struct Word<T>(Cell<T>);

// SAFETY: one thread runs at a time, as the module's header says.
unsafe impl<T> Sync for Word<T> {}

impl<T: Copy> Word<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(Cell::new(value))
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> T {
        self.0.get()
    }

    #[inline(always)]
    pub(crate) fn set(&self, value: T) {
        self.0.set(value);
    }

    #[inline(always)]
    pub(crate) fn replace(&self, value: T) -> T {
        self.0.replace(value)
    }

    pub(crate) fn as_ptr(&self) -> *mut T {
        self.0.as_ptr()
    }
}
