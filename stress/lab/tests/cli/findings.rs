//! A finding, and the commands that it prints.

use crate::support::*;
use serde_json::{Value, json};
use std::os::unix::fs::symlink;

/// Pastes each of a finding's commands into a shell, where it must fail in the same way.
fn paste_commands(here: &Folder, finding: &Value) {
    assert_eq!(items(&finding["commands"]).len(), 2);
    for command in items(&finding["commands"]) {
        let again = here.shell(&format!("{} --json", command.as_str().unwrap())).exits(1).json();
        for key in ["clause", "cause", "message", "seed", "trace"] {
            assert_eq!(again["findings"][0][key], finding[key], "{key} after {command}");
        }
    }
}

#[test]
fn the_canary_is_short_and_both_its_commands_reproduce_it() {
    let here = Folder::new();
    for seed in 1..=4 {
        let arguments = format!("stress --scenario canary --seed {seed} --runs 50 --json");
        for finding in items(&here.joggle(&arguments).exits(1).json()["findings"]) {
            assert!((1..=60).contains(&finding["steps"].as_u64().unwrap()), "{finding}");
            paste_commands(&here, finding);
        }
    }
}

#[test]
fn a_finding_shows_its_threads_its_fault_and_who_waits() {
    let ran = Folder::new().joggle(CANARY).exits(1);
    assert!(ran.stderr.contains("\nfound "), "{}", ran.stderr);
    let words =
        ["FINDING ", "\nstep  ", "!! ", ".rs:", " waits for ", " replay ", "FAILED with seed 1"];
    words.into_iter().fold(ran, Ran::prints);
}

#[test]
fn commands_paste_whatever_the_paths_hold() {
    let here = Folder::new();
    symlink(JOGGLE, here.join("the lab")).unwrap();
    let (file, out) = ("-it's $mine.toml", "-a\n\"folder\"; `é` *");
    here.write(file, here.joggle("list --source canary").stdout);
    let mut command = here.program("./the lab");
    command.args(["stress", "--seed=1", "--runs=50", "--json", "--run-timeout=1m 1s"]);
    command.args([
        format!("--scenario={file}"),
        "--scenario=canary".into(),
        format!("--out={out}"),
    ]);
    let finding = &Ran::from(&mut command).exits(1).json()["findings"][0];
    let command = finding["commands"][1].as_str().unwrap();
    assert!(command.starts_with("'./the lab' stress") && command.ends_with(" 1m1s"), "{command}");
    paste_commands(&here, finding);
}

#[test]
fn commands_begin_with_cargo_only_where_that_would_work() {
    let here = Folder::new();
    let first_command = |folder: &std::path::Path| {
        let mut command = here.command(&format!("{CANARY} --json --out"));
        command.arg(here.join("out")).current_dir(folder);
        let ran = Ran::from(command.env("CARGO_MANIFEST_DIR", env!("CARGO_MANIFEST_DIR")));
        ran.json()["findings"][0]["commands"][0].as_str().unwrap().to_owned()
    };
    assert!(first_command(workspace()).starts_with("cargo run --release -- replay "));
    assert!(!first_command(&here.join("")).starts_with("cargo"));
    assert!(!first_command(&workspace().join("scenarios")).starts_with("cargo"));
}

#[test]
fn a_replay_says_whether_the_record_still_fits() {
    let here = Folder::new();
    let text = here.read(&here.canary()["record"]);
    here.write("saved.json", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let exact = here.joggle("replay saved.json --out pages").exits(1);
    exact.prints("took the recorded steps").prints("Timeline: pages/");

    let mut record: Value = serde_json::from_str(&text).unwrap();
    record["plan"] = json!({ "schedule": { "scripted": [] }, "faults": { "scripted": [] } });
    record["digest"] = json!("0");
    here.write("drifted.json", record.to_string());
    here.joggle("replay drifted.json").exits(1).prints("no longer fit");
}

#[test]
fn a_record_of_version_1_still_replays() {
    let here = Folder::new();
    here.write("record.json", RECORD);
    here.joggle("replay record.json").exits(1).prints("FAILED again");
}

#[test]
fn a_name_with_markup_and_control_characters_stays_text() {
    let here = Folder::new();
    let name = r#"name = "<img src=x>\u001b[2J\n::error::""#;
    let source = here.joggle("list --source canary").stdout.replace("name = \"canary\"", name);
    here.write("odd.toml", source);
    let campaign = "stress --scenario odd.toml --seed 1 --runs 50";
    let ran = Ran::from(here.command(campaign).env("CLICOLOR_FORCE", "1")).exits(1);
    ran.prints(r"scenario <img src=x>\u{1b}[2J\n::error::");

    let summary = here.joggle(&format!("{campaign} --json")).json();
    assert_eq!(summary["findings"][0]["scenario"], "<img src=x>\x1b[2J\n::error::");
    let beside = |name| json!(summary["page"].as_str().unwrap().replace("index.html", name));
    let timeline = summary["findings"][0]["timeline"].clone();
    for path in [beside("index.html"), beside("junit.xml"), beside("summary.md"), timeline] {
        let text = here.read(&path).replace(r"\<", "");
        assert!(
            text.contains("img src") && !text.contains("<img") && !text.contains('\x1b'),
            "{path}"
        );
    }
}

/// Each of these failures leaves more than 8 MB behind.
#[test]
fn a_worker_is_replaced_before_large_failures_fill_the_memory() {
    let here = Folder::new();
    let scenario = "version = 1\nname = 'large'\nswallow_wake = true\n\
        size = { clients = 1, operations = 6, workers = 1, max_jobs = 100_000 }\n\
        operations = { submit = 1, await = 1 }\nwork = { sleep = 100 }";
    here.write("large.toml", scenario);
    let summary = here
        .joggle("stress --scenario large.toml --seed 1 --runs 60 --jobs 1 --json")
        .exits(1)
        .json();
    assert!(summary["findings"][0]["count"].as_u64() > Some(25), "too few runs failed");
    let peak = summary["peak_worker_bytes"].as_u64().unwrap();
    assert!(peak < 150 << 20, "a worker held {peak} bytes");
}

#[test]
fn nothing_printed_is_a_command_to_a_ci_runner() {
    let here = Folder::new();
    let name = "a ##[error]b ##vso[task.complete]";
    let source = here.joggle("list --source canary").stdout;
    here.write("##[x].toml", source.replace("name = \"canary\"", &format!("name = '{name}'")));
    let campaign = "stress --scenario '##[x].toml' --seed 1 --runs 50 --out '##[y]'";
    let json = here.joggle(&format!("{campaign} --json")).exits(1);
    let finding = json.json()["findings"][0].take();
    assert_eq!(finding["scenario"], name);
    paste_commands(&here, &finding);

    let text = here.joggle(campaign).prints(finding["commands"][0].as_str().unwrap());
    let replay = here.shell(finding["commands"][0].as_str().unwrap());
    let errors = ["replay '##[error]'", "stress --runs '##[error]'"].map(|it| here.joggle(it));
    for Ran { stdout, stderr, .. } in [json, text, replay].into_iter().chain(errors) {
        let log = stdout + &stderr;
        assert!(log.contains("error]") && !log.contains("##[") && !log.contains("##vso["), "{log}");
    }
}

#[test]
fn the_replay_that_a_debugger_runs_is_the_recorded_one() {
    let here = Folder::new();
    let finding = here.canary();
    let record = finding["record"].as_str().unwrap();
    let replay = here.joggle(&format!("replay --in-process {record} --json")).exits(1).json();
    assert_eq!(replay["findings"][0]["trace"], finding["trace"]);
}
