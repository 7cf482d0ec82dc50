//! A bounded pool for blocking calls that reports to an event loop through a wake descriptor.
//!
//! A [`Pool`] runs one typed operation on a fixed set of workers. It allocates all its storage when
//! it starts, refuses work when it is full, and gives back whatever it did not run.
//!
//! ```
//! use joggle_pool::Builder;
//! use std::task::Poll;
//!
//! let (pool, mut wakes) = Builder::new()
//!     .max_workers(2)
//!     .max_jobs(16)
//!     .start(|path: &'static str, _job| std::fs::metadata(path))?;
//!
//! let id = pool.submit("/")?;
//! let metadata = loop {
//!     if let Poll::Ready(outcome) = pool.take_now(id)? {
//!         break outcome??;
//!     }
//!     // An event loop registers `wakes` with kqueue or epoll instead, and calls `drain`.
//!     wakes.wait(None);
//! };
//! assert!(metadata.is_dir());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Layer | Decides | Types |
//! |---|---|---|
//! | Lifecycle | Admission, identity, state, cancellation, shutdown | [`Handle`], [`Lifecycle`], [`RetirementHandle`] |
//! | Adapter | Threads and the wake pipe | [`Builder`], [`Pool`], [`Retirement`], [`WakeReader`] |
//! | Stage | Futures, owners and budgets on an event loop | [`stage`] |
//!
//! Labels such as L8 name the clauses of the pool's contract, which the manual lists.
//!
//! Inputs, outputs and resources may be destroyed on any thread. A forked child has the parent's
//! jobs but none of its workers: it may drop a pool, which then does nothing, and any other
//! use panics.

mod adapter;
mod contain;
pub mod failpoint;
mod fork;
#[doc(hidden)]
pub mod host;
mod lifecycle;
mod list;
mod not_clone;
mod site;
mod spin;
pub mod stage;

pub use adapter::{
    Builder, GaveUp, GaveUpReason, Patience, Pool, Retirement, ShutdownMode, ShutdownToken,
    StartError, StillHeld, Stopped, Turn, WakeReader,
};
pub use lifecycle::{
    Cancelled, CapacityEpoch, CleanupPanicked, Completion, Handle, IdError, JobContext, JobError,
    JobId, Leftover, Leftovers, Lifecycle, Limits, Notice, Notify, OpenError, Outcome, Owner,
    OwnerTag, Permit, Refusal, Refused, ResourceError, RetirementHandle, RetirementId, RunningJob,
    RunningJobCompletion, SubmitOptions,
};
