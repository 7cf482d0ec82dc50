//! From marked tests to a finding, its replay and its fix.

use crate::support::{Project, assert_says, package, with_joggle};
use serde_json::Value;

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

#[test]
fn from_a_workspace_to_a_replayed_finding_and_its_fix() {
    let project = Project::new(&[
        ("Cargo.toml", "[workspace]\nmembers = [\"app\", \"other\"]\nresolver = \"3\""),
        ("app/Cargo.toml", &(package("my-app") + &with_joggle())),
        ("app/src/lib.rs", LIBRARY),
        ("app/tests/whole.rs", INTEGRATION),
        ("other/Cargo.toml", &package("other")),
        ("other/src/main.rs", BYSTANDER),
    ]);

    let [summary, in_parallel] = [1, 3]
        .map(|jobs| project.json(1, &format!("joggle test --seed 1 --runs 200 --json -j {jobs}")));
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
        &["t1 waits for a wake on", "in Mutex::lock", "at app/tests/whole.rs:5"],
    );
    if project.run("gdb -batch -ex run true").status.success() {
        let session = format!("printf 'run\\nbacktrace\\n' | {}", command(race, 1));
        assert_says(&project.text(0, &session), &["SIGTRAP", "at app/src/lib.rs:10"]);
    }

    project.text(0, "joggle test --runs 20 -- -p my-app --test whole sound");
    let unmodelled = project.text(3, "joggle test -- -- --ignored");
    assert_says(&unmodelled, &["NO VERDICT on 1 test", "app/tests/whole.rs:18"]);
    assert_says(&project.text(2, "joggle test -- unmarked"), &["--all would add 1 unmarked test"]);

    project.write("app/src/lib.rs", &LIBRARY.replace(RACY, "count.fetch_add(1, SeqCst);"));
    let fixed = project.json(0, &format!("{replay} --json"));
    assert!(fixed["fits"] == false && fixed["runs"].as_u64() > Some(100), "{fixed}");
}

#[test]
fn plain_cargo_test_makes_a_short_search_and_prints_a_replay() {
    let source = "\
use std::{sync::mpsc, thread};
#[joggle::test]
fn first_come() {
    let (sender, receiver) = mpsc::channel();
    [(1, sender.clone()), (2, sender)].map(|(value, sender)| thread::spawn(move || sender.send(value)));
    assert_eq!(receiver.recv(), Ok(1));
}
#[joggle::test]
fn returns_an_error() -> Result<(), u8> { Err(7) }
#[joggle::test]
#[should_panic(expected = \"boom\")]
fn panics_as_expected() { panic!(\"boom\") }
#[joggle::test]
#[should_panic = \"boom\"]
fn panics_otherwise() { panic!(\"fizzle\") }
macro_rules! declare {
    ($(#[$attribute:meta])* $name:ident, $cpus:expr) => {
        #[joggle::test(cpus = $cpus)]
        $(#[$attribute])*
        fn $name() { assert_ne!(thread::available_parallelism().unwrap().get(), $cpus) }
    };
}
declare!(#[should_panic] from_a_macro, 3);";
    let manifest = package("plain") + &with_joggle();
    let project = Project::new(&[("Cargo.toml", &manifest), ("tests/plain.rs", source)]);
    let text = project.text(101, "cargo test");
    assert_says(&text, &["2 passed; 3 failed", "panics_as_expected ... ok", "from_a_macro ... ok"]);
    assert_says(&text, &["weaker than `joggle test`", "Error: 7", "does not hold"]);

    let is_replay = |line: &&str| line.contains("JOGGLE_REPLAY=") && line.contains("first_come");
    let replay = text.lines().find(is_replay).unwrap_or_else(|| panic!("{text}"));
    assert_says(&project.text(101, replay), &["tests/plain.rs:6"]);
}

#[test]
fn the_attribute_names_a_mistake_at_compile_time() {
    let source = "\
#[joggle::test(faults(gremlins))] fn a() {}
#[joggle::test] async fn b() {}
#[joggle::test] fn c(_: u8) {}
#[joggle::test] struct D;";
    let manifest = package("mistakes") + &with_joggle();
    let project = Project::new(&[("Cargo.toml", &manifest), ("tests/mistakes.rs", source)]);
    let complaints =
        ["unknown fault `gremlins`", "needs a runtime", "takes no arguments", "goes on a function"];
    assert_says(&project.text(101, "cargo check --tests"), &complaints);
}
