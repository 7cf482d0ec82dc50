//! How one test fared in a campaign.

use crate::subject::Verdict;
use serde::{Deserialize, Serialize};

/// The verdict on a test. When shards differ, the later variant wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestVerdict {
    /// It was not run.
    Ignored,
    /// Every run was judged, and none failed.
    Passed,
    /// A run did not end within the limits.
    TooLong,
    /// A run made a call that is not modelled.
    Unsupported,
    /// It has a finding.
    Failed,
}

/// One test's row in a summary.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestResult {
    /// The test. Its findings have this as their scenario.
    pub name: String,
    /// How many of its runs were judged.
    pub runs: u64,
    /// How it fared.
    pub verdict: TestVerdict,
    /// The short cause of the verdict, by which reports group tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The whole explanation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl TestResult {
    /// A result with no cause or message.
    pub fn new(name: impl Into<String>, runs: u64, verdict: TestVerdict) -> Self {
        Self { name: name.into(), runs, verdict, cause: None, message: None }
    }

    /// The result of a test with a run that was unsupported, too long or out of time.
    pub(crate) fn unjudged(name: String, verdict: &Verdict) -> Self {
        let message = verdict.why_unjudged().map(str::to_owned);
        let (verdict, cause) = match verdict {
            Verdict::Unsupported { what, .. } => (TestVerdict::Unsupported, Some(what.clone())),
            _ => (TestVerdict::TooLong, None),
        };
        Self { name, runs: 0, verdict, cause, message }
    }

    /// Whether it ran, and neither passed nor failed.
    pub fn is_unjudged(&self) -> bool {
        matches!(self.verdict, TestVerdict::Unsupported | TestVerdict::TooLong)
    }

    /// Its message, or else its cause, or else nothing.
    pub(crate) fn why(&self) -> &str {
        self.message.as_deref().or(self.cause.as_deref()).unwrap_or_default()
    }

    /// Adds the same test's result from another shard.
    pub fn merge(&mut self, other: Self) {
        let runs = self.runs.saturating_add(other.runs);
        if other.verdict > self.verdict {
            *self = other;
        }
        self.runs = runs;
    }
}
