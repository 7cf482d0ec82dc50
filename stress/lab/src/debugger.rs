//! `joggle replay --debugger` for a record of the pool.

use super::{Error, console, origin};
use joggle_engine::Record;
use joggle_engine::replay::{self, Replayed};
use joggle_pool_lab::{HostKind, Lab};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The function through which a check ends a simulated run.
const FAILED_CHECK: &str = "joggle_engine::sim::stop";

/// Becomes `debugger`, set to replay `record` in one process. It returns only if it cannot.
pub fn start(debugger: &str, record: &Path) -> Result<std::convert::Infallible, Error> {
    let mut command = Command::new(debugger);
    match debugger.contains("lldb") {
        true => command.args(["-o", &format!("breakpoint set --name {FAILED_CHECK}"), "--"]),
        false => command.args(["-q", "-ex", &format!("break {FAILED_CHECK}"), "--args"]),
    };
    let error = command.arg(program()?).args(["replay", "--in-process"]).arg(record).exec();
    Err(Error::bad_input(format!("cannot start {debugger}: {error}")))
}

/// What the debugger runs.
pub fn replay_in_process(record: &Record) -> Result<Replayed, String> {
    replay::replay(&mut Lab::new(HostKind::Sim, joggle_scenarios::defaults()), record)
}

/// The lab built from its checkout, unoptimized and with local variables, or else this program.
fn program() -> Result<PathBuf, Error> {
    let Some(checkout) = origin::checkout() else {
        console::warn(
            "the lab's checkout is not here, so the debugger may show no lines or locals",
        );
        return std::env::current_exe().map_err(Error::lab);
    };
    // A profile of its own, so that the usual builds are not redone.
    let settings = ["profile.debugger.inherits='dev'", "profile.debugger.debug=true"];
    let output = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
        .args([
            "build",
            "--bin=joggle",
            "--profile=debugger",
            "--message-format=json-render-diagnostics",
        ])
        .args(settings.iter().flat_map(|setting| ["--config", setting]))
        .current_dir(checkout)
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| Error::lab(format!("cannot start Cargo: {error}")))?;
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    let built = messages.flatten().find_map(|message| Some(message["executable"].as_str()?.into()));
    built.ok_or_else(|| Error::lab("the lab could not be built for the debugger"))
}
