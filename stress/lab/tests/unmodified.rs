//! `joggle test` as a user meets it, in a workspace of their own.
//!
//! The instrumented build shares its target folder with `ci/corpus`, so the gate pays for it once.

#![cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]

use serde_json::Value;
use std::fs;
use std::path::Path;
use std::process::{Command, Output};
use tempfile::TempDir;

const LAB: &str = env!("CARGO_MANIFEST_DIR");
const JOGGLE: &str = env!("CARGO_BIN_EXE_joggle");

const RACY: &str = "count.store(count.load(SeqCst) + 1, SeqCst);";
const LIBRARY: &str = "\
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
pub fn increment(count: &AtomicU32) {
    count.store(count.load(SeqCst) + 1, SeqCst);
}
#[cfg(test)]
#[joggle::test]
fn both_count() {
    let count = AtomicU32::new(0);
    std::thread::scope(|threads| [(); 2].map(|()| _ = threads.spawn(|| increment(&count))));
    assert_eq!(count.into_inner(), 2);
}";
const INTEGRATION: &str = "\
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
#[joggle::test]
fn inverted() {
    let locks = [(); 2].map(std::sync::Mutex::new);
    let take = |order: [usize; 2]| drop(order.map(|index| locks[index].lock()));
    std::thread::scope(|threads| (drop(threads.spawn(|| take([0, 1]))), take([1, 0])));
}
#[joggle::test]
fn sound() {
    assert!(std::fs::exists(\"tests/whole.rs\").unwrap() && std::env::var(\"CARGO_PKG_NAME\").is_ok());
    static HIGHEST: AtomicU32 = AtomicU32::new(0);
    std::thread::spawn(|| HIGHEST.fetch_max(1, SeqCst));
    while HIGHEST.fetch_max(0, SeqCst) == 0 {}
}
#[joggle::test]
#[ignore]
fn spawns_a_process() {
    std::process::Command::new(\"true\").status().unwrap();
}
#[test]
fn unmarked() {
    panic!();
}";
const BYSTANDER: &str = "fn main() {}\n#[test]\nfn locks() { drop(std::io::stdin().lock()) }";

struct Project(TempDir);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::with_prefix("a user's project ").unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// A shell command, in which `$JOGGLE` is the program.
    fn run(&self, command: &str) -> Output {
        Command::new("sh")
            .args(["-c", command])
            .current_dir(&self.0)
            .env("JOGGLE", JOGGLE)
            .env("CARGO_TARGET_DIR", Path::new(JOGGLE).with_file_name("../corpus"))
            .env("CARGO_NET_OFFLINE", "true")
            .output()
            .unwrap()
    }

    /// All that the command prints.
    #[track_caller]
    fn text(&self, code: i32, command: &str) -> String {
        let Output { status, stdout, stderr } = self.run(command);
        let text = String::from_utf8([stdout, stderr].concat()).unwrap();
        assert_eq!(status.code(), Some(code), "{command}\n{text}");
        text
    }

    #[track_caller]
    fn json(&self, code: i32, command: &str) -> Value {
        let text = self.text(code, command);
        serde_json::from_str(text.lines().next().unwrap()).unwrap()
    }
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

fn package(name: &str) -> String {
    format!("[package]\nname = {name:?}\nedition = \"2024\"\n")
}

#[test]
fn from_a_workspace_to_a_replayed_finding_and_its_fix() {
    let profile = "[profile.dev]\ndebug = \"line-tables-only\"";
    let joggle = format!("[dev-dependencies]\njoggle.path = {:?}", format!("{LAB}/../joggle"));
    let project = Project::new(&[
        (
            "Cargo.toml",
            &format!("[workspace]\nmembers = [\"app\", \"other\"]\nresolver = \"3\"\n{profile}"),
        ),
        ("Cargo.lock", &fs::read_to_string(format!("{LAB}/../../Cargo.lock")).unwrap()),
        ("app/Cargo.toml", &(package("my-app") + &joggle)),
        ("app/src/lib.rs", LIBRARY),
        ("app/tests/whole.rs", INTEGRATION),
        ("other/Cargo.toml", &package("other")),
        ("other/src/main.rs", BYSTANDER),
    ]);

    let [summary, in_parallel] = [1, 3].map(|jobs| {
        project.json(1, &format!("\"$JOGGLE\" test --seed 1 --runs 200 --json -j {jobs}"))
    });
    assert_eq!(
        (&summary["runs"], &summary["digest"]),
        (&in_parallel["runs"], &in_parallel["digest"])
    );
    let [race, deadlock] = &summary["findings"].as_array().unwrap()[..] else {
        panic!("{summary}")
    };
    assert_eq!((&race["clause"], &deadlock["clause"]), (&"panic".into(), &"hang".into()));

    let command =
        |finding: &Value, nth: usize| finding["commands"][nth].as_str().unwrap().to_owned();
    let replay = command(race, 0);
    assert_says(&project.text(1, &replay), &["app/src/lib.rs:3", "panicked at app/src/lib.rs:10"]);
    assert_eq!(project.json(1, &format!("{replay} --json"))["fits"], true);
    assert_says(&project.text(1, &command(race, 2)), &["my_app::both_count ... FAILED, 1 run"]);
    assert_says(
        &project.text(1, &command(deadlock, 0)),
        &["t1 waits for a wake on", "in Mutex::lock, at app/tests/whole.rs:5"],
    );
    if project.run("gdb -batch -ex run true").status.success() {
        let session = format!("printf 'run\\nbacktrace\\n' | {}", command(race, 1));
        assert_says(&project.text(0, &session), &["SIGTRAP", "at app/src/lib.rs:10"]);
    }

    project.text(0, "\"$JOGGLE\" test --runs 20 -- -p my-app --test whole sound");
    let unmodelled = project.text(3, "\"$JOGGLE\" test -- -- --ignored");
    assert_says(&unmodelled, &["posix_spawnp is not modelled", "app/tests/whole.rs:18"]);
    assert_says(&project.text(2, "\"$JOGGLE\" test -- unmarked"), &["no marked test"]);

    project.write("app/src/lib.rs", &LIBRARY.replace(RACY, "count.fetch_add(1, SeqCst);"));
    let fixed = project.json(0, &format!("{replay} --json"));
    assert!(fixed["fits"] == false && fixed["runs"].as_u64() > Some(100), "{fixed}");
}

#[test]
fn the_users_flags_are_kept_and_a_build_error_is_bad_input() {
    let source = "#![allow(unexpected_cfgs)]\n#[cfg(not(mine))]\ncompile_error!(\"flag lost\");";
    let project = Project::new(&[("Cargo.toml", &package("flags")), ("src/lib.rs", source)]);
    let test = "\"$JOGGLE\" test -- --target-dir elsewhere";
    let with = |flags: &str| project.text(2, &format!("unset RUSTFLAGS; {flags} {test}"));
    assert_says(&with(""), &["flag lost", "could not be built"]);
    assert_says(&with("RUSTFLAGS='--cfg mine'"), &["no marked test"]);
    project.write(".cargo/config.toml", "[target.'cfg(unix)']\nrustflags = [\"--cfg\", \"mine\"]");
    assert_says(&with(""), &["no marked test"]);
    assert!(project.0.path().join("elsewhere/joggle").is_dir());
}
