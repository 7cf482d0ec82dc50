//! A failure as it is reported.

use crate::record::Record;
use crate::replay::Replayed;
use crate::seed::Seed;
use crate::subject::Violation;
use crate::trace::Trace;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// One cause of failure, shown by the earliest run that had it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    /// The clause that broke.
    pub clause: String,
    /// The check that fired.
    pub cause: String,
    /// What broke.
    pub message: String,
    /// The scenario or test.
    pub scenario: String,
    /// The seed of the run.
    pub seed: Seed,
    /// The run's number in the campaign, from 0. A recorded failure has none.
    pub run: Option<u64>,
    /// How many runs had this cause.
    pub count: u64,
    /// The length of the failure after shrinking.
    pub steps: u64,
    /// Whether the record repeats the failure step for step.
    pub exact: bool,
    /// The record, unless it could not be written.
    pub record: Option<PathBuf>,
    /// The HTML timeline, once it has been written.
    pub timeline: Option<PathBuf>,
    /// Shell commands that reproduce it.
    pub commands: Vec<String>,
    /// The failure after shrinking. Empty if the run took its process down.
    pub trace: Trace,
}

impl Finding {
    /// One failure, of which nothing more is known yet.
    pub fn new(seed: Seed, Violation { clause, cause, message }: Violation) -> Self {
        Self {
            clause,
            cause,
            message,
            scenario: String::new(),
            seed,
            run: None,
            count: 1,
            steps: 0,
            exact: false,
            record: None,
            timeline: None,
            commands: Vec::new(),
            trace: Trace::default(),
        }
    }

    /// A record that has failed again, with this `violation`.
    pub fn replayed(record: &Record, violation: Violation, replayed: Replayed) -> Self {
        Self {
            scenario: record.scenario.clone(),
            exact: replayed.exact,
            steps: replayed.steps,
            trace: replayed.trace,
            ..Self::new(record.seed, violation)
        }
    }
}
