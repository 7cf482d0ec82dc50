//! Campaigns whose workers die, freeze or never start.

use crate::stub::Behaviour;
use crate::support::*;
use crate::toy::Bug;
use joggle_engine::campaign::{Campaign, Limit, Progress};
use joggle_engine::{Exit, Record, Verdict};
use std::process::Command;
use std::sync::Mutex;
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

#[test]
fn a_kill_while_records_replay_is_no_pass_either() {
    let record = Lab::stub(Behaviour::EndlessShrinking).record();
    let token = NamedTempFile::new().unwrap();
    let lab = Lab::stub(Behaviour::SignalsOnce(token.path().to_owned(), libc::SIGKILL));
    let limit = Limit::Time(Duration::from_millis(100));
    let summary = Campaign { recorded: vec![record], limit, ..lab.campaign() }.run();
    assert_eq!((summary.exit(), summary.recorded), (Exit::LabFailed, 1), "{summary}");
    assert!(summary.lab_failures[0].contains("SIGKILL"), "{summary}");
}

#[test]
fn what_the_machine_does_to_a_worker_is_never_a_finding() {
    let token = NamedTempFile::new().unwrap();
    let mut cases = vec![
        (Behaviour::Signals(libc::SIGKILL), "killed a worker"),
        (Behaviour::GivesUp, "the lab ran out of memory"),
    ];
    if cfg!(target_os = "linux") {
        cases.push((
            Behaviour::SignalsOnce(token.path().to_owned(), libc::SIGSTOP),
            "stopped a worker",
        ));
    }
    for (behaviour, words) in cases {
        let mut lab = Lab::stub(behaviour);
        lab.launcher.run_timeout = Duration::from_secs(2);
        let summary = lab.campaign().run();
        assert_eq!(summary.exit(), Exit::LabFailed, "{summary}");
        assert!(summary.lab_failures[0].contains(words), "{summary}");
    }
}

#[test]
fn a_run_that_makes_progress_is_never_a_hang() {
    let mut lab = Lab::stub(Behaviour::Slow { time: Duration::from_secs(4), beats: true });
    lab.launcher.run_timeout = Duration::from_secs(2);
    let summary = Campaign { limit: Limit::Runs(1), ..lab.campaign() }.run();
    assert_eq!(summary.exit(), Exit::Passed, "{summary}");
}

#[test]
fn a_record_is_on_disk_when_a_failure_is_announced_and_the_shrunk_one_replaces_it() {
    for bug in [Bug::LostUpdate, Bug::Abort] {
        let lab = Lab::new(bug);
        let records = || -> Vec<_> {
            let files = lab.out.path().read_dir().unwrap();
            files.map(|file| Record::load(&file.unwrap().path()).unwrap()).collect()
        };
        let early = Mutex::new(Vec::new());
        let progress = |progress: Progress<'_>| {
            if let Progress::Found(..) = progress {
                *early.lock().unwrap() = records();
            }
        };
        let summary = Campaign { progress: &progress, ..lab.campaign() }.run();
        let replayed = lab.launcher.replay(&early.lock().unwrap()[0]).unwrap();
        assert!(matches!(replayed.verdict, Verdict::Broke(_)));
        assert_eq!(records(), [record_of(only_finding(&summary))]);
    }
}

#[test]
fn a_long_simulated_run_is_never_a_hang() {
    let mut lab = Lab::new(Bug::Slow);
    lab.launcher.run_timeout = Duration::from_secs(2);
    let seed = SEED.for_run(rare_runs()[0]);
    let summary = Campaign { seed, limit: Limit::Runs(1), ..lab.campaign() }.run();
    assert_eq!(summary.exit(), Exit::Passed, "{summary}");
}
