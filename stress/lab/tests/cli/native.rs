//! Campaigns on real threads.

use crate::support::*;

#[test]
fn every_kind_of_fault_is_survived_with_few_descriptors() {
    let line = "ulimit -n 64 && joggle stress --host native --seed 1 --runs 200 --jobs 2 --json";
    let summary = Folder::new().shell(line).exits(0).json();
    assert_eq!(summary["runs"], 200);
    for kind in ["alloc", "descriptors", "eintr", "full_pipe", "panic", "spawn", "stall"] {
        assert!(summary["faults"][kind].as_u64() > Some(0), "no {kind} in {}", summary["faults"]);
    }
}

#[test]
fn the_report_says_what_a_seed_does_not_fix() {
    Folder::new().joggle("stress --host native --runs 1").exits(0).prints("not the interleaving");
}

#[test]
fn a_sweep_makes_many_runs_of_one_workload() {
    let arguments = "sweep --host native --scenario start-up --seed 1 --runs 1 --json";
    assert!(Folder::new().joggle(arguments).exits(0).json()["runs"].as_u64() > Some(10));
}

#[test]
fn one_lost_wake_is_found_and_then_replayed_exactly_by_the_simulator() {
    let here = Folder::new();
    let finding =
        &here.joggle(&format!("{CANARY} --host native --json")).exits(1).json()["findings"][0];
    assert_eq!([&finding["clause"], &finding["cause"]], ["A4", "lost-wake"]);
    assert_eq!(finding["exact"], true);
    let stuck = items(&finding["trace"]["stuck"]);
    assert!(stuck.iter().any(|thread| thread["waits_for"] == "the wake descriptor"), "{finding}");

    let replay = format!("replay {} --json", finding["record"].as_str().unwrap());
    assert_eq!(here.joggle(&replay).exits(1).json()["findings"][0]["trace"], finding["trace"]);
}
