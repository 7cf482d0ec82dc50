//! The Darwin adapter: fixed workers and a wake-only pipe around a lifecycle (clauses A and R).
//!
//! It uses only calls that Darwin has, and runs unchanged on Linux.

mod builder;
mod patience;
mod pool;
mod retirement;
mod wake;
mod worker;
mod workers;

pub use builder::{Builder, StartError};
pub use patience::{GaveUpReason, Patience, ShutdownToken};
pub use pool::{GaveUp, Pool, ShutdownMode, Stopped};
pub use retirement::{Retirement, StillHeld};
pub use wake::{Turn, WakeReader};
