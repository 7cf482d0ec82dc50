//! The simulated host: coroutines, a virtual clock and a modelled pipe. A plan fixes the whole run.
//!
//! There is a scheduling point before each lock, wait, notification, atomic and system call, and
//! after a worker is started. An unlock has none, since whatever follows it has its own.

mod actions;
mod host;
mod inspection;
mod kernel;
mod memory;
mod pipe;
mod sync;
mod threads;

pub use kernel::Sim;

pub(crate) use inspection::{Inspection, LockWait, inspect};
pub(crate) use kernel::{PROCESS_ID, Usage};
