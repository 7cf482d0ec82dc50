//! Records and summaries on disk.

use crate::samples;
use crate::support::folder;
use crate::toy::{Bug, Toy};
use joggle_engine::*;
use proptest::prelude::*;
use serde_json::json;
use std::fs;
use std::path::Path;

const RECORD: &str = include_str!("data/record-1.json");
const SUMMARY: &str = include_str!("data/summary-1.json");

fn plan() -> impl Strategy<Value = Plan> {
    let seed = || any::<u64>().prop_map(Seed);
    let choice = any::<(u32, u64, u32)>().prop_map(|(task, at, pick)| Choice { task, at, pick });
    let fault = any::<(String, String, u64, bool)>().prop_map(|(site, kind, hit, onward)| Fault {
        site,
        kind,
        hit,
        onward,
    });
    let schedule = prop_oneof![
        seed().prop_map(Schedule::Seeded),
        seed().prop_map(|seed| Schedule::Strategy(StrategyKind::Pct, seed)),
        prop::collection::vec(choice, 0..5).prop_map(Schedule::Scripted),
    ];
    let faults = prop_oneof![
        seed().prop_map(Faults::Seeded),
        prop::collection::vec(fault, 0..5).prop_map(Faults::Scripted),
    ];
    (schedule, faults).prop_map(|(schedule, faults)| Plan { schedule, faults })
}

proptest! {
    #![proptest_config(crate::support::cases(64))]

    #[test]
    fn a_record_round_trips(plan in plan(), text in "(?s).*", word: u64, exact: bool) {
        let record = Record {
            scenario: text.clone(),
            seed: Seed(word),
            clause: text.clone(),
            cause: text.clone(),
            message: text.clone(),
            digest: exact.then(|| format!("{word:x}").try_into().unwrap()),
            workload: Json::of(&json!({ &text: [[word, -1], [], {}, { "a": [text, { "b": null }] }] })).unwrap(),
            plan,
            ..Record::parse(RECORD).unwrap()
        };
        let out = folder();
        let path = record.save(out.path()).unwrap();
        prop_assert_eq!(path.parent(), Some(out.path()));
        prop_assert_eq!(Record::load(&path).unwrap(), record);
    }

    #[test]
    fn a_summary_round_trips(text in "(?s).*", word: u64, seconds in 0.0..1e7, count in 1..u32::MAX) {
        let summary = Summary {
            seed: Seed(word),
            shard: crate::support::shard(count.div_ceil(2), count),
            steps: word,
            seconds,
            ..samples::summary(&text)
        };
        prop_assert_eq!(Summary::parse(&serde_json::to_string(&summary).unwrap()), Ok(summary));
    }
}

#[test]
fn a_record_of_version_1_still_fails_the_toy() {
    let record = Record::parse(RECORD).unwrap();
    let replayed = replay::replay(&mut Toy::new(Bug::LostUpdate), &record).unwrap();
    assert_eq!((replayed.verdict, replayed.fits), (Verdict::Broke(record.violation()), true));
}

#[test]
fn a_summary_of_version_1_still_reads() {
    let summary = Summary::parse(SUMMARY).unwrap();
    assert_eq!((summary.exit(), summary.runs, summary.seed), (Exit::Found, 200, Seed(7)));
    assert_eq!(summary.findings[0].trace.steps[0].text, "loads 0");
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let out = folder();
    let path = out.path().join("record.json");
    fs::write(&path, format!("\u{feff}{}\r\n", RECORD.replace('\n', "\r\n"))).unwrap();
    assert_eq!(Record::load(&path).unwrap(), Record::parse(RECORD).unwrap());
}

#[test]
fn a_wrong_file_is_refused_with_its_key_or_line() {
    let nested = format!("\"workload\": [{}{}, ", "[".repeat(127), "]".repeat(127));
    for (text, words) in [
        (RECORD.replace("\"version\": 1", "\"version\": 2, \"new\": 0"), "version: it is 2"),
        (RECORD.replace("\"cause\"", "\"couse\""), "unknown field `couse`"),
        (RECORD.replace("\"pick\"", "\"pluck\""), "plan.schedule.scripted[0].pluck"),
        (RECORD.replace("\"workload\": [", &nested), "workload: recursion limit exceeded at line"),
        (RECORD.to_owned() + RECORD, "trailing characters at line"),
        (RECORD[..RECORD.len() / 2].to_owned(), "EOF while parsing"),
        (SUMMARY.to_owned(), "it is \"joggle-summary\", where \"joggle-record\""),
        (" \n".to_owned(), "it is empty"),
    ] {
        let why = Record::parse(&text).unwrap_err();
        assert!(why.contains(words), "{why}");
    }
    for (text, words) in [
        (SUMMARY.replace("\"thread\": 1", "\"thread\": 99"), "there is no thread 99"),
        (SUMMARY.replace("\"text\"", "\"colour\": 1, \"text\""), "unknown field `colour`"),
    ] {
        let why = Summary::parse(&text).unwrap_err();
        assert!(why.contains(words), "{why}");
    }
}

#[test]
fn reading_stops_at_the_limit_even_with_no_end_in_sight() {
    let error = files::read_text(Path::new("/dev/zero"), 1000).unwrap_err();
    assert_eq!(error.to_string(), "/dev/zero: it is larger than the limit of 1000 bytes");
}
