//! Measures what a process holds: threads, descriptors and memory.

pub mod alloc;
