//! `ci/nightly`, with a stand-in for Cargo that notes what the lab is asked to do.

use crate::support::*;
use std::fs;

fn checkout() -> Folder {
    let here = Folder::new();
    here.write("cargo", "#!/bin/sh\necho \"$*\" >>calls\n");
    let ci = shlex::try_quote(workspace().join("ci").to_str().unwrap()).unwrap().into_owned();
    here.shell(&format!("chmod +x cargo && mkdir ci && cp {ci}/nightly {ci}/steps.sh ci")).exits(0);
    here
}

const NIGHTLY: &str = "PATH=$PWD:$PATH NIGHTLY_SEED=s ci/nightly";

#[test]
fn its_settings_reach_the_lab() {
    let here = checkout();
    let settings = "NIGHTLY_JOBS=3 NIGHTLY_SCENARIOS='a, b' NIGHTLY_CYCLES=600";
    // The stand-in finds no canary.
    here.shell(&format!("{settings} {NIGHTLY} shard 1/1")).exits(1);
    let calls = fs::read_to_string(here.join("calls")).unwrap();
    assert_eq!(calls.matches("--jobs 3 --scenario a --scenario b\n").count(), 2, "{calls}");
    assert!(calls.contains("--cycles 600"), "{calls}");
}

#[test]
fn its_summary_fits_github_and_is_cut_between_findings() {
    let here = checkout();
    let finding = format!("\n### finding\n\n```text\n{}```\n", "   1  a step é\n".repeat(500));
    for host in ["sim", "native"] {
        let folder = format!("joggle-out/nightly-s/report/{host}");
        fs::create_dir_all(here.join(&folder)).unwrap();
        here.write(&format!("{folder}/summary.md"), format!("## {host}\n{}", finding.repeat(100)));
    }
    // No part has left its table of steps.
    here.shell(&format!("{NIGHTLY} report")).exits(1);
    let summary = fs::read_to_string(here.join("joggle-out/nightly-s/summary.md")).unwrap();
    assert!(summary.len() < 1 << 20 && summary.contains("## native"), "{}", summary.len());
    assert_eq!(summary.matches("```").count(), 2 * summary.matches("### finding").count());
    assert_eq!(summary.matches("did not fit").count(), 2);
}
