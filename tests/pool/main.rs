//! The pool on the real operating system, filed by behaviour.

mod brief_jobs;
mod cancellation;
mod deadlines;
mod lifecycle;
mod retirement;
mod shutdown;
#[path = "../support/mod.rs"]
mod support;
mod wake;
