//! What a campaign's result follows from, and what it keeps.

use crate::support::*;
use crate::toy::{Bug, Op, Toy};
use joggle_engine::campaign::{Campaign, Limit, Mode, Progress};
use joggle_engine::*;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, thread};

const ENDLESS: Limit = Limit::Runs(u64::MAX);

#[test]
fn a_sound_subject_passes_and_what_it_never_reached_is_named() {
    let summary = Lab::new(Bug::None).campaign().run();
    assert_eq!((summary.exit(), summary.runs), (Exit::Passed, RUNS), "{summary}");
    assert!(summary.faults["eintr"] > 0 && summary.probes["overlap"] > 0, "{summary}");
    assert!((1..RUNS / 5).contains(&summary.repeated), "{summary}");
    assert_eq!(summary.unreached, ["descriptors", "log.open"]);
}

#[test]
fn the_digest_is_that_of_each_run_made_alone() {
    let (mut toy, mut digest) = (Toy::new(Bug::None), Digest::default());
    for seed in (0..RUNS).map(|run| SEED.for_run(run)) {
        digest.absorb(toy.run(&toy.generate(seed), &Plan::seeded(seed), Detail::Trace).digest);
    }
    let lab = Lab::new(Bug::None);
    assert_eq!(lab.campaign().run().digest, digest);
    assert_ne!(Campaign { seed: Seed(8), ..lab.campaign() }.run().digest, digest);
}

#[test]
fn the_number_of_workers_changes_nothing() {
    for bug in [Bug::None, Bug::LostUpdate, Bug::Abort] {
        let lab = Lab::new(bug);
        let with =
            |jobs: usize| Campaign { jobs: jobs.try_into().unwrap(), ..lab.campaign() }.run();
        assert_eq!(outcome(&with(1)), outcome(&with(5)));
    }
}

#[test]
fn a_finding_is_the_earliest_run_of_its_cause_and_its_seed_repeats_it() {
    let mut toy = Toy::new(Bug::ImpatientWrite);
    let mut fails = |seed| {
        toy.run(&toy.generate(seed), &Plan::seeded(seed), Detail::Verdict).violation().is_some()
    };
    let failing: Vec<_> = (0..RUNS).filter(|&run| fails(SEED.for_run(run))).collect();

    let lab = Lab::new(Bug::ImpatientWrite);
    let summary = lab.campaign().run();
    let finding = only_finding(&summary);
    assert_eq!((finding.run, finding.count), (Some(failing[0]), failing.len() as u64));
    let again = Campaign { seed: finding.seed, limit: Limit::Runs(1), ..lab.campaign() }.run();
    assert_eq!(only_finding(&again).record, finding.record);
}

#[test]
fn a_timed_campaign_runs_at_least_once() {
    let lab = Lab::new(Bug::None);
    let summary = Campaign { limit: Limit::Time(Duration::from_nanos(1)), ..lab.campaign() }.run();
    assert!(summary.exit() == Exit::Passed && summary.runs > 0, "{summary}");
}

#[test]
fn fail_fast_ends_at_the_first_finding() {
    let lab = Lab::new(Bug::LostUpdate);
    let summary = Campaign { limit: ENDLESS, fail_fast: true, ..lab.campaign() }.run();
    assert_eq!((summary.exit(), summary.complete), (Exit::Found, false));
}

#[test]
fn fail_fast_ends_at_a_recorded_failure_too() {
    let lab = Lab::new(Bug::LostUpdate);
    let recorded = vec![lab.record()];
    let summary = Campaign { recorded, fail_fast: true, ..lab.campaign() }.run();
    assert_eq!((summary.exit(), summary.runs), (Exit::Found, 0));
}

#[test]
fn an_interrupt_keeps_what_was_found_and_is_no_pass() {
    for (bug, exit) in [(Bug::None, Exit::LabFailed), (Bug::LostUpdate, Exit::Found)] {
        let lab = Lab::new(bug);
        let progress = |progress: Progress<'_>| {
            if let Progress::Ran { runs: 50.., .. } = progress {
                lab.launcher.interrupted.store(true, Relaxed);
            }
        };
        let summary = Campaign { limit: ENDLESS, progress: &progress, ..lab.campaign() }.run();
        assert_eq!((summary.exit(), summary.complete), (exit, false));
        for finding in &summary.findings {
            assert_ne!(lab.launcher.replay(&record_of(finding)).unwrap().verdict, Verdict::Passed);
        }
    }
}

#[test]
fn a_subject_that_does_not_repeat_itself_gets_no_verdict() {
    let lab = Lab::new(Bug::Diverge);
    let summary = Campaign { limit: ENDLESS, ..lab.campaign() }.run();
    assert_eq!(summary.exit(), Exit::LabFailed);
    assert!(summary.lab_failures[0].contains("went differently"), "{summary}");
}

#[test]
fn a_failure_on_real_threads_is_handed_to_the_simulator() {
    let summary = Lab::new(Bug::LostUpdateOnRealThreads).campaign().run();
    assert_eq!((summary.repeatable, summary.repeated), (false, 0));
    assert!(only_finding(&summary).exact);
    assert!(summary.to_string().contains("not the interleaving"), "{summary}");
}

#[test]
fn a_sweep_fails_each_call_once_and_for_good() {
    let tasks = Toy::new(Bug::None).generate(SEED);
    let writes = tasks.iter().flatten().filter(|&&op| op == Op::Write).count() as u64;
    let sweep = |bug| {
        let lab = Lab::new(bug);
        Campaign { mode: Mode::Sweep, limit: Limit::Runs(1), ..lab.campaign() }.run()
    };
    let sound = sweep(Bug::None);
    assert_eq!((sound.exit(), sound.runs), (Exit::Passed, 1 + 2 * writes));
    // It takes two failures in a row, which only the plans that fail for good have.
    let broken = sweep(Bug::ImpatientWrite);
    assert_eq!((only_finding(&broken).count, broken.runs), (1, 3));
}

#[test]
fn a_sweep_on_real_threads_ends_at_a_faultless_failure_on_either_host() {
    let mut toy = Toy::new(Bug::LostUpdate);
    let fails = |&seed: &Seed| {
        let plan = Plan { faults: Faults::Scripted(Vec::new()), ..Plan::seeded(seed) };
        toy.run(&toy.generate(seed), &plan, Detail::Verdict).violation().is_some()
    };
    let seed = (0..RUNS).map(Seed).find(fails).unwrap();
    for (bug, runs) in [(Bug::LostUpdateOnlyOnRealThreads, 1), (Bug::LostUpdateOnlyInSimulation, 2)]
    {
        let lab = Lab::new(bug);
        let campaign =
            Campaign { seed, mode: Mode::Sweep, limit: Limit::Runs(1), ..lab.campaign() };
        let summary = campaign.run();
        assert_eq!((&*only_finding(&summary).cause, summary.runs), ("lost-update", runs));
    }
}

#[test]
fn records_run_first_and_outside_the_counts() {
    let (broken, mended) = (Lab::new(Bug::LostUpdate), Lab::new(Bug::None));
    let recorded = vec![broken.record(); 3];
    let summary = Campaign { recorded: recorded.clone(), ..mended.campaign() }.run();
    assert_eq!((summary.recorded, outcome(&summary)), (3, outcome(&mended.campaign().run())));

    let heard = Mutex::new(Vec::new());
    let progress = |progress: Progress<'_>| {
        heard.lock().unwrap().push(matches!(progress, Progress::Found(..)));
    };
    let summary = Campaign { recorded, progress: &progress, ..broken.campaign() }.run();
    let count = 3 + only_finding(&broken.campaign().run()).count;
    assert_eq!((only_finding(&summary).run, only_finding(&summary).count), (None, count));
    assert!(heard.into_inner().unwrap()[0]);
}

#[test]
fn a_folder_that_cannot_be_written_loses_no_finding_and_is_no_pass() {
    for (bug, exit) in [(Bug::None, Exit::LabFailed), (Bug::LostUpdate, Exit::Found)] {
        let lab = Lab::new(bug);
        let out = lab.out.path().join("a file");
        fs::write(&out, "").unwrap();
        let summary = Campaign { out, ..lab.campaign() }.run_and_publish();
        assert_eq!(summary.exit(), exit);
        assert!(summary.lab_failures.iter().all(|why| why.contains("a file")), "{summary}");
        assert!(summary.findings.iter().all(|finding| !finding.trace.steps.is_empty()));
    }
}

#[test]
fn no_pass_stands_in_the_folder_while_a_campaign_runs_again() {
    let lab = Lab::new(Bug::None);
    let file = lab.campaign().run_and_publish().page.unwrap().with_file_name("summary.json");
    assert_eq!(Summary::load(&file).unwrap().exit(), Exit::Passed);
    let seen = Mutex::new(Vec::new());
    let progress =
        |_: Progress<'_>| seen.lock().unwrap().push(Summary::load(&file).unwrap().exit());
    Campaign { progress: &progress, ..lab.campaign() }.run_and_publish();
    let mut seen = seen.into_inner().unwrap();
    seen.dedup();
    assert_eq!(seen, [Exit::LabFailed]);
}

#[test]
fn twins_in_one_folder_keep_their_own_reports() {
    let lab = Lab::new(Bug::LostUpdate);
    let blank = Summary::new("twin", "", SEED, Shard::WHOLE);
    let mut inner = None;
    let outer = report::publish(lab.out.path(), &blank, || {
        inner = Some(report::publish(lab.out.path(), &blank, || lab.campaign().run()));
        Summary { complete: true, ..blank.clone() }
    });
    let kept = |summary: Summary| {
        Summary::load(&summary.page.unwrap().with_file_name("summary.json")).unwrap().exit()
    };
    assert_eq!((kept(outer), kept(inner.unwrap())), (Exit::Passed, Exit::Found));
}

#[test]
fn a_child_that_still_shares_its_descriptors_does_not_keep_a_campaigns_folder() {
    let (out, blank) = (folder(), Summary::new("twin", "", SEED, Shard::WHOLE));
    let ((mut has_forked, forked), (may_exec, mut exec)) =
        (io::pipe().unwrap(), io::pipe().unwrap());
    let mut child = Command::new("true");
    let linger = move || (&forked).write_all(b".").and_then(|()| (&may_exec).read_exact(&mut [0]));
    // SAFETY: a read and a write are allowed between fork and exec.
    unsafe { child.pre_exec(linger) };
    let (first, second) = thread::scope(|scope| {
        let first = report::publish(out.path(), &blank, || {
            scope.spawn(|| child.status().unwrap());
            has_forked.read_exact(&mut [0]).unwrap();
            blank.clone()
        });
        let second = report::publish(out.path(), &blank, || blank.clone());
        exec.write_all(b".").unwrap();
        (first, second)
    });
    assert_eq!(first.page, second.page);
}
