//! The result of a campaign, which every report is made from.

use crate::catalogue::{Catalogue, Coverage};
use crate::digest::Digest;
use crate::exit::Exit;
use crate::files::{self, FileError};
use crate::finding::Finding;
use crate::seed::Seed;
use crate::shard::Shard;
use crate::subject::Violation;
use crate::test_result::{TestResult, TestVerdict};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// One of the shards that a merged summary was made from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    /// Which shard.
    pub shard: Shard,
    /// Where it ran.
    pub platform: String,
    /// How many runs it made.
    pub runs: u64,
    /// How many findings it had.
    pub findings: u64,
    /// Whether it ran to its limit, and every run was judged.
    pub complete: bool,
}

/// The result of a campaign, or of one shard of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Summary {
    /// Always [`Summary::FORMAT`].
    pub format: String,
    /// The version of the format.
    pub version: u32,
    /// What was run, in words that the shards of one campaign share.
    pub title: String,
    /// When it was to end, such as `1000 runs` or `600s`.
    pub limit: String,
    /// The commit that was under test.
    pub commit: String,
    /// The operating system and processor.
    pub platform: String,
    /// The campaign's seed.
    pub seed: Seed,
    /// Which part of the campaign this is.
    pub shard: Shard,
    /// Whether a seed fixes the interleaving, and not only the workload and faults.
    pub repeatable: bool,
    /// Whether it ran to its limit.
    pub complete: bool,
    /// How many runs were made.
    pub runs: u64,
    /// How many of them were made twice and compared.
    pub repeated: u64,
    /// How many recorded failures were replayed first.
    pub recorded: u64,
    /// Steps in all runs.
    pub steps: u64,
    /// Wall time.
    pub seconds: f64,
    /// The workers' processor time, without shrinking.
    pub cpu_seconds: f64,
    /// The largest resident size of any worker.
    pub peak_worker_bytes: u64,
    /// The fingerprint of all traces.
    pub digest: Digest,
    /// For each kind of fault, how often it was injected.
    pub faults: BTreeMap<String, u64>,
    /// For each site, how often a fault was injected there.
    pub failpoints: BTreeMap<String, u64>,
    /// For each probe, how often it was reached.
    pub probes: BTreeMap<String, u64>,
    /// For each measure, its largest value in any run.
    #[serde(default)]
    pub extents: BTreeMap<String, u64>,
    /// The kinds, sites and probes whose count is 0.
    pub unreached: Vec<String>,
    /// Each cause of failure, earliest first.
    pub findings: Vec<Finding>,
    /// How each test fared. A single campaign has an entry only if it ended as unsupported or too
    /// long.
    #[serde(default)]
    pub tests: Vec<TestResult>,
    /// Advice for the user, printed at the end of the text. Each may have several lines.
    #[serde(default)]
    pub hints: Vec<String>,
    /// What went wrong with the lab itself.
    pub lab_failures: Vec<String>,
    /// The HTML page, once it has been written. The other reports are beside it.
    pub page: Option<PathBuf>,
    /// The shards, if this was merged from some.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
}

impl Summary {
    /// The `format` of every summary.
    pub const FORMAT: &str = "joggle-summary";
    /// The version that this release writes.
    pub const VERSION: u32 = 2;
    /// The largest summary file.
    pub const MAX_BYTES: u64 = 256 << 20;

    /// A campaign that has not begun.
    pub fn new(title: &str, commit: &str, seed: Seed, shard: Shard) -> Self {
        Self {
            format: Self::FORMAT.to_owned(),
            version: Self::VERSION,
            title: title.to_owned(),
            limit: String::new(),
            commit: commit.to_owned(),
            platform: format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH),
            seed,
            shard,
            repeatable: true,
            complete: false,
            runs: 0,
            repeated: 0,
            recorded: 0,
            steps: 0,
            seconds: 0.0,
            cpu_seconds: 0.0,
            peak_worker_bytes: 0,
            digest: Digest::default(),
            faults: BTreeMap::new(),
            failpoints: BTreeMap::new(),
            probes: BTreeMap::new(),
            extents: BTreeMap::new(),
            unreached: Vec::new(),
            findings: Vec::new(),
            tests: Vec::new(),
            hints: Vec::new(),
            lab_failures: Vec::new(),
            page: None,
            parts: Vec::new(),
        }
    }

    /// Reads a summary from its text.
    pub fn parse(text: &str) -> Result<Self, String> {
        let summary: Self = files::parse_versioned(text, Self::FORMAT, Self::VERSION)?;
        for (position, finding) in summary.findings.iter().enumerate() {
            if let Some(thread) = finding.trace.unnamed_thread() {
                return Err(format!("findings[{position}].trace: there is no thread {thread}"));
            }
        }
        Ok(summary)
    }

    /// Reads a summary file.
    pub fn load(path: &Path) -> Result<Self, FileError> {
        Self::parse(&files::read_text(path, Self::MAX_BYTES)?)
            .map_err(|cause| FileError::new(path, cause))
    }

    /// The verdict. A finding outranks trouble in the lab, and anything unfinished is no pass.
    pub fn exit(&self) -> Exit {
        if !self.findings.is_empty() {
            Exit::Found
        } else if self.is_sound() && !self.tests.iter().any(TestResult::is_unjudged) {
            Exit::Passed
        } else {
            Exit::LabFailed
        }
    }

    /// Whether it ran to its end with nothing wrong in the lab.
    pub(crate) fn is_sound(&self) -> bool {
        self.complete && self.lab_failures.is_empty()
    }

    /// This campaign as the result of the test `name`. It has none if it was interrupted, or the
    /// lab failed, before anything was learned.
    pub fn test_result(&self, name: &str) -> Option<TestResult> {
        let result = |verdict| TestResult::new(name, self.runs, verdict);
        let explained = |verdict, cause, message| TestResult { cause, message, ..result(verdict) };
        match (self.findings.first(), self.tests.first().cloned()) {
            (Some(Finding { clause, message, .. }), _) => {
                Some(explained(TestVerdict::Failed, Some(clause.clone()), Some(message.clone())))
            }
            (None, Some(test)) => Some(explained(test.verdict, test.cause, test.message)),
            (None, None) => self.is_sound().then(|| result(TestVerdict::Passed)),
        }
    }

    /// Adds `runs` to the finding with this cause, and says whether there is one.
    pub(crate) fn count_again(&mut self, violation: &Violation, runs: u64) -> bool {
        let cause = (&violation.clause, &violation.cause);
        let known = self.findings.iter_mut().find(|known| (&known.clause, &known.cause) == cause);
        known.map(|finding| finding.count += runs).is_some()
    }

    /// Adds counts to the named ones.
    pub fn add_coverage(&mut self, catalogue: &Catalogue, coverage: &Coverage) {
        for (site, fired) in catalogue.sites.iter().zip(&coverage.fired) {
            *self.faults.entry(site.kind.clone()).or_default() += fired;
            *self.failpoints.entry(site.name.clone()).or_default() += fired;
        }
        for (probe, reached) in catalogue.probes.iter().zip(&coverage.probes) {
            *self.probes.entry(probe.clone()).or_default() += reached;
        }
        self.add_extents(catalogue.extents.iter().cloned().zip(coverage.extents.iter().copied()));
        self.list_unreached();
    }

    fn add_extents(&mut self, extents: impl IntoIterator<Item = (String, u64)>) {
        for (name, value) in extents {
            let most = self.extents.entry(name).or_default();
            *most = value.max(*most);
        }
    }

    /// Adds the counts, extents and digest of another campaign, but not its findings or tests.
    pub fn add_counts(&mut self, other: Self) {
        let add = |total: &mut u64, more: u64| *total = total.saturating_add(more);
        add(&mut self.runs, other.runs);
        add(&mut self.repeated, other.repeated);
        add(&mut self.recorded, other.recorded);
        add(&mut self.steps, other.steps);
        for (counts, more) in [
            (&mut self.faults, other.faults),
            (&mut self.failpoints, other.failpoints),
            (&mut self.probes, other.probes),
        ] {
            more.into_iter().for_each(|(name, count)| add(counts.entry(name).or_default(), count));
        }
        self.add_extents(other.extents);
        self.repeatable &= other.repeatable;
        self.digest.merge(other.digest);
        self.cpu_seconds += other.cpu_seconds;
        self.peak_worker_bytes = self.peak_worker_bytes.max(other.peak_worker_bytes);
    }

    /// Makes `unreached` agree with the counts.
    pub fn list_unreached(&mut self) {
        let counts = self.faults.iter().chain(&self.failpoints).chain(&self.probes);
        self.unreached =
            counts.filter(|(_, count)| **count == 0).map(|(name, _)| name.clone()).collect();
    }
}
