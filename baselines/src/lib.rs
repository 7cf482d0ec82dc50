//! Measures what a process holds: threads, descriptors and memory.

pub mod alloc;
#[cfg(feature = "check")]
pub mod check;
#[cfg(feature = "gate")]
pub mod gate;
