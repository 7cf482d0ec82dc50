//! The memory model, against litmus tests and two independent statements of the rules.
//!
//! `JOGGLE_MEMORY_PROGRAMS` sets how many random programs each random test runs.

mod allocations;
mod atomics;
mod axioms;
mod links;
mod litmus;
mod naive;
mod programs;
mod races;
mod random_atomics;
mod random_races;
mod support;
