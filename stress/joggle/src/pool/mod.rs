//! Tests a thread pool with generated workloads, so that there is no test to write.
//!
//! Implement [`Pool`], and name the type in [`qualify!`]:
//!
//! ```no_run
//! use joggle::pool::{Job, Pool, Promise};
//! # mod threadpool {
//! #     pub struct ThreadPool;
//! #     impl ThreadPool {
//! #         pub fn new(_: usize) -> Self { Self }
//! #         pub fn execute(&self, _: impl FnOnce() + Send + 'static) {}
//! #         pub fn join(&self) {}
//! #     }
//! # }
//!
//! struct Adapter(threadpool::ThreadPool);
//!
//! impl Pool for Adapter {
//!     type Handle = ();
//!     const PROMISES: &[Promise] = &[Promise::DropDrains, Promise::FreesThreads];
//!
//!     fn start(workers: usize) -> Option<Self> {
//!         Some(Self(threadpool::ThreadPool::new(workers)))
//!     }
//!     fn submit(&self, job: Job) -> Option<()> {
//!         Some(self.0.execute(|| job.run()))
//!     }
//!     fn wait_idle(&self) {
//!         self.0.join()
//!     }
//! }
//!
//! joggle::pool::qualify!(my_pool: Adapter);
//! ```
//!
//! Every pool is held to these promises, and to the [`Promise`]s that it lists:
//!
//! - An accepted job runs once or is dropped once, and a refused one never runs.
//! - N workers can run N jobs at once, and never more, before and after a fault.
//! - A wait or a shutdown returns when it should, and not before.
//! - Nothing hangs.

mod actor;

pub use actor::Job;
pub use joggle_abi::pool::{Exception, Promise};

use crate::runtime::{self, within};
use actor::report;
use joggle_abi::pool::{Actor, Order, Report, Terms};
use joggle_abi::{Request, Resource, Scope};
use std::thread;
use std::time::Duration;

/// How Joggle uses a pool. Leave out the optional methods that it lacks, and they are not tested.
///
/// Dropping the adapter must drop the pool. No other call is under way then.
pub trait Pool: Send + Sync + Sized + 'static {
    /// What [`submit`](Self::submit) gives for a job. Use `()` if there is nothing.
    type Handle;

    /// What the pool promises, beyond what every pool must do.
    const PROMISES: &[Promise];

    /// Where it departs by design from what is expected of every pool.
    const EXCEPTIONS: &[Exception] = &[];

    /// How long it may take to start a job or end a wait, when it has nothing else to do. Time is
    /// virtual, so this matters only to a pool that sleeps or polls.
    const PATIENCE: Duration = Duration::from_secs(5);

    /// Starts a pool that runs up to `workers` jobs at once. Under a fault it may give `None`, or
    /// panic.
    fn start(workers: usize) -> Option<Self>;

    /// Has the pool call [`Job::run`]. `None` refuses the job, and so does a panic under a fault or
    /// after a shutdown. Any thread may call this, from a job or a job's destructor too.
    fn submit(&self, job: Job) -> Option<Self::Handle>;

    /// Lets go of a handle, without cancelling its job.
    fn detach(handle: Self::Handle) {
        drop(handle);
    }

    /// Waits until the job has ended, or will never run. It may pass on the job's panic.
    fn wait(&self, handle: Self::Handle) {
        report(Report::Missing);
        Self::detach(handle);
    }

    /// Asks that the job not run. `true` says that it has not started and never will.
    fn cancel(&self, handle: Self::Handle) -> bool {
        report(Report::Missing);
        Self::detach(handle);
        false
    }

    /// Waits until every job that was accepted before the call has ended.
    fn wait_idle(&self) {
        report(Report::Missing);
    }

    /// Shuts the pool down. It is called at most once, while other threads may be in other calls.
    fn shut_down(&self) {
        report(Report::Missing);
    }
}

/// Makes a module of tests for a [`Pool`]: `no_faults`, `panics`, one for each fault, and
/// `all_faults`, which has the panics and those faults together.
///
/// `qualify!(name: Type)` uses the faults `spawn`, `descriptors`, `eintr` and `full_pipe`. To choose
/// others, write `qualify!(name: Type, faults(spawn, alloc))`. Rust aborts when an ordinary
/// allocation fails, so `alloc` is only for a pool that claims to survive that once it has started.
#[doc(hidden)]
#[macro_export]
macro_rules! __qualify {
    ($name:ident: $pool:ty $(,)?) => {
        $crate::pool::qualify!($name: $pool, faults(spawn, descriptors, eintr, full_pipe));
    };
    ($name:ident: $pool:ty, faults($($fault:ident),* $(,)?) $(,)?) => {
        mod $name {
            #[allow(unused_imports)]
            use super::*;

            #[$crate::test]
            fn no_faults() {
                $crate::pool::check::<$pool>();
            }

            #[$crate::test]
            fn panics() {
                $crate::pool::check_with_panics::<$pool>();
            }

            $(#[$crate::test(faults($fault))]
            fn $fault() {
                $crate::pool::check::<$pool>();
            })*

            #[$crate::test(faults($($fault),*))]
            fn all_faults() {
                $crate::pool::check_with_panics::<$pool>();
            }
        }
    };
}
#[doc(inline)]
pub use __qualify as qualify;

/// Runs one generated workload on `P`, under the test's faults. Call it once, as the whole of a
/// marked test that needs settings of its own.
///
/// # Panics
/// Outside a marked test.
#[track_caller]
pub fn check<P: Pool>() {
    run::<P>(false);
}

/// As [`check`], and some jobs panic.
#[track_caller]
pub fn check_with_panics<P: Pool>() {
    run::<P>(true);
}

/// Threads come first, because one that is left explains the descriptors and bytes that it holds.
const FREED: [(Promise, Resource); 3] = [
    (Promise::FreesThreads, Resource::Threads),
    (Promise::FreesDescriptors, Resource::Descriptors),
    (Promise::FreesMemory, Resource::Bytes),
];

#[track_caller]
fn run<P: Pool>(jobs_panic: bool) {
    runtime::require_run();
    let terms = Terms {
        promises: P::PROMISES.iter().fold(0, |bits, &promise| bits | 1 << promise as u8),
        exceptions: P::EXCEPTIONS.iter().fold(0, |bits, &exception| bits | 1 << exception as u8),
        patience_nanos: P::PATIENCE.as_nanos().try_into().unwrap_or(u64::MAX),
        jobs_panic,
    };
    if P::PROMISES.contains(&Promise::FreesMemory) {
        runtime::require_malloc();
        within(Scope::WithoutFaults, || perform::<P>(terms, true));
    }
    let check = runtime::request(Request::BeginLeakCheck);
    if perform::<P>(terms, false) {
        for (_, resource) in FREED.into_iter().filter(|it| P::PROMISES.contains(&it.0)) {
            runtime::request(Request::AssertNoLeak(check, resource));
        }
    }
    runtime::request(Request::EndLeakCheck);
}

/// Performs a workload, and says whether it came to its end. The owner has a thread of its own, so
/// that its thread-locals go with it and this one is free to watch.
fn perform<P: Pool>(terms: Terms, is_warm_up: bool) -> bool {
    report(Report::Begin { terms, is_warm_up });
    let owner = spawn::<P>(Actor::Owner);
    matches!(report(Report::Audit), Order::Leave) && owner.join().is_ok()
}

fn spawn<P: Pool>(actor: Actor) -> thread::JoinHandle<()> {
    within(Scope::Exempt, || thread::spawn(move || actor::perform::<P>(actor)))
}
