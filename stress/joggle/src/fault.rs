//! Choosing when faults strike.

use crate::runtime::{self, within};
use joggle_abi::{Fault, Request, Scope};
use std::ops::{Bound, RangeBounds};

/// Which calls a [`Script`] fails. They are counted from 1, from when it begins, over all threads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Calls {
    first: u64,
    last: u64,
}

impl Calls {
    /// Every call.
    pub const ALL: Self = Self { first: 1, last: u64::MAX };

    /// Just that call.
    ///
    /// # Panics
    /// If `number` is 0.
    #[track_caller]
    pub fn nth(number: u64) -> Self {
        assert!(number > 0, "calls are counted from 1");
        Self::range(number..=number)
    }

    /// The calls in a range, such as `2..` or `1..=3`.
    pub fn range(numbers: impl RangeBounds<u64>) -> Self {
        let first = match numbers.start_bound() {
            Bound::Included(&first) => first.max(1),
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 1,
        };
        let last = match numbers.end_bound() {
            Bound::Included(&last) => last,
            Bound::Excluded(after) => after.saturating_sub(1),
            Bound::Unbounded => u64::MAX,
        };
        Self { first, last }
    }
}

/// Fails calls until it is dropped. Made by [`fail`].
#[derive(Debug)]
#[must_use = "the calls fail only until this is dropped"]
pub struct Script(u64);

impl Script {
    /// How many calls it has failed so far.
    pub fn fired(&self) -> u64 {
        runtime::request(Request::ScriptFired(self.0))
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        runtime::request(Request::EndScript(self.0));
    }
}

/// Fails the given calls in every run, whatever the attribute says.
///
/// ```no_run
/// use joggle::{Calls, Fault};
///
/// #[joggle::test]
/// fn the_second_thread_cannot_be_had() {
///     let _script = joggle::fail(Fault::Spawn, Calls::nth(2));
///     assert!(std::thread::Builder::new().spawn(|| ()).is_ok());
///     assert!(std::thread::Builder::new().spawn(|| ()).is_err());
/// }
/// ```
///
/// # Panics
/// Outside a marked test.
#[track_caller]
pub fn fail(fault: Fault, calls: Calls) -> Script {
    runtime::require_run();
    if fault == Fault::Alloc {
        runtime::require_malloc();
    }
    Script(runtime::request(Request::BeginScript { fault, first: calls.first, last: calls.last }))
}

/// Holds off the attribute's faults and spurious wakes, on every thread, while `work` runs. For a
/// test's own set-up.
///
/// # Panics
/// Outside a marked test.
#[track_caller]
pub fn without_faults<T>(work: impl FnOnce() -> T) -> T {
    runtime::require_run();
    within(Scope::WithoutFaults, work)
}

/// Lets the attribute's `alloc` fault strike, on every thread, while `work` runs.
///
/// Rust aborts when an ordinary allocation fails, so wrap only code that claims to survive failure.
/// An abort within it is a finding.
///
/// # Panics
/// Outside a marked test.
#[track_caller]
pub fn fallible_allocations<T>(work: impl FnOnce() -> T) -> T {
    runtime::require_run();
    runtime::require_malloc();
    within(Scope::FallibleAllocations, work)
}
