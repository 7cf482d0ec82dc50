//! What a test binary does when it is started for Joggle.
//!
//! | Started as | It is | In |
//! |---|---|---|
//! | A campaign's worker | The engine's subject, which makes many runs | `subject` |
//! | A marked test's child, under `cargo test` | The coordinator of a short search, or a replay | `short` |
//! | The same or `joggle replay`, under a debugger | The one recorded run, on real threads | `debugger` |
//!
//! `startup` brings the program to the start of its test. `executor` makes each run from there, in
//! this process or through `fresh` in a new one. `verdict` judges it, and `diagnosis` finds out by
//! more runs what decides a failure.

mod debugger;
mod diagnosis;
mod executor;
mod fresh;
mod mix;
mod short;
mod startup;
mod subject;
mod verdict;

pub(crate) use startup::Program;

use crate::kernel;
use joggle_abi::variable;
use joggle_engine::{Exit, Record, campaign};
use startup::Setup;
use std::env;

/// Does what this process was started for and ends it, if it was started for Joggle.
pub(crate) fn take_charge(program: Program) {
    let ended = if campaign::is_worker() {
        let served = campaign::serve(|setup| subject::Searched::new(&setup, program));
        served.map(|()| Exit::Passed).map_err(|error| error.to_string())
    } else if let Some(setup) = setup_from_environment() {
        match env::var_os(variable::REPLAY).map(|path| Record::load(path.as_ref())) {
            None => short::search(&setup),
            Some(Err(error)) => Err(error.to_string()),
            Some(Ok(record)) if record.scenario != setup.test => Err(format!(
                "{} names a record of {}, and this is {}",
                variable::REPLAY,
                record.scenario,
                setup.test
            )),
            Some(Ok(record)) if is_being_debugged() => debugger::replay(&setup, &record, program),
            Some(Ok(record)) => short::replay(&setup, &record),
        }
    } else {
        return;
    };
    let exit = ended.inspect_err(|why| eprintln!("joggle: {why}")).unwrap_or(Exit::LabFailed);
    kernel::exit(exit as i32)
}

fn setup_from_environment() -> Option<Setup> {
    let test = env::var(variable::TEST).ok()?;
    let here = env::current_dir().unwrap_or_default();
    let root = here.ancestors().find(|folder| folder.join("Cargo.lock").is_file()).unwrap_or(&here);
    Some(Setup {
        test,
        settings: env::var(variable::SETTINGS).unwrap_or_default(),
        origin: serde_json::Value::Null,
        root: root.to_owned(),
        instrumented: startup::is_linked_to_runtime(),
        finish_first_run: true,
    })
}

fn is_being_debugged() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().filter_map(|line| line.strip_prefix("TracerPid:")).any(|pid| pid.trim() != "0")
}
