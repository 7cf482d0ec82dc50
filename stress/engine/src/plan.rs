//! Everything that decides a run apart from its workload: drawn from a seed, or spelled out.

use crate::seed::Seed;
use crate::strategy::StrategyKind;
use serde::{Deserialize, Serialize};

/// The schedule and the faults of one run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// Which task runs when.
    pub schedule: Schedule,
    /// Which calls fail.
    pub faults: Faults,
}

impl Plan {
    /// The plan that a campaign gives the run with this seed.
    pub fn seeded(seed: Seed) -> Self {
        Self { schedule: Schedule::Seeded(seed), faults: Faults::Seeded(seed) }
    }
}

/// Which task runs when.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    /// The seed picks a strategy, and the strategy picks the tasks.
    Seeded(Seed),
    /// The given strategy picks the tasks.
    Strategy(StrategyKind, Seed),
    /// A task runs until it blocks or yields, and then the next in order does, except as listed.
    Scripted(Vec<Choice>),
}

/// One departure from the default order.
///
/// It is keyed by a task's own count of decisions, not the run's, so that removing one choice while
/// shrinking leaves the rest pointing at the same places in the code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    /// The task that was running.
    pub task: u32,
    /// How many decisions it had met before this one.
    pub at: u64,
    /// The task to run, or the position of the option to take.
    pub pick: u32,
}

/// Which calls fail.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Faults {
    /// The seed decides, among the sites that the workload allows.
    Seeded(Seed),
    /// These and no others.
    Scripted(Vec<Fault>),
}

/// One injected fault.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    /// The name of the site.
    pub site: String,
    /// The kind of fault.
    pub kind: String,
    /// Which pass of the site fails, counting from 1.
    pub hit: u64,
    /// Whether every later pass fails too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub onward: bool,
}
