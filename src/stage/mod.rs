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
//! A job's entry carries the place and generation of its waiter, and is its own notice. The stage
//! keeps only what a worker must never touch: wakers, and which owner each waiter belongs to.

mod attachment;
mod board;
mod budget;
mod call;
mod cleanup;
mod driver;
mod error;
mod footprint;
mod handle;
mod notice;
mod owner;
mod places;
mod plan;
mod room;
mod router;
mod service;
mod start;
#[cfg(feature = "tokio")]
mod tokio;
mod waiter;
mod waiting;

#[cfg(feature = "tokio")]
pub use self::tokio::Tokio;
pub use attachment::{Attachment, Released};
pub use budget::{Budget, Charge, Meter, Scratch};
pub use call::Call;
pub use cleanup::CleanupHandle;
pub use driver::{Driver, Reactor};
pub use error::{CallError, Reason};
pub use footprint::Footprint;
pub use handle::StageHandle;
pub use notice::{Delivery, Notice, OwnerId, Ticket};
pub use owner::JobOwner;
pub use plan::{Allowances, MemoryPlan};
