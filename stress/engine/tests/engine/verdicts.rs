//! Runs that neither pass nor fail, and what a subject can add to a finding.

use crate::stub::{Behaviour, broke};
use crate::support::*;
use crate::toy::Bug;
use joggle_engine::campaign::{Campaign, Limit};
use joggle_engine::*;
use std::time::Duration;

const ENDLESS: Limit = Limit::Runs(u64::MAX);

#[test]
fn a_run_that_cannot_be_judged_ends_its_campaign_with_no_verdict() {
    let unsupported = Verdict::Unsupported { what: "fork".into(), message: "why".into() };
    for (verdict, wanted, cause) in [
        (unsupported, TestVerdict::Unsupported, Some("fork")),
        (Verdict::TooLong("why".into()), TestVerdict::TooLong, None),
    ] {
        let lab = Lab::stub(Behaviour::At(SEED.for_run(40), verdict));
        let summary = Campaign { limit: ENDLESS, ..lab.campaign() }.run();
        let test = summary.test_result("name").unwrap();
        assert_eq!((summary.exit(), test.verdict), (Exit::LabFailed, wanted), "{summary}");
        assert_eq!((test.cause.as_deref(), test.message.as_deref()), (cause, Some("why")));
        assert!(summary.to_string().contains("  - stub: why"), "{summary}");
    }
}

#[test]
fn a_run_abandoned_at_the_deadline_is_not_counted() {
    let lab = Lab::stub(Behaviour::At(SEED.for_run(40), Verdict::OutOfTime));
    let limit = Limit::Time(Duration::from_secs(3600));
    let summary = Campaign { limit, jobs: 1.try_into().unwrap(), ..lab.campaign() }.run();
    assert_eq!((summary.exit(), summary.runs), (Exit::Passed, 40), "{summary}");

    let lab = Lab::stub(Behaviour::UntilDeadline);
    let limit = Limit::Time(Duration::from_millis(20));
    let summary = Campaign { limit, ..lab.campaign() }.run();
    assert_eq!((summary.exit(), summary.runs), (Exit::LabFailed, 0), "{summary}");
    assert_eq!(summary.test_result("name").unwrap().verdict, TestVerdict::TooLong);
}

#[test]
fn a_subject_with_no_choice_has_one_run() {
    for (verdict, wanted) in
        [(Verdict::Passed, TestVerdict::Passed), (broke("no"), TestVerdict::Failed)]
    {
        let lab = Lab::stub(Behaviour::Exhausted(verdict));
        let summary =
            Campaign { limit: ENDLESS, jobs: 5.try_into().unwrap(), ..lab.campaign() }.run();
        assert_eq!((summary.runs, summary.repeated, summary.complete), (1, 0, true), "{summary}");
        assert_eq!(summary.test_result("name").unwrap().verdict, wanted);
        assert!(summary.findings.iter().all(|finding| finding.count == 1));
    }
}

#[test]
fn a_finding_has_its_diagnosis_and_its_output_within_limits() {
    let lab = Lab::stub(Behaviour::Loud(1 << 20));
    let limit = Limit::Time(Duration::from_millis(1));
    let summary = Campaign { limit, ..lab.campaign() }.run();
    let finding = only_finding(&summary);
    let replayed = lab.launcher.replay(&record_of(finding)).unwrap();
    assert_eq!(replayed.trace, finding.trace);
    for report in [summary.to_string(), report::junit(&summary), report::timeline_page(finding)] {
        assert!(report.len() < 120_000, "{} bytes", report.len());
        for words in ["The deadline is None.", "first line", "bytes left out", "last line"] {
            assert!(report.contains(words), "{words}");
        }
    }
}

#[test]
fn shrinking_ends_at_its_time_limit_with_the_best_case_so_far() {
    let lab = Lab::stub(Behaviour::EndlessShrinking);
    assert!(only_finding(&lab.campaign().run()).exact);
}

#[test]
fn an_extent_is_the_largest_value_in_any_run() {
    let summary = Lab::new(Bug::None).campaign().run();
    let toy = crate::toy::Toy::new(Bug::None);
    let adds = |run| {
        toy.generate(SEED.for_run(run))
            .concat()
            .iter()
            .filter(|op| **op == crate::toy::Op::Add)
            .count()
    };
    assert_eq!(summary.extents["counter"], (0..RUNS).map(adds).max().unwrap() as u64);
}

#[test]
fn the_shortest_finding_comes_first_and_the_rest_are_folded_unless_of_other_tests() {
    let finding = |name, steps| Finding { steps, ..crate::samples::finding(name) };
    let findings = vec![finding("long", 9), finding("short", 4)];
    let mut summary = Summary { findings, ..Summary::new("title", "", SEED, Shard::WHOLE) };
    let folded = |summary: &Summary| {
        [
            summary.to_string().matches("the same bug").count(),
            report::markdown(summary).matches("<details>").count(),
            report::campaign_page(summary).matches("class=\"finding\">").count(),
        ]
    };
    assert!(summary.to_string().starts_with("FINDING short"), "{summary}");
    assert_eq!(folded(&summary), [1; 3]);
    summary.tests = ["long", "short"].map(|it| TestResult::new(it, 1, TestVerdict::Failed)).into();
    assert_eq!(folded(&summary), [0; 3]);
}
