//! What the engine needs from the thing that it tests.

use crate::catalogue::{Catalogue, Coverage};
use crate::digest::Digest;
use crate::plan::Plan;
use crate::seed::Seed;
use crate::trace::Trace;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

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
    /// The run made a call that is not modelled. This ends its campaign with no verdict.
    Unsupported {
        /// The short cause, by which reports group tests.
        what: String,
        /// The whole explanation.
        message: String,
    },
    /// The run passed a limit on its length, with no evidence of a livelock. This ends its
    /// campaign with no verdict.
    TooLong(String),
    /// The run was abandoned at the [deadline](Subject::set_deadline). It is not counted.
    OutOfTime,
}

impl Verdict {
    /// Why the run neither passed nor failed, if it did neither.
    pub fn why_unjudged(&self) -> Option<&str> {
        match self {
            Self::Passed | Self::Broke(_) => None,
            Self::LabFailed(why) | Self::TooLong(why) => Some(why),
            Self::Unsupported { message, .. } => Some(message),
            Self::OutOfTime => Some("the time ran out before a run had ended"),
        }
    }
}

/// How much a run keeps. Each level includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Detail {
    /// The verdict, the digest and the counts.
    Verdict,
    /// A scripted plan with every choice and fault.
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

/// How hard to search when shrinking or replaying.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Effort {
    /// Schedules to try on each simpler case.
    pub tries: u64,
    /// Runs in all.
    pub runs: u64,
    /// Steps in all.
    pub steps: u64,
    /// How many extra steps shrinking accepts to remove one context switch. Where a trace hides most
    /// steps, the switches are what a reader has to follow.
    pub steps_per_choice: u64,
    /// The wall time of one whole shrink or replay search, after which the best case so far is
    /// kept. It is checked between runs. With `None`, the result is the same on any machine.
    pub time: Option<Duration>,
}

impl Default for Effort {
    fn default() -> Self {
        Self { tries: 300, runs: 100_000, steps: 10_000_000, steps_per_choice: 0, time: None }
    }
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

    /// The `nth` way to simplify `workload`, the largest change first, or `None` when there are no more.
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
        Effort::default()
    }

    /// Sets when the campaign ends. A run that is still going then may give
    /// [`Verdict::OutOfTime`]. There is no deadline while shrinking or replaying.
    fn set_deadline(&mut self, _deadline: Option<Instant>) {}

    /// Whether the last run showed that there is nothing to choose, so that every seed would give
    /// the same run. The campaign then ends.
    fn is_exhausted(&self) -> bool {
        false
    }

    /// The folders from which its traces name their files, so that a timeline can quote the lines.
    fn source_folders(&self) -> Vec<std::path::PathBuf> {
        Vec::new()
    }

    /// Sentences that help to understand a failure, for [`Trace::notes`]. It is called once for
    /// each finding, and may make more runs.
    fn diagnose(&mut self, _workload: &Self::Workload, _plan: &Plan) -> Vec<String> {
        Vec::new()
    }
}
