//! Seeds, workers and shards, and the JSON that scripts read.

use crate::support::*;
use serde_json::{Value, json};

fn outcome(summary: &Value) -> [&Value; 6] {
    ["runs", "steps", "digest", "faults", "probes", "unreached"].map(|key| &summary[key])
}

#[test]
fn a_fresh_seed_is_printed_first_and_repeats_its_campaign() {
    let here = Folder::new();
    let run = |seed: &str| here.joggle(&format!("stress {seed} --scenario mixed --runs 5 --json"));
    let (bare, none) = (run("--seed"), run(""));
    let seed = bare.json()["seed"].as_str().unwrap().to_owned();
    assert_eq!(bare.stderr.lines().next().unwrap(), format!("seed {seed}"));
    assert_ne!(none.json()["seed"], seed);
    assert_eq!(outcome(&run(&format!("--seed {seed}")).json()), outcome(&bare.json()));
}

#[test]
fn a_seed_is_a_number_or_any_word() {
    let here = Folder::new();
    let seed = |seed: &str| {
        here.joggle(&format!("stress --seed {seed} --scenario mixed --runs 1 --json")).json()["seed"].take()
    };
    assert_eq!([seed("255"), seed("0xFF")], ["255", "255"]);
    assert_eq!(seed("2027-01-03"), seed("' 2027-01-03 '"));
    assert_ne!(seed("2027-01-03"), seed("2027-01-04"));
}

#[test]
fn a_seed_gives_one_digest_whatever_the_workers_and_shards() {
    let here = Folder::new();
    let run = |more: &str| {
        here.joggle(&format!("stress --seed 3 --runs 400 --json {more}")).exits(0).json()
    };
    // Naming the default scenarios makes the same runs, without the records before them.
    let whole = run(&format!("--jobs 1 {}", default_scenarios()));
    assert_eq!((&whole["runs"], &whole["findings"]), (&json!(400), &json!([])));
    assert!(whole["seconds"].is_f64() && whole["faults"]["eintr"].as_u64() > Some(0), "{whole}");

    let parts = ["1/3 --jobs 7", "2/3 --jobs 2", "3/3 --jobs 1"];
    let recorded = parts.map(|part| run(&format!("--out parts --shard {part}"))["recorded"].take());
    assert_eq!(recorded, [joggle_scenarios::recorded().len(), 0, 0]);
    assert_eq!(outcome(&here.joggle("report parts --json").exits(0).json()), outcome(&whole));
}

#[test]
fn a_missing_shard_is_no_pass_and_replaces_an_earlier_one() {
    let here = Folder::new();
    for index in 1..=2 {
        here.joggle(&format!("{QUICK} --shard {index}/2 --out {index}")).exits(0);
    }
    here.joggle("report 1 2").exits(0).prints("PASSED");
    here.joggle("report 1").exits(3).prints("shard 2 of 2 is missing");
    assert!(here.read(&json!("joggle-out/report/summary.md")).starts_with("## NO VERDICT"));
    assert!(here.read(&json!("joggle-out/report/junit.xml")).contains("errors=\"1\""));
}

#[test]
fn shards_of_different_scenario_files_do_not_merge() {
    let here = Folder::new();
    let mixed = here.joggle("list --source mixed").exits(0).stdout;
    for (index, text) in [(1, &mixed), (2, &mixed.replace("submit = ", "submit = 1"))] {
        here.write("mine.toml", text);
        here.joggle(&format!("stress --scenario mine.toml --seed 1 --runs 4 --shard {index}/2"))
            .exits(0);
    }
    here.joggle("report joggle-out").exits(3).prints("is from another campaign");
}

#[test]
fn a_scenario_is_the_same_by_any_spelling_of_its_name_or_from_a_saved_copy() {
    let here = Folder::new();
    let source = here.joggle("list --source start-up").exits(0).stdout;
    here.write("démarrage à moi", format!("\u{feff}{}", source.replace('\n', "\r\n")));
    let digests = ["start-up", "Start_Up", "startup", "'démarrage à moi'"].map(|word| {
        let arguments = format!("stress --seed 1 --runs 20 --json --scenario {word}");
        here.joggle(&arguments).exits(0).json()["digest"].take()
    });
    assert!(digests.iter().all(|digest| *digest == digests[0]), "{digests:?}");
}

#[test]
fn a_sweep_makes_many_runs_of_each_seed() {
    let here = Folder::new();
    let sweep = here.joggle("sweep --scenario start-up --seed 1 --runs 3 --json").exits(0).json();
    assert!(sweep["runs"].as_u64() > Some(30), "{sweep}");
    assert!(
        ["alloc", "spawn"].iter().all(|kind| sweep["faults"][kind].as_u64() > Some(0)),
        "{sweep}"
    );
}

#[test]
fn loads_are_stale_unless_memory_checks_are_off() {
    let stale_reads = |options: &str| {
        let command = format!("stress --scenario wakes --seed 1 --runs 500 --json{options}");
        Folder::new().joggle(&command).exits(0).json()["faults"]["stale_read"].as_u64().unwrap_or(0)
    };
    assert!(stale_reads("") > 0);
    assert_eq!(stale_reads(" --no-memory-checks"), 0);
}

#[test]
fn a_timed_campaign_ends_by_itself() {
    let timed = Folder::new().joggle("stress --scenario mixed --seed 1 --time 100ms --json");
    assert!(timed.exits(0).json()["runs"].as_u64() > Some(0));
}

#[test]
fn a_timed_sweep_ends_within_a_workload_that_would_take_hours() {
    let here = Folder::new();
    here.write(
        "long.toml",
        format!("{LEAST}[size]\nclients = 1\noperations = 5000\nmax_jobs = 5000"),
    );
    let sweep = here.joggle("sweep --scenario long.toml --seed 1 --time 100ms --jobs 1 --json");
    assert!(sweep.exits(0).json()["runs"].as_u64() < Some(5000));
}

#[test]
fn the_list_names_all_that_a_summary_and_a_finding_can() {
    let here = Folder::new();
    let list = here.joggle("list --json").exits(0).json();
    let summary = here.joggle(&format!("{CANARY} --json")).json();
    let has =
        |topic: &str, name: &str| items(&list[topic]).iter().any(|entry| entry["name"] == name);
    for topic in ["failpoints", "probes"] {
        let names = summary[topic].as_object().unwrap();
        assert!(!names.is_empty() && names.keys().all(|name| has(topic, name)), "{topic}");
    }
    assert!(has("clauses", summary["findings"][0]["clause"].as_str().unwrap()));
    assert!(has("scenarios", "canary"));
    assert!(!here.joggle("list clauses").exits(0).stdout.contains("canary"));
}

#[test]
fn each_kind_of_drill_passes() {
    let here = Folder::new();
    for kind in joggle_scenarios::DrillKind::ALL {
        here.write("one.toml", format!("version = 1\nname = 'one'\ndrills.{} = 1", kind.name()));
        let summary = here.joggle("stress --scenario one.toml --seed 1 --runs 100 --json");
        assert!(summary.exits(0).json()["steps"].as_u64().unwrap() > 100, "{kind:?}");
    }
}
