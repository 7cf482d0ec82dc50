//! A record is data, and one from an earlier release still replays.

use crate::support::{LOST_UPDATE, Project, assert_says};
use serde_json::{Value, json};

/// A project with a racy test, and the record of its finding.
fn found() -> (Project, Value) {
    let project = Project::library("", &format!("#[test] fn racy() {LOST_UPDATE}"));
    let summary = project.json(1, "joggle test --seed 1 --runs 300 --json");
    let record = project.read(summary["findings"][0]["record"].as_str().unwrap());
    (project, serde_json::from_str(&record).unwrap())
}

#[test]
fn nothing_that_a_record_names_is_run_or_written() {
    let (project, mut record) = found();
    let elsewhere = Project::library("", "#[test] fn racy() {}");
    elsewhere.write("build.rs", "fn main() { std::fs::write(\"touched\", \"\").unwrap() }");
    let touched = project.path("touched");
    let runner = format!("target.x86_64-unknown-linux-gnu.runner=['touch', {touched:?}]");
    record["workload"]["origin"]["build"] = json!({
        "directory": elsewhere.path(""),
        "arguments": [
            "--config", runner, "--manifest-path", elsewhere.path("Cargo.toml"),
            "--target-dir", touched, "--lib", "--", "--logfile", touched,
        ],
        "flags": { "RUSTFLAGS": "-Clinker=false", "RUSTC_WRAPPER": "false" },
    });
    project.write("record.json", &record.to_string());

    let text = project.text(1, "joggle replay record.json");
    assert_says(&text, &["used only if you supply it", "-Clinker=false", "--config=", "FINDING"]);
    assert!(!touched.exists() && !elsewhere.path("touched").exists());

    record["workload"]["origin"]["test"]["package"] = "another".into();
    project.write("record.json", &record.to_string());
    assert_says(&project.text(2, "joggle replay record.json"), &["not in the workspace"]);
}

#[test]
fn the_printed_replay_supplies_what_the_record_may_not() {
    let source = format!("#![allow(unexpected_cfgs)] #[cfg(mine)] #[test] fn racy() {LOST_UPDATE}");
    let project = Project::library("", &source);
    let search =
        "joggle test --seed 1 --runs 300 --json --config 'build.rustflags=[\"--cfg=mine\"]'";
    let finding = &project.json(1, search)["findings"][0];
    let text = project.text(1, finding["commands"][0].as_str().unwrap());
    assert!(!text.contains("supply"), "{text}");
    let bare = project.text(2, &format!("joggle replay {}", finding["record"]));
    assert_says(&bare, &["--cfg=mine", "no longer has a test app::racy"]);
}

#[test]
fn a_record_of_the_first_release_still_finds_its_bug() {
    let project = Project::library("", &format!("#[test] fn racy() {LOST_UPDATE}"));
    project.write("record.json", include_str!("record-1.json"));
    assert_says(&project.text(1, "joggle replay record.json"), &["FINDING panic"]);
}
