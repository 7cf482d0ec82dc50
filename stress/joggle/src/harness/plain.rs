//! A marked test under plain `cargo test` or nextest.

use super::REPLAY_VARIABLE;
use crate::hooks::atomics::INSTRUMENTED;
use crate::kernel::say;
use crate::marked::Test;
use joggle_engine::campaign::{Campaign, Launcher, Limit, Mode};
use joggle_engine::report::shell_command;
use joggle_engine::{Exit, Finding, Record, Seed, Shard, Verdict};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Once;

/// Gives the short search another seed than its fixed one.
const SEED_VARIABLE: &str = "JOGGLE_SEED";
const RUNS: u64 = 100;
const SWEEP_SEEDS: u64 = 2;

fn program() -> PathBuf {
    std::env::current_exe().unwrap_or_else(|error| panic!("cannot find the test binary: {error}"))
}

fn launcher(test: &'static Test) -> Launcher {
    let program = program();
    Launcher::for_test(
        move || std::process::Command::new(&program),
        test.name(),
        Default::default(),
    )
}

pub(super) fn search(test: &'static Test) {
    static NOTE: Once = Once::new();
    NOTE.call_once(|| {
        let blind = if INSTRUMENTED { "" } else { ", and cannot see atomics or uncontended locks" };
        say(&format!("joggle: this search is weaker than `joggle test`: it is short{blind}"));
    });
    let seed = match std::env::var_os(SEED_VARIABLE) {
        Some(text) => {
            text.to_string_lossy().parse().unwrap_or_else(|why| panic!("{SEED_VARIABLE}: {why}"))
        }
        None => Seed(0),
    };
    let (mode, usual) =
        if test.sweeps() { (Mode::Sweep, SWEEP_SEEDS) } else { (Mode::Stress, RUNS) };
    let program = program();
    let commands = |finding: &Finding| {
        let record =
            finding.record.as_ref().map(|path| format!("{REPLAY_VARIABLE}={}", path.display()));
        let replay = record.map(|record| {
            shell_command(["env", &record, &program.to_string_lossy(), "--exact", test.name()])
        });
        let stronger = shell_command(["joggle", "test", "--", "-p", test.package, test.name()]);
        replay.into_iter().chain([stronger]).collect()
    };
    let summary = Campaign {
        launcher: &launcher(test),
        subject: "cargo test".to_owned(),
        title: test.name().to_owned(),
        commit: String::new(),
        seed,
        mode,
        limit: Limit::Runs(if test.options.runs == 0 { usual } else { test.options.runs }),
        deadline: None,
        shard: Shard::WHOLE,
        jobs: NonZeroUsize::MIN,
        fail_fast: true,
        recorded: Vec::new(),
        // Beside the binary, in the target folder, so that a failing test leaves the sources clean.
        out: program.with_file_name("joggle-out"),
        commands: &commands,
        progress: &|_| {},
    }
    .run();
    if summary.exit() != Exit::Passed {
        summary.findings.iter().for_each(|finding| println!("{finding}"));
        let finding = summary.findings.first().map(|finding| &finding.message);
        let why = finding.or(summary.lab_failures.first());
        panic!("joggle: {}", why.map_or("the search was cut off", String::as_str));
    }
}

pub(super) fn replay(test: &'static Test, record: &Record) {
    let replayed = launcher(test).replay(record).unwrap_or_else(|error| panic!("joggle: {error}"));
    if !replayed.fits {
        say(&format!(
            "joggle: the record no longer fits; {} schedules searched",
            replayed.searched
        ));
    }
    match replayed.verdict {
        Verdict::Passed => {}
        Verdict::LabFailed(why)
        | Verdict::TooLong(why)
        | Verdict::Unsupported { message: why, .. } => panic!("joggle: {why}"),
        Verdict::OutOfTime => unreachable!("a replay has no deadline"),
        Verdict::Broke(violation) => {
            println!("{}", replayed.trace);
            panic!("joggle: {}", violation.message);
        }
    }
}
