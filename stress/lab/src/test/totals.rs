//! Adds the tests' campaigns up to one summary.

use super::suite::{LeftOut, Test};
use joggle_engine::{Finding, Summary, TestResult, TestVerdict, Verdict};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use std::collections::BTreeMap;
use std::time::Duration;

pub(super) struct Totals<'a> {
    tests: &'a [Test],
    /// The counts. The rest is kept by test, so that its order does not depend on timing.
    summary: Summary,
    by_label: BTreeMap<&'a str, Entry>,
    cpu_seconds_before: f64,
}

#[derive(Default)]
struct Entry {
    /// There is none if the search was interrupted, or the lab failed.
    result: Option<TestResult>,
    findings: Vec<Finding>,
    lab_failures: Vec<String>,
}

/// The processor time of all the child processes that have ended.
fn children_cpu_seconds() -> f64 {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN);
    usage.map_or(0.0, |it| (it.user_time() + it.system_time()).num_microseconds() as f64 / 1e6)
}

fn ran_out_of_time(result: &TestResult) -> bool {
    result.message.as_deref() == Verdict::OutOfTime.why_unjudged()
}

impl<'a> Totals<'a> {
    pub(super) fn new(tests: &'a [Test], unfinished: &Summary) -> Self {
        let entry = |test: &'a Test| {
            let result = test.left_out.map(|why| TestResult {
                cause: (why == LeftOut::Skipped).then(|| "skipped in Cargo.toml".to_owned()),
                ..TestResult::new(&test.label, 0, TestVerdict::Ignored)
            });
            (test.label.as_str(), Entry { result, ..Entry::default() })
        };
        Self {
            tests,
            summary: Summary { complete: true, ..unfinished.clone() },
            by_label: tests.iter().map(entry).collect(),
            cpu_seconds_before: children_cpu_seconds(),
        }
    }

    fn result(&self, test: &Test) -> Option<&TestResult> {
        self.by_label[test.label.as_str()].result.as_ref()
    }

    pub(super) fn has_finding(&self) -> bool {
        self.by_label.values().any(|entry| !entry.findings.is_empty())
    }

    pub(super) fn runs(&self, test: &Test) -> u64 {
        self.result(test).map_or(0, |result| result.runs)
    }

    /// A word for how the test has fared so far.
    pub(super) fn outcome(&self, test: &Test) -> &'static str {
        match self.result(test).map(|result| result.verdict) {
            Some(TestVerdict::Passed) => "ok",
            Some(TestVerdict::Failed) => "FAILED",
            Some(TestVerdict::Unsupported) => "UNSUPPORTED",
            Some(TestVerdict::TooLong) => "TOO LONG",
            Some(TestVerdict::Ignored) => "ignored",
            None => "NO VERDICT",
        }
    }

    /// Whether more runs of the test could still say something new.
    pub(super) fn is_open(&self, test: &Test, keep_going: bool) -> bool {
        self.result(test).is_some_and(|result| match result.verdict {
            TestVerdict::Passed => true,
            TestVerdict::Failed => keep_going,
            _ => ran_out_of_time(result),
        })
    }

    /// Notes that the time was up before the test's turn.
    pub(super) fn miss(&mut self, test: &'a Test) {
        self.by_label.entry(&test.label).or_default().result.get_or_insert_with(|| TestResult {
            message: Some("the time ran out before its turn".to_owned()),
            ..TestResult::new(&test.label, 0, TestVerdict::TooLong)
        });
    }

    /// Adds one campaign of a test. Two tests that fail alike are still two findings.
    pub(super) fn add(&mut self, test: &'a Test, mut summary: Summary) {
        let label = &test.label;
        let entry = self.by_label.entry(label).or_default();
        entry.result = match (entry.result.take(), summary.test_result(label)) {
            // A turn that was too short for a whole run says nothing against another turn.
            (Some(old), Some(new)) if ran_out_of_time(&new) => Some(old),
            (Some(old), new) if ran_out_of_time(&old) => new,
            (Some(mut old), Some(new)) => {
                old.merge(new);
                Some(old)
            }
            (Some(old), None) => Some(old).filter(|old| old.verdict == TestVerdict::Failed),
            (None, new) => new,
        };
        // A search that ends at its first finding has done all that was asked of it.
        self.summary.complete &= summary.complete || !summary.findings.is_empty();
        entry.lab_failures.extend(summary.lab_failures.iter().map(|why| format!("{label}: {why}")));
        for finding in summary.findings.drain(..) {
            let cause = format!("{} in {label}", finding.cause);
            let is_same = |old: &&mut Finding| old.clause == finding.clause && old.cause == cause;
            match entry.findings.iter_mut().find(is_same) {
                Some(old) => old.count += finding.count,
                None => entry.findings.push(Finding { cause, scenario: label.clone(), ..finding }),
            }
        }
        // Only a fault that the test asked for is missed if it never struck. A kind is one site.
        let is_asked = |kind: &str| test.settings.faults.iter().any(|fault| fault.name() == kind);
        summary.faults.retain(|kind, count| *count > 0 || is_asked(kind));
        summary.failpoints.clear();
        self.summary.add_counts(summary);
    }

    pub(super) fn finish(mut self, elapsed: Duration) -> Summary {
        let mut summary = self.summary;
        for entry in self.tests.iter().filter_map(|test| self.by_label.remove(&*test.label)) {
            summary.complete &= entry.result.is_some();
            summary.tests.extend(entry.result);
            summary.findings.extend(entry.findings);
            summary.lab_failures.extend(entry.lab_failures);
        }
        summary.seconds = elapsed.as_secs_f64();
        // Campaigns that overlap each count the other's workers too.
        let all_workers = children_cpu_seconds() - self.cpu_seconds_before;
        summary.cpu_seconds = summary.cpu_seconds.min(all_workers);
        summary.list_unreached();
        summary
    }
}
