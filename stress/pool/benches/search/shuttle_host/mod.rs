//! The pool on shuttle, to compare speeds. It has shuttle's threads, locks, condition variables,
//! atomics and schedulers, and keeps no trace.
//!
//! Shuttle's runner would have to own the loop over runs. This does what that does, with one pool of
//! stacks for all runs, and without the runner's metrics and spans.

mod host;
mod lab_host;
mod pipe;
mod scheduler;
mod world;

pub(crate) use lab_host::LEFT_OUT;
pub(crate) use scheduler::SchedulerBySize;
pub(crate) use world::Shuttle;
