//! The pool on the real operating system, filed by behaviour.

mod cancellation;
mod deadlines;
mod idle_workers;
mod lifecycle;
mod retirement;
mod shutdown;
#[path = "../support/mod.rs"]
mod support;
mod wake;
