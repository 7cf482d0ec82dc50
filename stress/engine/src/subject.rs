//! What the engine needs from the thing that it tests.

use crate::catalogue::{Catalogue, Coverage};
use crate::digest::Digest;
use crate::plan::Plan;
use crate::seed::Seed;
use crate::trace::Trace;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A promise that a run broke.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    /// The clause, such as `A4`.
    pub clause: String,
    /// The check that fired, such as `lost-wake`. With the clause, it tells findings apart.
    pub cause: String,
    /// One sentence on what broke.
    pub message: String,
}

impl Violation {
    /// A violation from its three parts.
    pub fn new(clause: &str, cause: &str, message: impl Into<String>) -> Self {
        Self { clause: clause.to_owned(), cause: cause.to_owned(), message: message.into() }
    }

    /// Whether the two count as one finding.
    pub fn same_cause(&self, other: &Self) -> bool {
        self.clause == other.clause && self.cause == other.cause
    }
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    /// Nothing was wrong.
    Passed,
    /// The subject broke a promise.
    Broke(Violation),
    /// The lab could not judge the run, for the reason given.
    LabFailed(String),
}

/// How much a run keeps. Each level includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Detail {
    /// The verdict, the digest and the counts.
    Verdict,
    /// The choices and faults, spelled out.
    Plan,
    /// The steps.
    Trace,
}

/// The result of one run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// How it ended.
    pub verdict: Verdict,
    /// The fingerprint of its steps.
    pub digest: Digest,
    /// How many steps it took.
    pub steps: u64,
    /// What it reached.
    pub coverage: Coverage,
    /// A scripted plan that repeats it, from [`Detail::Plan`] up.
    pub plan: Option<Plan>,
    /// Its steps, with [`Detail::Trace`]. A subject that is not repeatable gives them on failure.
    pub trace: Option<Trace>,
}

impl Run {
    /// The violation, if there was one.
    pub fn violation(&self) -> Option<&Violation> {
        match &self.verdict {
            Verdict::Broke(violation) => Some(violation),
            _ => None,
        }
    }
}

/// How hard to search when shrinking or replaying. Counted, not timed, so that results repeat.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Effort {
    /// Schedules to try on each simpler case.
    pub tries: u64,
    /// Runs in all.
    pub runs: u64,
    /// Steps in all.
    pub steps: u64,
    /// How many more steps are a fair price for one choice fewer. Where steps are so fine that a
    /// trace hides most of them, it is the changes of thread that a reader has to follow.
    pub steps_per_choice: u64,
}

/// Something that the engine can search for bugs.
pub trait Subject {
    /// What one run does, spelled out so that a record outlives the generator.
    type Workload: Clone + Serialize + DeserializeOwned;

    /// The fault sites and probes.
    fn catalogue(&self) -> &Catalogue;

    /// The workload of the run with this seed.
    fn generate(&self, seed: Seed) -> Self::Workload;

    /// The name of the scenario, or test, that the run with this seed belongs to.
    fn scenario(&self, seed: Seed) -> String;

    /// Refuses a workload from a file that is past the subject's limits.
    fn validate(&self, _workload: &Self::Workload) -> Result<(), String> {
        Ok(())
    }

    /// The `nth` way to simplify `workload`, boldest first, or `None` when there are no more.
    /// Repeating simplifications must come to an end.
    fn simpler(&self, _workload: &Self::Workload, _nth: usize) -> Option<Self::Workload> {
        None
    }

    /// Runs a workload once.
    fn run(&mut self, workload: &Self::Workload, plan: &Plan, detail: Detail) -> Run;

    /// Whether [`run`](Self::run) gives the same steps for the same workload and plan.
    fn is_repeatable(&self) -> bool {
        true
    }

    /// Runs a workload in a way that is repeatable, for shrinking and replay.
    fn simulate(&mut self, workload: &Self::Workload, plan: &Plan, detail: Detail) -> Run {
        self.run(workload, plan, detail)
    }

    /// Whether failed runs have left so much behind that this process should be replaced.
    fn is_spent(&self) -> bool {
        false
    }

    /// How hard to search when shrinking or replaying.
    fn effort(&self) -> Effort {
        Effort { tries: 300, runs: 100_000, steps: 10_000_000, steps_per_choice: 0 }
    }
}
