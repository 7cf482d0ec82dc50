//! The sentences and figures that every form of report shares.

use super::table::Table;
use crate::exit::Exit;
use crate::finding::Finding;
use crate::shard::Shard;
use crate::summary::Summary;
use crate::test_result::{TestResult, TestVerdict};
use crate::trace::{Stuck, Trace};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};

/// How many unreached names a line gives before it only counts them.
const UNREACHED_NAMED: usize = 5;

pub(super) const INEXACT: &str =
    "No exact replay was found, so it may take several tries to see this again.";

/// A number with its thousands grouped.
pub(super) struct Number(pub(super) u64);

impl Display for Number {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            ..1000 => write!(f, "{}", self.0),
            _ => write!(f, "{},{:03}", Number(self.0 / 1000), self.0 % 1000),
        }
    }
}

/// A number of things, given by a noun whose plural adds an `s`: `1 run`, `1,000 runs`.
pub struct Count<'a>(pub u64, pub &'a str);

impl Display for Count<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}", Number(self.0), self.1, if self.0 == 1 { "" } else { "s" })
    }
}

impl Finding {
    /// Its clause and cause, which tell it from other findings.
    pub(super) fn name(&self) -> String {
        format!("{} ({})", self.clause, self.cause)
    }

    /// Where it was seen, and how often.
    pub(super) fn circumstances(&self) -> String {
        let mut parts = Vec::new();
        if !self.scenario.is_empty() {
            parts.push(format!("scenario {}", self.scenario));
        }
        parts.push(format!("seed {}", self.seed));
        if self.run.is_none() {
            parts.push("from a record".to_owned());
        }
        if self.run.is_some() || self.count > 1 {
            parts.push(Count(self.count, "failing run").to_string());
        }
        if self.steps > 0 {
            parts.push(Count(self.steps, "step").to_string());
        }
        parts.join(", ")
    }
}

impl Trace {
    pub(super) fn thread_name(&self, thread: usize) -> &str {
        self.threads.get(thread).map_or("?", String::as_str)
    }

    /// The threads that take a step, in the order that they started. A thread's lane is its
    /// position here.
    pub(super) fn lanes(&self) -> Vec<usize> {
        let mut threads: Vec<_> = self.steps.iter().map(|step| step.thread).collect();
        threads.sort_unstable();
        threads.dedup();
        threads
    }

    /// A sentence for each thing that is waited for at the end, with all who wait for it there.
    pub(super) fn waits(&self) -> Vec<String> {
        let mut groups: BTreeMap<_, Vec<&Stuck>> = BTreeMap::new();
        for stuck in &self.stuck {
            groups.entry((&stuck.waits_for, &stuck.location)).or_default().push(stuck);
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|group| group[0].thread);
        groups.iter().map(|group| self.wait_of(group)).collect()
    }

    fn wait_of(&self, group: &[&Stuck]) -> String {
        let names: Vec<_> = group.iter().map(|stuck| self.thread_name(stuck.thread)).collect();
        let verb = if names.len() == 1 { "waits" } else { "wait" };
        let Stuck { waits_for, location, .. } = group[0];
        let place = location.as_ref().map(|place| format!(", at {place}")).unwrap_or_default();
        format!("{} {verb} for {waits_for}{place}", list(&names, 4))
    }
}

/// `a, b and c`, or the first `most` and a count of the rest.
pub(super) fn list(names: &[impl AsRef<str>], most: usize) -> String {
    let mut shown: Vec<_> = names.iter().take(most).map(|name| name.as_ref().to_owned()).collect();
    match &names[shown.len()..] {
        [] => {}
        [only] => shown.push(only.as_ref().to_owned()),
        rest => shown.push(format!("{} more", rest.len())),
    }
    let last = shown.pop().unwrap_or_default();
    if shown.is_empty() { last } else { format!("{} and {last}", shown.join(", ")) }
}

impl TestVerdict {
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Ignored => "ignored",
            Self::Passed => "passed",
            Self::TooLong => "too long",
            Self::Unsupported => "unsupported",
            Self::Failed => "failed",
        }
    }
}

impl Summary {
    /// The verdict in one line.
    pub(super) fn headline(&self) -> String {
        let seed = self.seed;
        match self.exit() {
            Exit::Passed => format!("PASSED with seed {seed}"),
            Exit::Found => {
                format!("FAILED with seed {seed}: {}", Count(self.findings.len() as u64, "finding"))
            }
            _ if self.is_sound() => {
                let tests = self.tests.iter().filter(|test| test.is_unjudged()).count() as u64;
                format!("NO VERDICT with seed {seed}: {} could not be judged", Count(tests, "test"))
            }
            _ if self.lab_failures.is_empty() => {
                format!("NO VERDICT with seed {seed}: the campaign did not run to its end")
            }
            _ => {
                let problems = Count(self.lab_failures.len() as u64, "problem");
                format!("NO VERDICT with seed {seed}: {problems} in the lab")
            }
        }
    }

    /// What was run, on what and where.
    pub(super) fn subtitle(&self) -> String {
        let shard = (self.shard != Shard::WHOLE).then(|| format!("shard {}", self.shard));
        let commit = (!self.commit.is_empty()).then(|| format!("commit {}", self.commit));
        let [shard, commit] = [shard, commit].map(Option::unwrap_or_default);
        let parts = [&self.title, &self.limit, &shard, &commit, &self.platform];
        let given: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).cloned().collect();
        given.join(", ")
    }

    /// The findings, shortest first, each with whether a report should fold its steps away.
    ///
    /// One bug often breaks several checks, so only the shortest is shown in full. Each failed test
    /// has a shortest of its own.
    pub(super) fn ranked_findings(&self) -> Vec<(&Finding, bool)> {
        let mut findings = Vec::from_iter(&self.findings);
        findings.sort_by_key(|finding| (finding.steps == 0, finding.steps));
        let test_of =
            |finding: &Finding| self.tests.iter().position(|it| it.name == finding.scenario);
        let mut shown = BTreeSet::new();
        findings.into_iter().map(|finding| (finding, !shown.insert(test_of(finding)))).collect()
    }

    /// The tests with no verdict, under a heading for each cause, the largest group first.
    pub(super) fn unjudged_groups(&self) -> Vec<(String, Vec<&TestResult>)> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for test in self.tests.iter().filter(|test| test.is_unjudged()) {
            let cause = test.cause.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default();
            groups.entry(format!("{}{cause}", test.verdict.label())).or_default().push(test);
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(_, tests)| std::cmp::Reverse(tests.len()));
        groups
    }

    /// A row for each test, the worst verdict first.
    pub(super) fn test_table(&self) -> Table {
        let mut tests = Vec::from_iter(&self.tests);
        tests.sort_by_key(|test| std::cmp::Reverse(test.verdict));
        let rows = tests.into_iter().map(|test| {
            let runs = Number(test.runs).to_string();
            [test.name.clone(), test.verdict.label().to_owned(), runs, test.why().to_owned()]
        });
        Table::new(["Test", "Verdict", "Runs", "Cause"], 2..3, rows)
    }

    /// A row for each shard of a merged summary.
    pub(super) fn shard_table(&self) -> Table {
        let rows = self.parts.iter().map(|part| {
            let result = match (part.findings, part.complete) {
                (0, true) => "passed".to_owned(),
                (0, false) => "no verdict".to_owned(),
                (findings, _) => Count(findings, "finding").to_string(),
            };
            [part.shard.to_string(), part.platform.clone(), Number(part.runs).to_string(), result]
        });
        Table::new(["Shard", "Platform", "Runs", "Result"], 2..3, rows)
    }

    /// Such as `3 passed, 1 unsupported`.
    fn test_counts(&self) -> String {
        use TestVerdict::{Failed, Ignored, Passed, TooLong, Unsupported};
        let count = |verdict| self.tests.iter().filter(|test| test.verdict == verdict).count();
        let counts = [Passed, Failed, Unsupported, TooLong, Ignored].map(|it| (count(it), it));
        let present = counts.into_iter().filter(|(count, _)| *count > 0);
        let words = present.map(|(count, it)| format!("{} {}", Number(count as u64), it.label()));
        words.collect::<Vec<_>>().join(", ")
    }

    /// The three tables of counts, each with the noun for a row.
    pub(super) fn coverage(&self) -> [(&'static str, &BTreeMap<String, u64>); 3] {
        [("fault kind", &self.faults), ("failpoint", &self.failpoints), ("probe", &self.probes)]
    }

    /// The figures, each with its label. One that has nothing to say is left out.
    pub(super) fn figures(&self) -> Vec<(&'static str, String)> {
        let unless_zero = |count: u64, text: String| if count == 0 { String::new() } else { text };
        let fired = self.faults.iter().filter(|(_, count)| **count > 0);
        let faults: Vec<_> =
            fired.map(|(kind, count)| format!("{kind} {}", Number(*count))).collect();
        let coverage: Vec<_> = (self.coverage().into_iter())
            .filter(|(_, counts)| !counts.is_empty())
            .map(|(noun, counts)| reached(noun, counts))
            .collect();
        let extents: Vec<_> =
            self.extents.iter().map(|(name, most)| format!("{name} {}", Number(*most))).collect();
        let digest = match self.repeatable {
            true => self.digest.to_string(),
            false => "none: here a seed fixes workload and faults, not the interleaving".to_owned(),
        };
        let recorded = format!("{} replayed", Count(self.recorded, "earlier failure"));
        let shards = self.parts.len() as u64;
        let mut figures = vec![
            ("shards", unless_zero(shards, format!("{} on {}", Number(shards), self.platform))),
            ("tests", self.test_counts()),
            ("runs", self.throughput()),
            ("recorded", unless_zero(self.recorded, recorded)),
            ("faults", faults.join(", ")),
            ("coverage", coverage.join(", ")),
            ("largest", extents.join(", ")),
            ("unreached", list(&self.unreached, UNREACHED_NAMED)),
            ("digest", unless_zero(self.runs, digest)),
        ];
        figures.retain(|(_, text)| !text.is_empty());
        figures
    }

    fn throughput(&self) -> String {
        let mut text = format!("{} in {:.1} s", Number(self.runs), self.seconds);
        // In less time, the rate would mostly measure the start of a process.
        if self.cpu_seconds >= 0.1 {
            let rate = Number((self.runs as f64 / self.cpu_seconds) as u64);
            text += &format!(", {rate} per CPU-second");
        }
        if self.repeated > 0 {
            text += &format!(", {} repeated and compared", Number(self.repeated));
        }
        text
    }
}

/// Such as `3 of 4 probes`.
pub(super) fn reached(noun: &str, counts: &BTreeMap<String, u64>) -> String {
    let reached = counts.values().filter(|count| **count > 0).count();
    format!("{reached} of {}", Count(counts.len() as u64, noun))
}
