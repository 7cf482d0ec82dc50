//! Runs Joggle's pool under the engine. This is the inside of the `joggle` command, and not stable.
//!
//! | Module | Job |
//! |---|---|
//! | `workload` | What one run does, drawn from a scenario |
//! | `hosts` | What the pool runs on |
//! | `services` | Performs a workload on a host |
//! | `oracle` | Judges what the pool does |
//! | `stage` | The interpreter and the oracle for event loops |
//! | `drills` | Runs without faults, whose answers and costs are checked exactly |
//! | `sites`, `probes`, `clauses` | The faults, the hard cases and the promises, by name |
//! | `subject` | All of that as the engine's `Subject` |

mod clauses;
mod drills;
mod harness;
mod hosts;
mod note;
mod oracle;
mod probes;
#[cfg(feature = "shuttle")]
pub mod race;
mod services;
mod sites;
mod stage;
mod subject;
mod workload;

pub use clauses::{CLAUSES, Clause};

use joggle_engine::{Catalogue, campaign};
use joggle_scenarios::Scenario;
use serde::{Deserialize, Serialize};
use std::str::FromStr;
use std::{fmt, io};
use subject::Lab;

/// What records of the pool name as their subject.
pub const SUBJECT: &str = "pool";

/// What the pool runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostKind {
    /// Coroutines and virtual time. A seed fixes the whole run.
    Sim,
    /// OS threads and a real pipe. A seed fixes the workload and the faults.
    Native,
}

impl fmt::Display for HostKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Sim => "sim",
            Self::Native => "native",
        })
    }
}

impl FromStr for HostKind {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_named = |host: &Self| text.trim().eq_ignore_ascii_case(&host.to_string());
        [Self::Sim, Self::Native].into_iter().find(is_named).ok_or("the hosts are sim and native")
    }
}

/// What a worker process is told when it starts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Setup {
    /// Where to run.
    pub host: HostKind,
    /// What to draw workloads from. A worker that only replays needs none.
    pub scenarios: Vec<Scenario>,
}

/// The main function of a worker process, whose global allocator must be the instrumented one.
#[inline] // So that the hosts are compiled only into a program that serves.
pub fn serve() -> io::Result<()> {
    campaign::serve(|setup: Setup| Lab::new(setup.host, setup.scenarios))
}

/// Every fault site and probe.
pub fn catalogue() -> Catalogue {
    Catalogue {
        sites: sites::all(),
        probes: probes::NAMES.iter().map(|&name| name.into()).collect(),
        extents: Vec::new(),
    }
}
