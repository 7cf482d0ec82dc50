//! Signals, killed processes, and output that cannot be written: no finding is lost, and none
//! of them reads as a pass.

use crate::support::*;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStderr, Stdio};
use std::time::{Duration, Instant};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// A campaign that would go on for ten minutes.
struct Running {
    child: Option<Child>,
    pid: Pid,
    _stderr: BufReader<ChildStderr>,
}

impl Running {
    /// Returns once it has said a line that begins with `word`.
    fn until(word: &str, here: &Folder, scenario: &str) -> Self {
        let arguments = format!("stress --scenario {scenario} --seed 1 --time 10m --jobs 1 --json");
        let mut command = here.command(&arguments);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stderr = BufReader::new(child.stderr.take().unwrap());
        assert!((&mut stderr).lines().any(|line| line.unwrap().starts_with(word)));
        Self { pid: Pid::from_raw(child.id().cast_signed()), child: Some(child), _stderr: stderr }
    }

    fn workers(&self) -> Vec<Pid> {
        let is_worker = |process: &sysinfo::Process| {
            process.parent().is_some_and(|parent| pid(parent) == self.pid)
                && process.environ().iter().any(|entry| entry == "JOGGLE_WORKER=1")
        };
        living(is_worker)
    }

    fn end(mut self, signal: Signal) -> Ran {
        kill(self.pid, signal).unwrap();
        self.child.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = (child.kill(), child.wait());
        }
    }
}

fn pid(pid: sysinfo::Pid) -> Pid {
    Pid::from_raw(pid.as_u32().cast_signed())
}

fn living(wanted: impl Fn(&sysinfo::Process) -> bool) -> Vec<Pid> {
    let mut system = System::new().unwrap();
    let details = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let alive = system.processes().values().filter(|it| it.status() != ProcessStatus::Zombie);
    alive.filter(|it| wanted(it)).map(|it| pid(it.pid())).collect()
}

/// Other processes start and end with no event to wait on.
fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    while began.elapsed() < Duration::from_secs(120) {
        match look() {
            Some(found) => return found,
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    }
    panic!("it never happened");
}

fn is_gone(worker: Pid) -> bool {
    living(|process| pid(process.pid()) == worker).is_empty()
}

#[test]
fn an_interrupt_keeps_the_finding_and_its_record() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let here = Folder::new();
        let summary = Running::until("found", &here, "canary").end(signal).exits(1).json();
        let record = summary["findings"][0]["record"].as_str().unwrap();
        here.joggle(&format!("replay {record}")).exits(1);
        here.joggle("report joggle-out").exits(1);
    }
}

#[test]
fn an_interrupt_with_no_finding_is_no_pass_and_leaves_no_process() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let here = Folder::new();
        let running = Running::until("seed", &here, "mixed");
        let worker = eventually(|| running.workers().pop());
        assert_eq!(running.end(signal).exits(3).json()["complete"], false);
        assert!(is_gone(worker));
        here.joggle("report joggle-out").exits(3).prints("did not run to its end");
    }
}

#[test]
fn a_killed_campaign_leaves_no_pass_and_no_process() {
    let here = Folder::new();
    let running = Running::until("seed", &here, "mixed");
    let worker = eventually(|| running.workers().pop());
    running.end(Signal::SIGKILL);
    eventually(|| is_gone(worker).then_some(()));
    here.joggle("report joggle-out").exits(3).prints("did not run to its end");
}

#[test]
fn a_killed_worker_is_replaced_and_reported_and_loses_no_finding() {
    let here = Folder::new();
    // Failures are rare in this mix, so the worker that found one is still the one at work.
    let running =
        Running::until("found", &here, &format!("canary{}", " --scenario mixed".repeat(30)));
    let worker = eventually(|| running.workers().pop());
    kill(worker, Signal::SIGKILL).unwrap();
    eventually(|| running.workers().into_iter().find(|&other| other != worker));
    let summary = running.end(Signal::SIGTERM).exits(1).json();
    assert!(summary["lab_failures"].to_string().contains("SIGKILL"), "{}", summary["lab_failures"]);
    assert!(items(&summary["findings"]).iter().all(|finding| finding["clause"] != "crash"));
}

#[test]
fn campaigns_that_share_a_folder_keep_their_own_results() {
    let here = Folder::new();
    let twins = [(); 2].map(|()| Running::until("found", &here, "canary"));
    let passed = here.joggle(&format!("{QUICK} --json")).exits(0).json();
    let [first, second] = twins.map(|twin| twin.end(Signal::SIGTERM).exits(1).json());
    assert_ne!(first["page"], second["page"]);
    for (summary, verdict) in [(first, "FAILED"), (second, "FAILED"), (passed, "PASSED")] {
        assert!(here.read(&summary["page"]).contains(verdict));
        for finding in items(&summary["findings"]) {
            assert!(here.read(&finding["record"]).contains("joggle-record"));
        }
    }
    here.joggle("report joggle-out").exits(1);
}

#[test]
fn with_no_folder_to_write_in_the_seed_and_the_finding_are_still_printed() {
    let here = Folder::new();
    here.write("joggle-out", "a file in the way");
    let ran = here.joggle(CANARY).exits(1).prints("FINDING").prints("could not be written");
    let command = ran.stdout.lines().find(|line| line.contains("--runs 1 ")).unwrap();
    here.shell(command).exits(1);
    here.joggle(QUICK).exits(3).prints("NO VERDICT with seed 1");
}

/// A limit on the size of files makes writes fail part-way, as a full disk does.
#[test]
fn a_full_disk_leaves_no_half_file_and_no_earlier_pass() {
    let here = Folder::new();
    here.joggle(QUICK).exits(0);
    here.shell(&format!("ulimit -f 1; joggle {QUICK}")).exits(3).prints("could not be written");
    assert_ne!(here.joggle("report joggle-out --out merged").code, Some(0));
    here.shell(&format!("ulimit -f 1; joggle {CANARY}")).exits(1).prints("\nstep  ");
    let left =
        here.shell("find joggle-out -name '.*' -o -name '*.html'; grep -rl PASSED joggle-out");
    assert_eq!(left.stdout, "");
}

#[test]
fn a_file_that_joggle_did_not_write_is_never_replaced() {
    let here = Folder::new();
    here.joggle(&format!("{QUICK} --out shard")).exits(0);
    let (report, baseline) = ("report shard", "baseline check --only pool-clean --cycles 500");
    for (command, file, text) in [
        (report, "index.html", "<!DOCTYPE html><title>Joggle: my notes</title>"),
        (report, "summary.md", "## PASSED my exams"),
        (report, "junit.xml", "<?xml version=\"1.0\"?><testsuites name=\"mine\"/>"),
        (report, "merged.json", "{}"),
        (baseline, "baseline.html", ""),
    ] {
        here.write(file, text);
        here.joggle(&format!("{command} --out .")).refuses(&[file, "did not write"]);
        assert_eq!(here.read(&file.into()), text);
        std::fs::remove_file(here.join(file)).unwrap();
    }
    for command in [report, report, baseline, baseline] {
        here.joggle(&format!("{command} --out .")).exits(0);
    }
}

#[test]
fn a_campaign_that_is_killed_after_a_finding_leaves_its_record() {
    let here = Folder::new();
    Running::until("found", &here, "canary").end(Signal::SIGKILL);
    here.shell("joggle replay joggle-out/*.json").exits(1).prints("FAILED again");
}

#[cfg(target_os = "linux")]
#[test]
fn a_lab_that_runs_out_of_memory_has_no_verdict() {
    let here = Folder::new();
    let size = "[size]\noperations = 300\nworkers = 256\nmax_jobs = 300";
    here.write("large.toml", format!("{LEAST}{size}"));
    for (kib, options) in [
        (100_000, "--scenario large.toml --runs 20"),
        (100_000, "--scenario large.toml --runs 20 --host native"),
        (60_000, "--scenario mixed --runs 10000 --jobs 256"),
    ] {
        here.shell(&format!("ulimit -v {kib}; joggle stress --seed 1 {options}")).exits(3);
    }
}
