//! The result of replaying a record, for a terminal and as JSON.

use super::escape::Plain;
use super::style::Headline;
use super::words::Count;
use crate::digest::Digest;
use crate::exit::Exit;
use crate::finding::Finding;
use crate::record::Record;
use crate::replay::Replayed;
use crate::seed::Seed;
use crate::subject::Verdict;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

/// The result of a replay. Its JSON has the keys that scripts read from a campaign's.
#[derive(Debug, Serialize)]
pub struct Replay<'a> {
    #[serde(skip)]
    record: &'a Record,
    format: &'static str,
    version: u32,
    seed: Seed,
    fits: bool,
    runs: u64,
    seconds: f64,
    digest: Digest,
    faults: BTreeMap<String, u64>,
    unreached: Vec<String>,
    /// The failure, if there still is one.
    pub findings: Vec<Finding>,
    lab_failures: Vec<String>,
}

impl<'a> Replay<'a> {
    /// The result of a replay of `record` that took `time`.
    pub fn new(record: &'a Record, replayed: Replayed, time: Duration) -> Self {
        let mut replay = Self {
            record,
            format: "joggle-replay",
            version: 1,
            seed: record.seed,
            fits: replayed.fits,
            runs: replayed.searched + 1,
            seconds: time.as_secs_f64(),
            digest: replayed.digest,
            faults: replayed.faults.clone(),
            unreached: replayed.unreached.clone(),
            findings: Vec::new(),
            lab_failures: Vec::new(),
        };
        match replayed.verdict.clone() {
            Verdict::Passed => {}
            Verdict::Broke(how) => replay.findings.push(Finding::replayed(record, how, replayed)),
            other => replay.lab_failures.extend(other.why_unjudged().map(str::to_owned)),
        }
        replay
    }

    /// The verdict.
    pub fn exit(&self) -> Exit {
        match (&self.findings[..], &self.lab_failures[..]) {
            ([], []) => Exit::Passed,
            ([], _) => Exit::LabFailed,
            _ => Exit::Found,
        }
    }

    /// How the run compares with the record.
    fn fit(&self) -> &'static str {
        match (self.fits, self.record.digest) {
            (true, _) => "The run took the recorded steps.",
            (false, Some(_)) => "The recorded choices no longer fit the code: it took other steps.",
            (false, None) => "The record has no exact steps to compare this run with.",
        }
    }

    fn headline(&self) -> String {
        let others = Count(self.runs - 1, "other schedule");
        let recorded = (&self.record.clause, &self.record.cause);
        match (self.findings.first(), self.lab_failures.first()) {
            (Some(finding), _) if (&finding.clause, &finding.cause) != recorded => {
                "FAILED, for another cause than the recorded one".to_owned()
            }
            (Some(_), _) if self.runs > 1 => format!("FAILED again, in a search of {others}"),
            (Some(_), _) => "FAILED again".to_owned(),
            (None, Some(why)) => format!("NO VERDICT: {}", Plain(why)),
            (None, None) => format!("PASSED under the recorded choices and {others}"),
        }
    }
}

/// Every step of the failure, and then what it means.
impl Display for Replay<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Record { clause, cause, scenario, seed, commit, .. } = self.record;
        let at = if commit.is_empty() { String::new() } else { format!(", commit {commit}") };
        let origin = format!("{clause} ({cause}), scenario {scenario}, seed {seed}{at}");
        writeln!(f, "The record is of {}.\n", Plain(&origin))?;
        for finding in &self.findings {
            finding.trace.fmt(f)?;
            f.write_str(if finding.trace.steps.is_empty() { "" } else { "\n" })?;
            finding.write_output(f)?;
            finding.write_heading(f)?;
            finding.write_timeline(f)?;
        }
        writeln!(f, "{}", self.fit())?;
        if !self.unreached.is_empty() {
            writeln!(f, "It missed the recorded faults at {}.", Plain(&self.unreached.join(", ")))?;
        }
        Headline(self.exit(), self.headline()).fmt(f)
    }
}
