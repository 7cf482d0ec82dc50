//! Runs a test of unmodified threaded code under seeded schedules and faults.
//!
//! `joggle test` searches any crate's tests without this crate. Add it as a dev-dependency to give
//! a test its settings in an attribute, to script faults, to check for leaks, or to get a short
//! search from plain `cargo test`. A panic, hang, livelock, data race or crash is shrunk and comes
//! with a command that replays it.
//!
//! ```no_run
//! use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
//!
//! #[joggle::test]
//! fn both_increments_count() {
//!     let count = AtomicU32::new(0);
//!     let increment = || count.store(count.load(SeqCst) + 1, SeqCst);
//!     std::thread::scope(|scope| {
//!         scope.spawn(increment);
//!         scope.spawn(increment);
//!     });
//!     assert_eq!(count.into_inner(), 2);
//! }
//! ```
//!
//! Plain `cargo test` runs the same test with a short and weaker search. Marked tests run on x86-64
//! Linux with glibc, and are reported as ignored elsewhere.

#![allow(clippy::test_attr_in_doctest)]

mod fault;
mod leaks;
mod marked;
mod plain;
pub mod pool;
mod runtime;

pub use fault::{Calls, Script, fail, fallible_allocations, without_faults};
pub use joggle_abi::{Fault, Resource};
pub use leaks::{assert_no_leaks, assert_no_leaks_of};

/// Marks a test whose schedules and faults Joggle searches.
///
/// | Option | Meaning |
/// |---|---|
/// | `faults(spawn, eintr, ..)` | Also inject these [faults](Fault), as each run's seed decides |
/// | `sweep(spawn, eintr, ..)` | Fail the 1st, 2nd, ... n-th such call, once and for good |
/// | `cpus = 4` | How many processors the test sees |
/// | `max_steps = 2_000_000_000` | A run with more steps is too long, which is no verdict |
/// | `max_time = "30s"` | So is a run that uses more processor time |
/// | `max_delay = "10ms"` | A shorter sleep or timeout may pass before other threads have run |
/// | `allow_panics` | A panic on another thread is a finding only if it fails the test |
/// | `memory_checks = false` | No stale reads, and no check for data races |
/// | `allow_races("name", ..)` | Set aside the data races in these crates |
/// | `runs = 100` | The budget under plain `cargo test`. A sweep's default is 2 seeds |
///
/// The test may return a `Result`, and may have `#[ignore]`, `#[should_panic]` (every run must), or
/// a runtime's attribute such as `#[tokio::test]`.
///
/// ```compile_fail
/// #[joggle::test(faults(gremlins))]
/// fn an_unknown_fault() {}
/// ```
pub use joggle_macros::test;

/// For the attribute's expansion only.
#[doc(hidden)]
pub mod __private {
    pub use crate::marked::{Test, Verdict};
}
