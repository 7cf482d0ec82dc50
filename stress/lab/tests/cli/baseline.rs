//! `joggle baseline`, through the real binary: each planted leak, a regression, and bad input.

use crate::support::*;
use joggle_baselines::gate::{Baseline, platform};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};

fn baseline(cwd: &Folder, args: &str) -> Ran {
    cwd.joggle(&format!("baseline {args} --cycles 500"))
}

fn folder() -> (Folder, PathBuf) {
    let cwd = Folder::new();
    let file = Baseline::path_in(&cwd.join("baselines"));
    (cwd, file)
}

fn read(file: &Path) -> Baseline {
    Baseline::parse(&fs::read_to_string(file).unwrap()).unwrap()
}

fn edit(file: &Path, change: impl FnOnce(&mut Baseline)) {
    let mut stored = read(file);
    change(&mut stored);
    fs::write(file, stored.to_toml()).unwrap();
}

/// A cycle of each service must report `gauge` growing at `rate`.
fn is_caught(plant: &str, gauge: &str, rate: std::ops::RangeInclusive<f64>) {
    let args = format!("check --json --plant {plant} --only pool-clean --only retirement-outlived");
    let json = baseline(&folder().0, &args).exits(1).json();
    for cycle in [&json["cycles"][0], &json["cycles"][1]] {
        let leaks = cycle["leaks"].as_array().unwrap();
        let leak = leaks.iter().find(|leak| leak["gauge"] == gauge);
        let per_cycle = leak.and_then(|leak| leak["per_cycle"].as_f64());
        assert!(per_cycle.is_some_and(|found| rate.contains(&found)), "{leaks:?}");
    }
}

#[test]
fn a_leak_is_never_recorded() {
    let (cwd, file) = folder();
    let ran = baseline(&cwd, "record --plant descriptor").exits(1);
    assert!(ran.stdout.contains("Nothing was recorded") && !file.exists());
}

#[test]
fn a_leaked_thread_is_caught() {
    is_caught("thread", "threads", 0.5..=1.5);
}

#[test]
fn a_leaked_descriptor_is_caught() {
    is_caught("descriptor", "descriptors", 1.0..=1.0);
}

#[test]
fn sixty_four_bytes_a_cycle_are_caught() {
    is_caught("bytes", "tracked_bytes", 64.0..=64.0);
}

#[cfg(target_env = "gnu")]
#[test]
fn memory_that_c_code_leaks_from_malloc_is_caught() {
    is_caught("malloc", "malloc_bytes", 64.0..=96.0);
}

#[test]
fn memory_that_c_code_leaks_from_mmap_is_caught() {
    is_caught("mapping", "resident_bytes", 1024.0..=32_768.0);
}

#[test]
fn with_no_file_leaks_are_still_checked_and_the_platform_is_told() {
    let (cwd, _) = folder();
    let ran = baseline(&cwd, "check --json --only stage-actors").exits(0);
    assert!(ran.stderr.contains(&format!("There is no baseline for {}", platform())));
    let json = ran.json();
    assert_eq!((&json["passed"], &json["baseline"]), (&Value::Bool(true), &Value::Null));
    let cycles = json["cycles"].as_array().unwrap();
    let page = cwd.read(&json["page"]);
    for cycle in cycles {
        assert_eq!(cycle["samples"]["threads"]["after"].as_array().unwrap().len(), 500);
        assert!(page.contains(&format!("id={}", cycle["name"])));
    }
    assert!(page.matches("<polyline").count() >= 4 * cycles.len());
    assert!(!["href=", "<script", "src=", "url("].iter().any(|load| page.contains(load)));
}

#[test]
fn a_recorded_baseline_catches_a_regression_and_a_cut_file() {
    let (cwd, file) = folder();
    baseline(&cwd, "record").exits(0);
    edit(&file, |stored| {
        let figures = stored.cycles.get_mut("pool-panics").unwrap();
        figures.wake_writes_per_job = 0.025.try_into().unwrap();
    });
    let ran = baseline(&cwd, "check --dir baselines --only pool-panics").exits(1);
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let table: Vec<_> = ran.stdout.split("\n\n").nth(1).unwrap().lines().map(words).collect();
    assert_eq!(
        table,
        [
            "cycle measure baseline now change limit verdict",
            "pool-panics wake writes per job 0.025 0.125 +0.1 (+400%) 0.038 regressed",
        ]
    );

    let wider = 7.0.try_into().unwrap();
    edit(&file, |stored| {
        stored.cycles.remove("retirement-panics");
        stored.tolerances.peak_bytes.plus = wider;
    });
    let ran = baseline(&cwd, "check").exits(2);
    assert!(ran.stderr.contains("no figures for the cycle \"retirement-panics\""));

    baseline(&cwd, "record").exits(0);
    let stored = read(&file);
    assert!(stored.cycles.contains_key("retirement-panics"));
    assert_eq!(stored.tolerances.peak_bytes.plus, wider);
}

#[test]
fn a_damaged_file_or_a_missing_folder_is_bad_input() {
    let (cwd, file) = folder();
    for command in ["check", "record"] {
        let ran = baseline(&cwd, &format!("{command} --dir nowhere")).exits(2);
        assert!(ran.stderr.contains("nowhere: No such file"), "{}", ran.stderr);

        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, "version = 1\nplatform =").unwrap();
        let ran = baseline(&cwd, command).exits(2);
        assert!(ran.stderr.contains(&format!("{}.toml: line 2: ", platform())), "{}", ran.stderr);
        assert_eq!(fs::read_to_string(&file).unwrap(), "version = 1\nplatform =");
    }
}

#[test]
fn a_file_that_cannot_be_read_is_not_taken_for_a_missing_one() {
    let (cwd, file) = folder();
    fs::create_dir(file.parent().unwrap()).unwrap();
    for (bytes, cause) in [(b"\xff\xfe".to_vec(), "UTF-8"), (vec![b'\n'; 65_537], "65536 bytes")] {
        fs::write(&file, bytes).unwrap();
        assert!(baseline(&cwd, "check").exits(2).stderr.contains(cause));
    }
    fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink("nowhere", &file).unwrap();
    baseline(&cwd, "check").exits(2);
}

#[test]
fn a_folder_that_has_lost_its_file_is_no_pass() {
    let (cwd, file) = folder();
    fs::create_dir(file.parent().unwrap()).unwrap();
    let check = |more| baseline(&cwd, &format!("check --only pool-clean {more}"));
    check("").exits(3).prints("There is no baseline");
    assert_eq!(check("--dir baselines --json").exits(3).json()["passed"], false);
    check("--plant bytes").exits(1);
    check("--dir baselines --leaks-only").exits(0);
}

#[test]
fn a_machine_with_no_descriptors_to_spare_is_not_the_pools_fault() {
    let here = Folder::new();
    // The limit is for the measuring process alone, since its parent needs more to start it.
    let ran = here.shell("ulimit -n 5; joggle baseline measure pool-clean");
    assert!(ran.exits(3).stderr.contains("no descriptor or thread to spare"));
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn the_committed_file_is_there_and_reads() {
    let dir = workspace().join("baselines");
    assert!(read(&Baseline::path_in(&dir)).cycles.contains_key("pool-clean"));
}
