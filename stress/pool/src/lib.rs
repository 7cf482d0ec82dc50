//! Tests Joggle's pool under the engine. This is the inside of the `joggle` command, and not stable.
//!
//! A seed becomes a finding like this. [`Lab`] draws a [`Workload`] from a scenario, and has a host
//! run it. The workload's script belongs to one of three subjects. The subject's *driver* performs
//! the script against the real pool and tells its *oracle* of every call, and a check that fails in
//! the oracle ends the run with a violation.
//!
//! | Module | Job |
//! |---|---|
//! | `services` | Subject: client threads that call the pool and the retirement service |
//! | `stage` | Subject: event loops with actors and futures |
//! | `drills` | Subject: runs without faults, in which every answer is known beforehand |
//! | `script`, `harness` | What the subjects' scripts and drivers share |
//! | [`hosts`] | What the pool runs on: a simulator, or real threads |
//! | `diagnosis` | What decides a failure, found by running it again |
//! | [`catalogue`](mod@catalogue) | The clauses, fault sites and probes that reports name |

pub mod catalogue;
mod check;
mod diagnosis;
mod drills;
mod harness;
pub mod hosts;
mod lab;
mod note;
#[cfg(test)]
mod ordering_tests;
mod script;
mod services;
mod stage;
mod workload;

pub use catalogue::{CLAUSES, Clause, catalogue};
pub use hosts::HostKind;
use joggle_promises::ledger;
pub use lab::Lab;
pub use note::{Item, Note};
pub use workload::Workload;

use joggle_engine::campaign;
use joggle_scenarios::Scenario;
use serde::{Deserialize, Serialize};
use std::io;

/// What records of the pool name as their subject.
pub const SUBJECT: &str = "pool";

/// What a worker process is told when it starts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Setup {
    /// Where to run.
    pub host: HostKind,
    /// What to draw workloads from. A worker that only replays needs none.
    pub scenarios: Vec<Scenario>,
    /// Whether a simulated load may read a stale value.
    pub memory_checks: bool,
}

/// The main function of a worker process, whose global allocator must be the instrumented one.
#[inline] // So that the hosts are compiled only into a program that serves.
pub fn serve() -> io::Result<()> {
    campaign::serve(|setup: Setup| {
        Lab::new(setup.host, setup.scenarios).with_memory_checks(setup.memory_checks)
    })
}
