//! Compares a lifecycle that has no workers with a plain model of its jobs, at any size.

mod driver;
mod model;
mod script;

pub(crate) use driver::run_bare;
pub(crate) use script::Bare;
