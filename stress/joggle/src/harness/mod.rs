//! What a marked test does when libtest calls it.
//!
//! | Started by | It is |
//! |---|---|
//! | `joggle test`, or the row below | A worker, which forks a process for each run |
//! | `cargo test` or nextest | The coordinator of a short campaign, or of a replay |
//! | A debugger, with `JOGGLE_REPLAY` | The one recorded run |

mod affinity;
mod calls;
mod fork;
mod plain;
mod subject;
mod watchdog;

pub(crate) use calls::{begin_script, end_script, script_fired, set_scope, watch_for_leaks};

use crate::Fault;
use crate::kernel::{self, say};
use crate::marked::Test;
use crate::run::{self, Audience, Baton};
use joggle_engine::{Record, campaign};
use subject::Marked;

/// Names a record to run in place of a search.
const REPLAY_VARIABLE: &str = "JOGGLE_REPLAY";

impl Test {
    fn field(&self, index: usize) -> &'static str {
        self.marker.split('\0').nth(index).unwrap_or_default()
    }

    /// As libtest knows it, which is without the crate's name.
    pub(crate) fn name(&self) -> &'static str {
        self.field(2).split_once("::").map_or("", |(_, name)| name)
    }

    pub(crate) fn sweeps(&self) -> bool {
        self.field(3) == "sweep"
    }

    pub(crate) fn faults(&self) -> impl Iterator<Item = Fault> {
        self.field(4).split(',').filter_map(run::fault_named)
    }
}

/// Runs a marked test.
pub fn run(test: &'static Test) {
    if Baton::enter().is_some() {
        // One marked test has called another.
        return (test.body)().unwrap_or_else(|error| panic!("{error}"));
    }
    if campaign::is_worker() {
        let served = campaign::serve(|origin| Marked::new(test, origin));
        served.unwrap_or_else(|error| say(&error.to_string()));
        kernel::exit(0);
    }
    let Some(path) = std::env::var_os(REPLAY_VARIABLE) else { return plain::search(test) };
    let record = Record::load(path.as_ref()).unwrap_or_else(|error| panic!("{error}"));
    if record.scenario != test.name() {
        panic!(
            "{REPLAY_VARIABLE} names a record of {}, and this is {}",
            record.scenario,
            test.name()
        );
    }
    if !is_being_debugged() {
        return plain::replay(test, &record);
    }
    let why = Marked::new(test, serde_json::Value::Null).perform_here(&record, Audience::Debugger);
    panic!("{why}");
}

fn is_being_debugged() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().filter_map(|line| line.strip_prefix("TracerPid:")).any(|pid| pid.trim() != "0")
}
