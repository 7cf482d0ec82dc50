//! A summary as JUnit XML: a case for each finding and each test, and one for the campaign itself.

use super::escape::Plain;
use crate::exit::Exit;
use crate::summary::Summary;
use crate::test_result::TestVerdict;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use std::time::Duration;

/// The summary as JUnit XML. A finding is a failure, and whatever has no verdict is an error.
pub fn junit(summary: &Summary) -> String {
    let plain = |text: &str| Plain(text).to_string();
    let unsuccessful = |kind, what: &str, message: &str, details: String| {
        let mut status = TestCaseStatus::non_success(kind);
        status.set_type(plain(what)).set_message(plain(message)).set_description(details);
        status
    };
    let mut suite = TestSuite::new(plain(&summary.title));
    let mut add = |name: &str, status| {
        let mut case = TestCase::new(plain(name), status);
        case.set_classname(plain(&summary.title));
        suite.add_test_case(case);
    };

    let mut tests = Vec::from_iter(&summary.tests);
    for finding in &summary.findings {
        // A test's first finding is its own case, so that CI can follow the test from run to run.
        let test = tests.iter().position(|test| test.name == finding.scenario);
        let name = test.map_or_else(|| finding.name(), |at| tests.remove(at).name.clone());
        let details = finding.to_string();
        add(
            &name,
            unsuccessful(NonSuccessKind::Failure, &finding.clause, &finding.message, details),
        );
    }
    for test in tests {
        let status = |kind| unsuccessful(kind, test.verdict.label(), test.why(), plain(test.why()));
        let status = match test.verdict {
            TestVerdict::Passed => TestCaseStatus::success(),
            TestVerdict::Ignored => TestCaseStatus::skipped(),
            TestVerdict::Failed => status(NonSuccessKind::Failure),
            TestVerdict::Unsupported | TestVerdict::TooLong => status(NonSuccessKind::Error),
        };
        add(&test.name, status);
    }
    if !summary.is_sound() {
        let message = "The campaign was cut off, or the lab failed.";
        let details = summary.lab_failures.iter().map(|why| plain(why) + "\n").collect();
        add("campaign", unsuccessful(NonSuccessKind::Error, "no verdict", message, details));
    } else if summary.exit() == Exit::Passed && summary.tests.is_empty() {
        add("campaign", TestCaseStatus::success());
    }

    let identity = [
        ("seed", summary.seed.to_string()),
        ("shard", summary.shard.to_string()),
        ("commit", summary.commit.clone()),
        ("platform", summary.platform.clone()),
    ];
    let properties = identity.into_iter().chain(summary.figures());
    let time = Duration::try_from_secs_f64(summary.seconds).unwrap_or_default();
    suite
        .set_time(time)
        .add_properties(properties.map(|(name, value)| (name.to_owned(), plain(&value))));
    let mut report = Report::new("joggle");
    report.set_time(time).add_test_suite(suite);
    report.to_string().expect("writing to memory does not fail")
}
