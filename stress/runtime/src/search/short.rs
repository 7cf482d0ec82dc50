//! The short search of a marked test under plain `cargo test` or nextest, and its replay.

use super::startup::Setup;
use joggle_abi::variable;
use joggle_engine::campaign::{Campaign, Launcher, Limit, Mode};
use joggle_engine::report::{for_ci_log, shell_command};
use joggle_engine::{Exit, Finding, Record, Seed, Shard, Verdict};
use std::env;
use std::num::NonZeroUsize;
use std::path::PathBuf;

const RUNS: u64 = 100;
const SWEEP_SEEDS: u64 = 2;

fn program() -> Result<PathBuf, String> {
    env::current_exe().map_err(|error| format!("cannot find the test binary: {error}"))
}

fn launcher(setup: &Setup) -> Result<Launcher, String> {
    let program = program()?;
    let binary = move || std::process::Command::new(&program);
    Ok(Launcher::for_test(binary, &setup.test, serde_json::json!(setup)))
}

fn show(finding: &Finding) {
    println!("{}", for_ci_log(&finding.to_string()));
}

pub(super) fn search(setup: &Setup) -> Result<Exit, String> {
    let settings = setup.settings()?;
    let seed = env::var_os(variable::SEED).map_or(Ok(Seed(0)), |it| it.to_string_lossy().parse());
    let seed = seed.map_err(|why| format!("{}: {why}", variable::SEED))?;
    let (mode, runs) =
        if settings.sweep { (Mode::Sweep, SWEEP_SEEDS) } else { (Mode::Stress, RUNS) };
    let (program, package) = (program()?, env::var(variable::PACKAGE).unwrap_or_default());
    let commands = |finding: &Finding| {
        let replay = finding.record.as_ref().map(|path| {
            let record = format!("{}={}", variable::REPLAY, path.display());
            shell_command(["env", &record, &program.to_string_lossy(), "--exact", &setup.test])
        });
        let stronger = shell_command(["joggle", "test", "--", "-p", &package, &setup.test]);
        replay.into_iter().chain([stronger]).collect()
    };
    let summary = Campaign {
        launcher: &launcher(setup)?,
        subject: "cargo test".to_owned(),
        title: setup.test.clone(),
        commit: String::new(),
        seed,
        mode,
        limit: Limit::Runs(settings.runs.unwrap_or(runs)),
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
    summary.findings.iter().for_each(show);
    let unjudged = summary.tests.iter().find_map(|test| test.message.as_ref());
    let why = unjudged.or(summary.lab_failures.first());
    match summary.exit() {
        exit @ (Exit::Passed | Exit::Found) => Ok(exit),
        _ => Err(why.map_or("the search was cut off", String::as_str).to_owned()),
    }
}

pub(super) fn replay(setup: &Setup, record: &Record) -> Result<Exit, String> {
    let replayed = launcher(setup)?.replay(record).map_err(|error| error.to_string())?;
    if !replayed.fits {
        eprintln!("joggle: the record no longer fits; {} schedules searched", replayed.searched);
    }
    match replayed.verdict.clone() {
        Verdict::Passed => Ok(Exit::Passed),
        Verdict::Broke(violation) => {
            show(&Finding::replayed(record, violation, replayed));
            Ok(Exit::Found)
        }
        unjudged => Err(unjudged.why_unjudged().unwrap_or_default().to_owned()),
    }
}
