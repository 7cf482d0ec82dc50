//! Runs a test of unmodified threaded code under seeded schedules and faults.
//!
//! Add this crate as a dev-dependency, mark a test, and run `joggle test`. Threads, locks, atomics,
//! pipes, `poll` and `epoll` are scheduled under virtual time, in your dependencies too. A panic,
//! hang, livelock or crash is shrunk and comes with a command that replays it.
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

// How a call travels: `hooks` catch it, `model` answers it, and `run` passes the baton between
// threads as the engine's scheduler says. `harness` forks one process for each run.
#![allow(clippy::test_attr_in_doctest)]

mod fault;
mod leaks;
mod marked;

// Not `cfg_select!`, whose modules `cargo fmt` does not find.
cfg_if::cfg_if! {
    if #[cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))] {
        mod harness;
        mod hooks;
        mod kernel;
        mod model;
        mod run;
        use harness as platform;
    } else {
        mod unsupported;
        use unsupported as platform;
    }
}

pub use fault::{Calls, Fault, Script, fail, fallible_allocations, without_faults};
pub use leaks::{Resource, assert_no_leaks, assert_no_leaks_of};

/// Marks a test whose schedules and faults Joggle searches.
///
/// | Option | Meaning |
/// |---|---|
/// | `faults(spawn, eintr, ..)` | Also inject these [faults](Fault), as each run's seed decides |
/// | `sweep(spawn, eintr, ..)` | Fail the 1st, 2nd, ... n-th such call, once and for good |
/// | `cpus = 4` | How many processors the test sees |
/// | `max_steps = 10_000_000` | A longer run is a livelock |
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
    pub use crate::marked::{Options, Test, Verdict};
    pub use crate::platform::run;
}
