//! The stage, through its public interface and on real threads.

mod actors;
mod budgets;
mod cleanup;
mod direct_jobs;
mod ending;
mod executors;
mod futures;
mod model;
mod support;
