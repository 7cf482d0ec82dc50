//! The pool on an event loop: one thread that runs futures or actors (clauses S).
//!
//! ```
//! # #[cfg(feature = "tokio")]
//! use joggle_pool::{Builder, stage::Driver};
//!
//! # #[cfg(feature = "tokio")]
//! #[tokio::main(flavor = "current_thread")]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let (_pool, attachment, stage) = Builder::new().attach(|path, _| std::fs::metadata(path))?;
//!     let mut driver = Driver::tokio(attachment)?;
//!     let metadata = driver.run_until(stage.call("/")).await???;
//!     assert!(metadata.is_dir());
//!     Ok(())
//! }
//! # #[cfg(not(feature = "tokio"))]
//! # fn main() {}
//! ```
//!
//! | Who | Holds | To |
//! |---|---|---|
//! | Whoever starts the loop | [`Pool`](crate::Pool), and [`Attachment`] or [`Driver`] | Take turns, drain, release, shut down |
//! | Code on the loop | [`StageHandle`], [`JobOwner`], [`CleanupHandle`] | Submit, take, cancel |
//! | The operation | [`Meter`] | Allocate within its [`Budget`] |
//!
//! A call travels like this:
//!
//! 1. [`Call`] adds a waiter to the stage's `registry`, and submits its job tagged with the waiter's
//!    key. If the pool is full, it first waits in the `wait_queue`.
//! 2. A worker completes the job, and the wake descriptor becomes readable.
//! 3. The event loop takes a turn, in which the `router` finds the waiter by its tag and wakes it.
//! 4. The future takes the outcome from the pool.
//!
//! So the stage keeps only what a worker must never touch: wakers, and each waiter's owner.

mod attachment;
mod budget;
mod call;
mod cleanup;
mod driver;
mod error;
mod footprint;
mod handle;
mod notice;
mod plan;
mod registration;
mod registry;
mod router;
mod service;
mod slot_map;
mod start;
#[cfg(feature = "tokio")]
mod tokio;
mod wait_queue;
mod waiter;

#[cfg(feature = "tokio")]
pub use self::tokio::Tokio;
pub use attachment::Attachment;
pub use budget::{Budget, Charge, Meter, Scratch};
pub use call::Call;
pub use cleanup::CleanupHandle;
pub use driver::{Driver, Reactor};
pub use error::{CallError, Reason};
pub use footprint::Footprint;
pub use handle::{JobOwner, StageHandle};
pub use notice::{Delivery, Notice, OwnerId, Ticket};
pub use plan::{Allowances, MemoryPlan};
pub use registry::Released;
