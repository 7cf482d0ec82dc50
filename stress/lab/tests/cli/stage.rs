//! The stage's scenarios, on both hosts and in a sweep.

use crate::support::*;

const SCENARIOS: &str =
    "--scenario stage-actors --scenario stage-futures --scenario stage-resources";
const POINTS: [&str; 4] =
    ["alloc.admission", "alloc.execution", "alloc.publication", "alloc.handover"];

#[test]
fn a_short_campaign_reaches_every_hard_case_of_the_stage() {
    let here = Folder::new();
    let summary =
        here.joggle(&format!("stress {SCENARIOS} --seed 1 --runs 6000 --json")).exits(0).json();
    for name in summary["unreached"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()) {
        let family = name.split('.').next().unwrap();
        let is_own = ["stage", "actor", "future", "drain", "budget"].contains(&family);
        assert!(!is_own && !POINTS.contains(&name), "{name} was not reached");
    }
}

#[test]
fn the_stage_passes_on_real_threads_and_in_a_sweep() {
    let here = Folder::new();
    here.joggle(&format!("stress {SCENARIOS} --seed 1 --runs 200 --host native")).exits(0);
    here.joggle(&format!("sweep {SCENARIOS} --seed 1 --runs 6")).exits(0);
}
