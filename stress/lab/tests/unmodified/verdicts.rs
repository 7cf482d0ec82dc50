//! Small tests of each kind, which must each get the verdict that its name begins with.

use crate::support::{Project, assert_says, with_joggle};

/// A project with one file of `verdicts/` as its library.
fn project(source: &str) -> Project {
    Project::library(&(with_joggle() + "libc = \"0.2\"\n"), &format!("#![cfg(test)]\n{source}"))
}

fn check(project: &Project, source: &str) {
    let verdicts = project.verdicts(1, "joggle test --all --seed 1 --runs 300 --json");
    let tests = source.lines().filter(|it| it.starts_with("#[test") || it.starts_with("#[joggle"));
    assert_eq!(verdicts.split(", ").count(), tests.count());
    for (name, verdict) in verdicts.split(", ").filter_map(|row| row.split_once(' ')) {
        assert!(name.starts_with(&format!("app::{verdict}_")), "{name} {verdict}");
    }
}

fn report(project: &Project, test: &str) -> String {
    project.text(1, &format!("joggle test --all --seed 1 --runs 300 --only app::{test}"))
}

#[test]
fn of_panics() {
    let source = include_str!("verdicts/panics.rs");
    let project = project(source);
    check(&project, source);
    assert_says(
        &report(&project, "failed_on_a_thread_that_nobody_joins"),
        &["The test did not notice", "they overlap", "It passes when they are swapped", "1 to 2"],
    );
}

#[test]
fn of_time() {
    let source = include_str!("verdicts/time.rs");
    let project = project(source);
    check(&project, source);
    let report = report(&project, "failed_as_a_short_timeout_may_pass");
    assert_says(&report, &["It takes a delay of 2ms", "It passes without this fault"]);
}

#[test]
fn of_long_runs() {
    let source = include_str!("verdicts/length.rs");
    check(&project(source), source);
}

#[test]
fn of_the_world() {
    let source = include_str!("verdicts/world.rs");
    let project = project(source);
    check(&project, source);
    assert!(!project.read("Cargo.toml").is_empty() && !project.path("made").exists());
    assert_says(
        &report(&project, "failed_by_a_cycle_of_locks"),
        &["A cycle: test waits for t1, which waits for test.", "(t1 took it at src/lib.rs:"],
    );
}

#[test]
fn of_a_test_that_needs_a_real_server() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    let source = format!(
        "#[test] fn connects() {{ std::net::TcpStream::connect({:?}).unwrap(); }}",
        address.to_string()
    );
    let project = Project::library("", &source);
    assert_says(&project.text(3, "joggle test"), &["a server outside the run"]);
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err(), "the connection has left the run");
}

#[test]
fn of_memory() {
    let source = include_str!("verdicts/memory.rs");
    let project = project(source);
    check(&project, source);
    assert_says(
        &report(&project, "failed_without_release"),
        &[
            "First t1 wrote it, in",
            "Then test read it",
            "the store by t1 is Relaxed and needs Release",
        ],
    );
    assert_says(
        &report(&project, "failed_by_a_stale_read"),
        &["it misses the store by t1 at src/"],
    );
}
