//! A summary as JUnit XML: a failed case for each finding, and a case for the campaign itself.

use super::words::Plain;
use crate::exit::Exit;
use crate::summary::Summary;
use crate::test_result::{TestResult, TestVerdict};
use maud::{PreEscaped, html};

/// The summary as JUnit XML. A campaign that was cut off, or whose lab failed, is an error.
pub fn junit(summary: &Summary) -> String {
    let unfinished = !summary.complete || !summary.lab_failures.is_empty();
    // A campaign that did its work by finding something has no case of its own to pass.
    let has_own_case = unfinished || (summary.exit() == Exit::Passed && summary.tests.is_empty());
    // A failed test is shown by its findings.
    let others: Vec<_> =
        summary.tests.iter().filter(|test| test.verdict != TestVerdict::Failed).collect();
    let unjudged = others.iter().copied().filter(|test| TestResult::is_unjudged(test)).count();
    let (failures, errors) = (summary.findings.len(), unjudged + usize::from(unfinished));
    let tests = failures + others.len() + usize::from(has_own_case);
    let time = format!("{:.3}", summary.seconds);
    let title = Plain(&summary.title);
    let properties = [
        ("seed", summary.seed.to_string()),
        ("shard", summary.shard.to_string()),
        ("commit", summary.commit.clone()),
        ("platform", summary.platform.clone()),
    ];
    html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites name="joggle" tests=(tests) failures=(failures) errors=(errors) time=(time) {
            testsuite name=(title) tests=(tests) failures=(failures) errors=(errors) time=(time) {
                properties {
                    @for (name, value) in properties.into_iter().chain(summary.figures()) {
                        property name=(name) value=(Plain(&value)) {}
                    }
                }
                @for finding in &summary.findings {
                    testcase classname=(title) name=(Plain(&finding.name())) {
                        failure type=(Plain(&finding.clause)) message=(Plain(&finding.message)) {
                            (finding)
                        }
                    }
                }
                @for test in &others {
                    testcase classname=(title) name=(Plain(&test.name)) {
                        @let [_, verdict, _, why] = test.cells();
                        @if test.is_unjudged() { error type=(verdict) message=(Plain(&why)) {} }
                        @if test.verdict == TestVerdict::Ignored { skipped {} }
                    }
                }
                @if has_own_case {
                    testcase classname=(title) name="campaign" time=(time) {
                        @if unfinished {
                            error message="The campaign was cut off, or the lab failed." {
                                @for why in &summary.lab_failures { (Plain(why)) "\n" }
                            }
                        }
                    }
                }
            }
        }
        "\n"
    }
    .into_string()
}
