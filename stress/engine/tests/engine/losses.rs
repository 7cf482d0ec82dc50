//! Campaigns whose workers die, freeze or never start.

use crate::support::*;
use crate::toy::Bug;
use joggle_engine::campaign::{Campaign, Limit};
use joggle_engine::{Exit, Verdict};
use std::process::Command;
use std::time::Duration;
use tempfile::NamedTempFile;

#[test]
fn a_run_that_ends_its_process_is_a_finding_and_the_rest_still_run() {
    let rare = rare_runs();
    for (bug, cause, words) in
        [(Bug::Abort, "SIGABRT", "the toy gives up"), (Bug::Exit, "exit", "exit status: 0")]
    {
        let lab = Lab::new(bug);
        let summary = lab.campaign().run();
        let finding = only_finding(&summary);
        assert_eq!((&*finding.clause, &*finding.cause), ("crash", cause));
        assert!(finding.message.contains(words) && finding.exact, "{finding}");
        assert_eq!((finding.seed, finding.count), (SEED.for_run(rare[0]), rare.len() as u64));
        assert_eq!((summary.runs, summary.complete), (RUNS, true));

        let record = record_of(finding);
        let replayed = lab.launcher.replay(&record).unwrap();
        assert!(matches!(replayed.verdict, Verdict::Broke(again) if again.cause == cause));
        assert_eq!(Lab::new(Bug::None).launcher.replay(&record).unwrap().verdict, Verdict::Passed);
    }
}

#[test]
fn a_run_that_freezes_its_process_is_a_finding_and_the_rest_still_run() {
    let rare = rare_runs();
    let mut lab = Lab::new(Bug::Freeze);
    lab.launcher.run_timeout = Duration::from_secs(2);
    let summary = Campaign { limit: Limit::Runs(rare[1]), ..lab.campaign() }.run();
    let finding = only_finding(&summary);
    assert_eq!((&*finding.clause, finding.run), ("hang", Some(rare[0])));
    assert_eq!((summary.runs, summary.complete), (rare[1], true));
}

#[test]
fn a_worker_killed_from_outside_blames_no_run_and_is_no_pass() {
    let token = NamedTempFile::new().unwrap();
    let summary = Lab::new(Bug::KilledOnce(token.path().to_owned())).campaign().run();
    assert_eq!((summary.exit(), summary.runs), (Exit::LabFailed, RUNS), "{summary}");
    assert!(summary.lab_failures[0].contains("SIGKILL"), "{summary}");
    assert_eq!(summary.digest, Lab::new(Bug::None).campaign().run().digest);
}

#[test]
fn a_crash_that_its_seed_does_not_repeat_is_a_finding_that_says_so() {
    let token = NamedTempFile::new().unwrap();
    let summary = Lab::new(Bug::AbortsOnce(token.path().to_owned())).campaign().run();
    assert!(!only_finding(&summary).exact, "{summary}");
}

#[test]
fn workers_that_cannot_start_are_one_problem_and_no_pass() {
    for program in ["/no/such/program", "true"] {
        let mut lab = Lab::new(Bug::None);
        lab.launcher.command = Box::new(move || Command::new(program));
        let summary = lab.campaign().run();
        assert_eq!((summary.exit(), summary.lab_failures.len()), (Exit::LabFailed, 1), "{summary}");
        assert!(summary.lab_failures[0].contains("could not be started"), "{summary}");
    }
}
