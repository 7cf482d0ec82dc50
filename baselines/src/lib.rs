//! Measures what a process holds: threads, descriptors and memory.

pub mod alloc;
#[cfg(feature = "gate")]
pub mod gate;
