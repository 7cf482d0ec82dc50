//! Wrong flags and files exit with 2, and say which and why.

use crate::support::*;
use serde_json::{Value, json};
use std::fs::{self, File};

#[test]
fn a_wrong_flag() {
    let here = Folder::new();
    for (arguments, phrases) in [
        ("", ["Usage", "stress"]),
        ("stres", ["stres", "'stress'"]),
        ("stress --sed", ["--sed", "--seed"]),
        ("stress --seed ''", ["--seed", "the seed is empty"]),
        ("stress --runs 0", ["--runs", "from 1 to"]),
        ("stress --runs many", ["--runs", "whole number"]),
        ("stress --runs 5 --time 1s", ["--runs", "--time"]),
        ("stress --time 10", ["--time", "such as 30s"]),
        ("stress --jobs 1000000", ["--jobs", "from 1 to 1024"]),
        ("stress --shard 0/2", ["--shard", "from 1 to N"]),
        ("stress --host mac", ["--host", "sim, native"]),
        ("stress --out ''", ["--out", "empty"]),
        ("stress --scenario saturaton", ["saturaton", "did you mean `saturation`?"]),
        ("sweep --scenario xyz", ["xyz", "built in: canary"]),
        ("sweep --scenario drills", ["`drills`", "only `stress` on the sim host"]),
        ("stress --scenario drills --host native", ["`drills`", "only `stress` on the sim host"]),
        ("list --source mixd", ["mixd", "`mixed`"]),
        ("replay", ["required", "RECORD"]),
    ] {
        here.joggle(arguments).refuses(&phrases);
    }
    assert_eq!(fs::read_dir(here.join("")).unwrap().count(), 0, "nothing is written");
}

#[test]
fn a_wrong_scenario_file() {
    let here = Folder::new();
    here.joggle("stress --scenario mine.toml").refuses(&["mine.toml", "No such file"]);
    here.joggle("stress --scenario .").refuses(&["directory"]);
    let utf_16: Vec<_> =
        format!("\u{feff}{LEAST}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (contents, phrases) in [
        (format!("{LEAST}cancle = 1").into(), ["line 5", "`cancle`"]),
        (format!("{LEAST}[size]\nworkers = 1001").into(), ["size.workers", "from 1 to 1000"]),
        (format!("{LEAST}\x1b[2J").into(), ["line 5", r"\u{1b}[2J"]),
        (utf_16, ["not UTF-8", "save it as UTF-8"]),
    ] {
        here.write("mine.toml", contents);
        here.joggle("stress --scenario mine.toml").refuses(&["mine.toml", phrases[0], phrases[1]]);
    }
}

#[test]
fn a_wrong_record() {
    let here = Folder::new();
    here.joggle("replay bad.json").refuses(&["bad.json", "No such file"]);
    let text = here.read(&here.canary()["record"]);
    let with = |path: &[&str], value: Value| {
        let mut record: Value = serde_json::from_str(&text).unwrap();
        *path.iter().fold(&mut record, |part, key| &mut part[key]) = value;
        record.to_string()
    };
    for (contents, words) in [
        (text[..text.len() / 2].to_owned(), "line"),
        (LEAST.to_owned(), "line 1"),
        (with(&["version"], json!(99)), "version: it is 99"),
        (with(&["colour"], json!(1)), "unknown field `colour`"),
        (with(&["subject"], json!("kettle")), "subject: it is \"kettle\""),
        (with(&["plan", "faults"], json!(7)), "plan.faults"),
        (with(&["workload"], json!(7)), "workload: invalid type"),
        (with(&["workload", "colour"], json!(1)), "unknown field `colour`"),
    ] {
        here.write("bad.json", contents);
        here.joggle("replay bad.json").refuses(&["bad.json", words]);
    }
}

/// A record that someone has edited is refused or run. It is never a crash of the lab's own.
#[test]
fn a_record_with_any_one_number_made_huge_or_zero() {
    fn numbers(value: &Value, path: &str) -> Vec<String> {
        let within = |key: &dyn std::fmt::Display, inner| numbers(inner, &format!("{path}/{key}"));
        match value {
            Value::Number(_) => vec![path.to_owned()],
            Value::Array(items) => (0..).zip(items).flat_map(|(at, it)| within(&at, it)).collect(),
            Value::Object(fields) => fields.iter().flat_map(|(key, it)| within(key, it)).collect(),
            _ => Vec::new(),
        }
    }
    let here = Folder::new();
    let record: Value = serde_json::from_str(&here.read(&here.canary()["record"])).unwrap();
    for path in numbers(&record["workload"], "/workload") {
        for number in [0, u64::from(u32::MAX), u64::MAX] {
            let mut edited = record.clone();
            *edited.pointer_mut(&path).unwrap() = json!(number);
            here.write("edited.json", edited.to_string());
            let ran = here.shell(&format!("{CAPS}; joggle replay edited.json"));
            let sound = matches!(ran.code, Some(0..=2)) && !ran.stdout.contains("another cause");
            assert!(sound, "{path} = {number}:\n{}{}", ran.stdout, ran.stderr);
        }
    }
}

#[test]
fn a_wrong_folder_of_shards() {
    let here = Folder::new();
    here.joggle("report shards").refuses(&["shards", "No such file"]);
    fs::create_dir(here.join("shards")).unwrap();
    here.joggle("report shards").refuses(&["shards", "no summary.json"]);
    here.write("shards/summary.json", "{\"format\": \"joggle-summary\", \"version\": 1, \"ti");
    here.joggle("report shards").refuses(&["shards/summary.json", "line 1"]);
}

/// 400 MB and a minute of processor time. Darwin has no cap on address space.
const CAPS: &str =
    if cfg!(target_os = "linux") { "ulimit -v 400000 -t 60" } else { "ulimit -t 60" };

#[test]
fn input_past_a_limit_is_refused_under_a_cap_on_memory_and_time() {
    let here = Folder::new();
    File::create(here.join("huge.json")).unwrap().set_len(8 << 30).unwrap();
    here.write("deep.json", format!("{{\"workload\": {}", "[".repeat(1 << 20)));
    let operations = format!("{}{{ \"submit\"", "\"expire\",".repeat(1_000_000));
    here.write("long.json", RECORD.replace("{ \"submit\"", &operations));
    for key in ["clients", "operations", "workers", "max_jobs"] {
        here.write(&format!("{key}.toml"), format!("{LEAST}[size]\n{key} = [1, 4_000_000_000]"));
    }
    for (arguments, words) in [
        ("stress --scenario /dev/zero", "larger than the limit"),
        ("stress --scenario clients.toml", "size.clients"),
        ("stress --scenario operations.toml", "size.operations"),
        ("stress --scenario workers.toml", "size.workers"),
        ("stress --scenario max_jobs.toml", "size.max_jobs"),
        ("replay huge.json", "larger than the limit"),
        ("replay long.json", "must be from 1 to 1000000"),
        ("replay deep.json", "deep.json"),
        ("report huge.json", "larger than the limit"),
    ] {
        here.shell(&format!("{CAPS}; joggle {arguments}")).refuses(&[words]);
    }
}
