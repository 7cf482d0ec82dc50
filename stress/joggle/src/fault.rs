//! The faults that a test can ask for, and when they strike.

use crate::platform;
use std::ops::{Bound, RangeBounds};

/// Something that can go wrong. The attribute takes these names in snake case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// A futex wait, and so a condition variable, returns for no reason. Correct code must tolerate
    /// this, so it is the one fault that needs no asking for.
    Spurious,
    /// Starting a thread fails with `EAGAIN`.
    Spawn,
    /// Opening or duplicating a descriptor fails with `EMFILE`.
    Descriptors,
    /// A read, write, sleep or wait fails with `EINTR`.
    Eintr,
    /// A read or write on a pipe or stream socket pair moves fewer bytes than it could.
    ShortIo,
    /// A pipe or socket pair that holds anything is full: a write gets `EAGAIN`, or blocks until
    /// the reader has caught up. An empty one is never full.
    FullPipe,
    /// `malloc` returns null. Seeded and swept failures strike only within
    /// [`fallible_allocations`].
    Alloc,
    /// As a thread begins to wait or is woken, the clock jumps to the next deadline though threads
    /// could still run, as on a machine that is overloaded.
    Stall,
}

/// Which calls a [`Script`] fails. They are counted from 1, from when it begins, over all threads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Calls(Bound<u64>, Bound<u64>);

impl Calls {
    /// Every call.
    pub const ALL: Self = Self(Bound::Unbounded, Bound::Unbounded);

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
        Self(numbers.start_bound().cloned(), numbers.end_bound().cloned())
    }

    pub(crate) fn includes(self, number: u64) -> bool {
        (self.0, self.1).contains(&number)
    }
}

/// Fails calls until it is dropped. Made by [`fail`].
#[derive(Debug)]
#[must_use = "the calls fail only until this is dropped"]
pub struct Script(usize);

impl Script {
    /// How many calls it has failed so far.
    pub fn fired(&self) -> u64 {
        platform::script_fired(self.0)
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        platform::end_script(self.0);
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
pub fn fail(fault: Fault, calls: Calls) -> Script {
    Script(platform::begin_script(fault, calls))
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Scope {
    WithoutFaults,
    FallibleAllocations,
}

fn within<T>(scope: Scope, work: impl FnOnce() -> T) -> T {
    struct Leave(Scope);
    impl Drop for Leave {
        fn drop(&mut self) {
            platform::set_scope(self.0, false);
        }
    }
    platform::set_scope(scope, true);
    let _leave = Leave(scope);
    work()
}

/// Holds off the attribute's faults and spurious wakes, on every thread, while `work` runs. For a
/// test's own set-up.
///
/// # Panics
/// Outside a marked test.
pub fn without_faults<T>(work: impl FnOnce() -> T) -> T {
    within(Scope::WithoutFaults, work)
}

/// Lets the attribute's `alloc` fault strike, on every thread, while `work` runs.
///
/// Rust aborts when an ordinary allocation fails, so wrap only code that claims to survive failure.
/// An abort within it is a finding.
///
/// # Panics
/// Outside a marked test.
pub fn fallible_allocations<T>(work: impl FnOnce() -> T) -> T {
    within(Scope::FallibleAllocations, work)
}
