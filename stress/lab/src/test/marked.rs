//! Finds the marked tests in a test binary, as Cargo would have run it.
//!
//! Cargo starts this program as the *runner* of each binary. So it is Cargo that reads the user's
//! arguments and sets the folder and the environment, exactly as for `cargo test`.

use joggle_engine::campaign::{Launcher, Mode};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

/// `#[joggle::test]` leaves this in the binary, then its version, path, mode and faults, each ended
/// by a NUL. Written in two parts so that this program does not hold it too.
const MARKER: [&str; 2] = ["\0joggle", "-test-"];
const MARKER_VERSION: &str = "1";

/// A test binary, and how Cargo would start it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Binary {
    pub(super) program: PathBuf,
    /// The user's filters and other arguments for libtest.
    arguments: Vec<OsString>,
    directory: PathBuf,
    environment: Vec<(OsString, OsString)>,
    package: String,
}

/// Tells a test from every other in a workspace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TestName {
    pub(super) package: String,
    /// The library, binary or integration test.
    pub(super) target: String,
    /// As libtest knows it.
    pub(super) path: String,
}

#[derive(Debug, Clone)]
pub(super) struct MarkedTest {
    pub(super) name: TestName,
    pub(super) mode: Mode,
    /// Those that its attribute asks for.
    pub(super) faults: Vec<String>,
    pub(super) binary: Binary,
}

impl std::fmt::Display for TestName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}::{}", self.target, self.path)
    }
}

impl Binary {
    /// What this process, as a runner, was asked to run.
    pub(super) fn here(mut command: impl Iterator<Item = OsString>) -> io::Result<Self> {
        let ours = |name: &OsString| super::build::VARIABLES.iter().any(|ours| name == ours);
        Ok(Self {
            program: command.next().unwrap_or_default().into(),
            arguments: command.collect(),
            directory: env::current_dir()?,
            environment: env::vars_os().filter(|(name, _)| !ours(name)).collect(),
            package: env::var("CARGO_PKG_NAME").unwrap_or_default(),
        })
    }

    /// Starts `program` where, and with the variables that, the binary would have.
    pub(super) fn surround(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.directory).env_clear().envs(self.environment.iter().cloned());
        command
    }

    /// The marked tests that the user's arguments select. A binary with none is never started.
    pub(super) fn marked_tests(&self) -> Result<Vec<MarkedTest>, String> {
        let shown = self.program.display();
        let bytes = fs::read(&self.program).map_err(|error| format!("{shown}: {error}"))?;
        let markers = markers(&bytes)?;
        if markers.is_empty() {
            return Ok(Vec::new());
        }
        let mut selected = self.list(&[])?;
        let asked = |option: &str| self.arguments.iter().any(|word| word == option);
        if !asked("--ignored") && !asked("--include-ignored") {
            selected = &selected - &self.list(&["--ignored"])?;
        }
        let tests = markers.into_iter().filter(|marker| selected.contains(marker.path));
        let test = |Marker { target, path, mode, faults }: Marker<'_>| MarkedTest {
            name: TestName {
                package: self.package.clone(),
                target: target.into(),
                path: path.into(),
            },
            mode: if mode == "sweep" { Mode::Sweep } else { Mode::Stress },
            faults: faults.split(',').map(str::to_owned).collect(),
            binary: self.clone(),
        };
        Ok(tests.map(test).collect())
    }

    fn list(&self, more: &[&str]) -> Result<BTreeSet<String>, String> {
        let mut command = self.surround(&self.program);
        command.arg("--list").args(more).args(&self.arguments).stderr(Stdio::inherit());
        let failed = |why: &dyn std::fmt::Display| {
            format!("{} could not list its tests: {why}", self.program.display())
        };
        let output = command.output().map_err(|error| failed(&error))?;
        if !output.status.success() {
            return Err(failed(&output.status));
        }
        let text = String::from_utf8_lossy(&output.stdout);
        Ok(text.lines().filter_map(|line| line.strip_suffix(": test")).map(str::to_owned).collect())
    }
}

impl MarkedTest {
    /// `origin` goes into the workload of each record.
    pub(super) fn launcher(&self, origin: serde_json::Value) -> Launcher {
        let binary = self.binary.clone();
        Launcher::for_test(move || binary.surround(&binary.program), &self.name.path, origin)
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Marker<'a> {
    target: &'a str,
    path: &'a str,
    mode: &'a str,
    faults: &'a str,
}

fn markers(binary: &[u8]) -> Result<BTreeSet<Marker<'_>>, String> {
    let marker = MARKER.concat();
    let mut found = BTreeSet::new();
    for start in memchr::memmem::find_iter(binary, &marker) {
        let mut fields = binary[start + marker.len()..].split(|&byte| byte == 0);
        let [version, name, mode, faults] = [(); 4]
            .map(|()| fields.next().and_then(|it| str::from_utf8(it).ok()).unwrap_or_default());
        let Some((target, path)) = name.split_once("::") else { continue };
        if version != MARKER_VERSION {
            return Err(format!(
                "{name} uses a release of the joggle crate that does not match this command, \
                 which is {}",
                env!("CARGO_PKG_VERSION")
            ));
        }
        found.insert(Marker { target, path, mode, faults });
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_are_found_among_other_bytes_and_their_version_is_checked() {
        let binary =
            |version| format!("junk{}{version}\0app::a::b\0sweep\0\0junk", MARKER.concat());
        let marker = Marker { target: "app", path: "a::b", mode: "sweep", faults: "" };
        assert_eq!(markers(binary(1).as_bytes()), Ok([marker].into()));
        assert!(markers(binary(2).as_bytes()).unwrap_err().contains("does not match"));
    }
}
