//! Shards add up to their campaign, and nothing less does.

use crate::support::*;
use crate::toy::Bug;
use joggle_engine::campaign::Campaign;
use joggle_engine::report::{self, Merged};
use joggle_engine::{Exit, Seed, Summary};
use std::fs;

fn passed(index: u32, count: u32) -> Summary {
    Summary { complete: true, runs: 1, ..Summary::new("title", "abc", SEED, shard(index, count)) }
}

fn merge(shards: &[Summary]) -> Summary {
    let root = folder();
    for (number, shard) in shards.iter().enumerate() {
        report::publish(&root.path().join(number.to_string()), shard, || shard.clone());
    }
    report::merge(&[root.path().to_owned()]).summary
}

#[track_caller]
fn assert_no_pass(shards: &[Summary], words: &str) {
    let merged = merge(shards);
    assert_eq!(merged.exit(), Exit::LabFailed);
    assert!(merged.lab_failures.iter().any(|why| why.contains(words)), "{merged}");
}

#[test]
fn shards_add_up_to_the_whole_campaign() {
    for bug in [Bug::None, Bug::LostUpdate, Bug::Abort] {
        let lab = Lab::new(bug);
        for index in 1..=3 {
            Campaign { shard: shard(index, 3), ..lab.campaign() }.run_and_publish();
        }
        // Naming a folder twice counts it once.
        let merged = report::merge(&[lab.out.path().to_owned(), lab.out.path().join(".")]);
        assert_eq!(outcome(&merged.summary), outcome(&lab.campaign().run()));
    }
}

#[test]
fn a_shard_that_is_missing_cut_off_doubled_or_foreign_is_no_pass() {
    assert_eq!(merge(&[passed(2, 2), passed(1, 2)]).exit(), Exit::Passed);
    assert_no_pass(&[], "no shard was found");
    assert_no_pass(&[passed(1, 2)], "shard 2 of 2 is missing");
    assert_no_pass(&[passed(2, u32::MAX)], "shards 1 and 3 to 4294967295 of");
    assert_no_pass(&[passed(1, 2), passed(2, 2), passed(2, 2)], "is also in");
    for (second, words) in [
        (Summary { complete: false, ..passed(2, 2) }, "did not run to its end"),
        (Summary { lab_failures: vec!["trouble".into()], ..passed(2, 2) }, "trouble"),
        (Summary { seed: Seed(8), ..passed(2, 2) }, "its seed is"),
        (Summary { commit: "def".into(), ..passed(2, 2) }, "its commit is"),
        (Summary { title: "other".into(), ..passed(2, 2) }, "its title is"),
        (Summary { limit: "1s".into(), ..passed(2, 2) }, "its limit is"),
        (passed(2, 3), "its number of shards is"),
    ] {
        assert_no_pass(&[passed(1, 2), second], words);
    }
}

#[test]
fn a_finding_outlives_trouble_in_the_other_shards() {
    let found = Summary { findings: vec![crate::samples::finding("a")], ..passed(3, 4) };
    assert_eq!(merge(&[passed(1, 3), found]).exit(), Exit::Found);
}

#[test]
fn a_damaged_summary_is_named() {
    let root = folder();
    let page = report::publish(root.path(), &passed(1, 1), || passed(1, 1)).page.unwrap();
    let file = page.with_file_name("summary.json");
    fs::write(&file, &fs::read(&file).unwrap()[..100]).unwrap();
    let Merged { summary, unreadable } = report::merge(&[root.path().to_owned()]);
    assert_eq!((summary.exit(), &unreadable[0].path), (Exit::LabFailed, &file));
}

#[test]
fn commands_follow_a_folder_that_has_moved() {
    let (lab, elsewhere) = (Lab::new(Bug::LostUpdate), folder());
    lab.campaign().run_and_publish();
    let moved = elsewhere.path().join("it's here");
    fs::rename(lab.out.path(), &moved).unwrap();
    let merged = report::merge(std::slice::from_ref(&moved)).summary;
    let finding = only_finding(&merged);
    let record = finding.record.as_ref().unwrap();
    assert!(record.starts_with(&moved) && record.is_file(), "{finding}");
    assert_eq!(shlex::split(&finding.commands[0]).unwrap(), ["replay", record.to_str().unwrap()]);
}

#[test]
fn a_test_has_the_worst_verdict_of_any_shard_and_the_runs_of_all() {
    use joggle_engine::{TestResult, TestVerdict::*};
    let shard = |index, verdict, most| Summary {
        tests: vec![TestResult::new("a", 2, Passed), TestResult::new("b", 3, verdict)],
        hints: vec!["hint".into()],
        extents: [("threads".into(), most)].into(),
        ..passed(index, 2)
    };
    let total = merge(&[shard(1, Unsupported, 7), shard(2, Passed, 5)]);
    assert_eq!(
        total.tests,
        [TestResult::new("a", 4, Passed), TestResult::new("b", 6, Unsupported)]
    );
    assert_eq!(
        (total.exit(), total.hints.len(), total.extents["threads"]),
        (Exit::LabFailed, 1, 7)
    );
}
