//! From a record back to its test, built as it was when the record was made.

use super::build::Build;
use super::marked::{MarkedTest, TestName};
use crate::Error;
use joggle_engine::Record;
use joggle_engine::campaign::Launcher;
use serde::{Deserialize, Serialize};
use std::os::unix::process::CommandExt;
use std::path::{self, Path};

/// The part of a record's workload that says which test it is of.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Origin {
    pub(super) build: Build,
    pub(super) test: TestName,
}

/// The test that a record is of, ready to run.
pub struct Recorded(MarkedTest);

impl Recorded {
    /// Builds the test from the sources as they are now.
    pub fn build_with(record: &Record, _cargo: &[String]) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Workload {
            origin: Origin,
        }
        let workload = record.workload.read("the record's workload").map_err(Error::bad_input)?;
        let Workload { origin: Origin { build, test } } = workload;
        let tests = locate(build, &test)?.marked_tests().map_err(Error::bad_input)?;
        let found = tests.into_iter().find(|marked| marked.name == test);
        found.map(Self).ok_or_else(|| {
            Error::bad_input(format!("{} no longer has a marked test {test}", test.package))
        })
    }

    pub fn launcher(&self) -> Launcher {
        self.0.launcher(serde_json::Value::Null)
    }

    /// Becomes `debugger`, set to make the recorded run in one process. Returns only if it cannot.
    pub fn debug(&self, debugger: &str, record: &Path) -> Error {
        let MarkedTest { binary, name, .. } = &self.0;
        let mut command = binary.surround(debugger);
        // Joggle catches raw system calls as SIGSYS, which is no reason to stop.
        match debugger.contains("lldb") {
            true => command.args(["-o", "process handle SIGSYS -n false -p true -s false", "--"]),
            false => command.args(["-q", "-ex", "handle SIGSYS nostop noprint pass", "--args"]),
        };
        command.arg(&binary.program).args(Launcher::test_arguments(&name.path));
        let error = match path::absolute(record) {
            Ok(record) => command.env("JOGGLE_REPLAY", record).exec(),
            Err(error) => error,
        };
        Error::bad_input(format!("cannot start {debugger}: {error}"))
    }
}

/// The recorded build, moved here if this is another checkout of its package, as it is when a
/// record comes from CI.
fn locate(recorded: Build, test: &TestName) -> Result<Build, Error> {
    let mut here = recorded.clone();
    here.directory = std::env::current_dir().map_err(Error::bad_input)?;
    let is_another_checkout = here.workspace().is_ok_and(|workspace| {
        workspace.packages.iter().any(|package| package.name == test.package)
            && !recorded.directory.starts_with(workspace.workspace_root)
    });
    match (is_another_checkout, recorded.directory.is_dir()) {
        (true, _) => Ok(here),
        (false, true) => Ok(recorded),
        (false, false) => Err(Error::bad_input(format!(
            "the record was made in {}, which is not there. Replay it from the folder of {}",
            recorded.directory.display(),
            test.package
        ))),
    }
}
