//! A marked test under plain `cargo test` or nextest.
//!
//! The test starts its own binary again with the runtime preloaded. There the runtime makes a short
//! search, or replays the record that `JOGGLE_REPLAY` names, and prints its report.

use joggle_abi::{Marker, test_arguments, variable};
use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Once;

/// The path of the runtime library, from the build script. It is empty on targets that have none.
const RUNTIME: &str = env!("JOGGLE_RUNTIME_PATH");

const WEAKER: &str = "joggle: this search is weaker than `joggle test`: it is short, and cannot \
                      see atomics, uncontended locks or data races\n";

/// Searches the test that `marker` describes, and panics unless it passes.
#[track_caller]
pub(crate) fn run(marker: &str, package: &str) {
    let mut command = match command(marker, package) {
        Ok(command) => command,
        Err(why) => panic!("joggle: {why}"),
    };
    if env::var_os(variable::REPLAY).is_none() {
        static NOTE: Once = Once::new();
        // Not `eprint!`, which libtest hides when the test passes.
        NOTE.call_once(|| drop(io::stderr().write_all(WEAKER.as_bytes())));
    } else if is_being_debugged() {
        // A debugger follows its process through `exec`, but not into a child.
        #[cfg(unix)]
        panic!("joggle: cannot replay: {}", std::os::unix::process::CommandExt::exec(&mut command));
    }
    let output = match command.stdin(Stdio::null()).output() {
        Ok(output) => output,
        Err(error) => panic!("joggle: cannot start the test binary again: {error}"),
    };
    let report = String::from_utf8_lossy(&output.stdout);
    print!("{report}");
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    let finding = report.lines().find(|line| line.starts_with("FINDING"));
    match output.status.code() {
        Some(0) => {}
        Some(1) => panic!("joggle: {}", finding.unwrap_or("a run failed, as the output shows")),
        Some(3) => panic!("joggle: no verdict; the output gives the cause"),
        _ => panic!("joggle: no verdict; the search ended with {}", output.status),
    }
}

fn command(marker: &str, package: &str) -> Result<Command, String> {
    let runtime = Path::new(RUNTIME);
    let (Some(folder), Some(name)) = (runtime.parent(), runtime.file_name()) else {
        return Err("unmodified code runs only on x86-64 Linux with glibc".to_owned());
    };
    let searched = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    if !runtime.exists() && !env::split_paths(&searched).any(|it| it.join(name).exists()) {
        return Err(format!("{RUNTIME} is gone. Run `cargo clean -p joggle`, and build again"));
    }
    if env::var_os(variable::TEST).is_some() {
        return Err(format!(
            "{} is set, but {RUNTIME} did not take over this process. A test binary that is linked \
             statically, as by `+crt-static`, can be searched only by `joggle test`",
            variable::TEST
        ));
    }
    let marker = Marker::read(marker.as_bytes()).expect("the attribute wrote the marker");
    let program = env::current_exe().map_err(|why| format!("cannot find the binary: {why}"))?;
    let mut command = Command::new(program);
    command
        .args(test_arguments(marker.path))
        // By its bare name, because the loader splits LD_PRELOAD at spaces, which a path may hold.
        .env("LD_PRELOAD", in_front_of("LD_PRELOAD", name))
        .env("LD_LIBRARY_PATH", in_front_of("LD_LIBRARY_PATH", folder.as_os_str()))
        .env(variable::TEST, marker.path)
        .env(variable::PACKAGE, package)
        .env(variable::SETTINGS, marker.settings);
    Ok(command)
}

/// The list in the environment variable `list`, with `first` put at its start.
fn in_front_of(list: &str, first: &OsStr) -> OsString {
    match env::var_os(list).filter(|rest| !rest.is_empty()) {
        Some(rest) => [first, &rest].join(OsStr::new(":")),
        None => first.to_owned(),
    }
}

fn is_being_debugged() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().filter_map(|line| line.strip_prefix("TracerPid:")).any(|pid| pid.trim() != "0")
}
