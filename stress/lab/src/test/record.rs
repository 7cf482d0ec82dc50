//! From a record back to its test.
//!
//! Records come from CI artifacts and bug reports, so a record is only data. It can choose among the
//! packages, targets, features and profiles of the workspace that the user is in, and nothing more.

use super::binary::{Listing, TestName};
use super::build::Build;
use super::cargo_options::Argument;
use super::overrides::Overrides;
use super::suite::{Tables, Test};
use super::workspace::Workspace;
use crate::{Error, console};
use joggle_abi::{Settings, variable};
use joggle_engine::Record;
use joggle_engine::campaign::Launcher;
use joggle_engine::report::shell_command;
use serde::{Deserialize, Serialize};
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};

/// The part of a record's workload that says which test it is of.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Origin {
    pub(super) build: Build,
    pub(super) test: TestName,
}

/// The test that a record is of, ready to run.
pub struct Recorded {
    test: Test,
    root: PathBuf,
}

impl Recorded {
    /// Builds the test from the current workspace's sources. `supplied` are the user's own
    /// arguments for Cargo.
    pub fn build_with(record: &Record, supplied: &[String]) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Workload {
            origin: Origin,
            /// Records of the first release have none, and run with the test's present ones.
            settings: Option<String>,
        }
        let workload = record.workload.read("the record's workload").map_err(Error::bad_input)?;
        let Workload { origin: Origin { build: recorded, test: name }, settings } = workload;
        let settings = settings.map(|text| text.parse::<Settings>()).transpose();
        let settings =
            settings.map_err(|why| Error::bad_input(format!("the record's settings: {why}")))?;

        let here = Build::here(supplied.to_vec())?;
        let workspace = here.workspace()?;
        if workspace.package(&name.package).is_none() {
            return Err(Error::bad_input(format!(
                "the record is of the package {}, which is not in the workspace at {}. Replay it \
                 from a checkout of that package",
                name.package,
                workspace.root.display()
            )));
        }
        let tables = Tables::read(&workspace)?;
        let (build, withheld) = trusted_part(&recorded, here, &workspace, &name.package);
        if !withheld.is_empty() {
            console::warn(&format!(
                "the record was built with more, which is used only if you supply it: {}\n\
                 Set variables in the environment, and give Cargo's arguments after `--`",
                shell_command(withheld.iter().map(String::as_str))
            ));
        }
        let mut listed = Listing::of(build.binaries(&workspace)?)?.tests;
        listed.retain(|test| {
            let kind = name.kind.as_ref().and(test.name.kind.clone());
            TestName { kind, ..test.name.clone() } == name
        });
        match tables.settle(&listed, &Overrides::default()).into_iter().next() {
            Some(test) => {
                let test = Test { settings: settings.unwrap_or(test.settings), ..test };
                Ok(Self { test, root: workspace.root })
            }
            None => Err(Error::bad_input(format!("{} no longer has a test {name}", name.package))),
        }
    }

    pub fn launcher(&self) -> Launcher {
        self.test.launcher(&self.root, serde_json::Value::Null, true)
    }

    /// Becomes `debugger`, set to make the recorded run in one process. Returns only if it cannot.
    pub fn debug(&self, debugger: &str, record: &Path) -> Error {
        let Test { binary, name, settings, .. } = &self.test;
        let mut command = binary.command_for(debugger);
        // The runtime catches raw system calls and `rdtsc` by these signals, which are no reason to
        // stop. At a failure it raises SIGTRAP.
        match debugger.contains("lldb") {
            true => command.args(["-o", "process handle SIGSYS SIGSEGV -n false -p true -s false"]),
            false => command.args(["-q", "-ex", "handle SIGSYS SIGSEGV nostop noprint pass"]),
        };
        command.arg(if debugger.contains("lldb") { "--" } else { "--args" });
        command.arg(&binary.program).args(Launcher::test_arguments(&name.path));
        command.env(variable::TEST, &name.path).env(variable::SETTINGS, settings.to_string());
        let error = match path::absolute(record) {
            Ok(record) => command.env(variable::REPLAY, record).exec(),
            Err(error) => error,
        };
        Error::bad_input(format!("cannot start {debugger}: {error}"))
    }
}

/// The user's `build`, with what is safe to add from the `recorded` one; and the words that the
/// record has besides, and the user has not supplied.
fn trusted_part(
    recorded: &Build,
    mut build: Build,
    workspace: &Workspace,
    package: &str,
) -> (Build, Vec<String>) {
    let (options, supplied) = (recorded.options(), build.options());
    let has = |options: &[Argument], name: &str| options.iter().any(|it| it.name == name);
    let mut withheld: Vec<_> = recorded.assignments().collect();
    withheld.retain(|assignment| !build.assignments().any(|present| present == *assignment));

    // With no package named, Cargo selects by the manifest that it starts from.
    let named = options.iter().rfind(|it| it.name == "--manifest-path");
    let named = named.and_then(|argument| argument.value.as_deref());
    let start = workspace.own_manifest(&recorded.directory.join(named.unwrap_or("Cargo.toml")));
    let mut taken = Vec::new();
    match start {
        Some(manifest) if !has(&supplied, "--manifest-path") => {
            taken.push(format!("--manifest-path={}", manifest.display()));
        }
        // The record comes from another checkout.
        None if !has(&options, "--package") && !has(&options, "--workspace") => {
            taken.push(format!("--package={package}"));
        }
        _ => {}
    }
    // Filters and libtest's arguments are not needed, because the test is found by its name.
    for option in options.iter().filter(|it| !it.is_filter() && !supplied.contains(it)) {
        match option.only_selects() {
            true => taken.push(option.word()),
            false if option.name == "--manifest-path" => {}
            false => withheld.push(option.word()),
        }
    }
    build.arguments.splice(..0, taken);
    (build, withheld)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn build(directory: &str, line: &str, flags: serde_json::Value) -> Build {
        let arguments: Vec<_> = line.split_whitespace().collect();
        let build = json!({ "directory": directory, "arguments": arguments, "flags": flags });
        serde_json::from_value(build).unwrap()
    }

    /// What is used and what is withheld, in a workspace at /w with the member `app`.
    fn replay(recorded: &Build, supplied: &str) -> [String; 2] {
        let workspace = serde_json::from_value(json!({
            "workspace_root": "/w", "target_directory": "/w/target",
            "packages": [{ "name": "app", "manifest_path": "/w/app/Cargo.toml" }],
        }));
        let here = build("/w", supplied, json!({}));
        let (build, withheld) = trusted_part(recorded, here, &workspace.unwrap(), "app");
        assert_eq!((build.directory.to_str(), build.flags.len()), (Some("/w"), 0));
        [build.arguments.join(" "), withheld.join(" ")]
    }

    #[test]
    fn only_what_selects_is_taken_and_the_rest_is_shown() {
        let line = "-p app --config k=v --release name -- --logfile x";
        let recorded = build("/ci", line, json!({ "RUSTFLAGS": "-Clinker=x" }));
        let used = "--package=app --release";
        assert_eq!(replay(&recorded, ""), [used, "RUSTFLAGS=-Clinker=x --config=k=v"]);
        let supplied = replay(&recorded, "--config=k=v");
        assert_eq!(supplied, [&format!("{used} --config=k=v"), "RUSTFLAGS=-Clinker=x"]);
    }

    #[test]
    fn the_build_stays_in_the_current_workspace() {
        let used = |folder, line| replay(&build(folder, line, json!({})), "")[0].clone();
        assert_eq!(used("/w/app", ""), "--manifest-path=/w/app/Cargo.toml");
        assert_eq!(used("/w", "--manifest-path app/Cargo.toml"), used("/w/app", ""));
        assert_eq!(used("/elsewhere", ""), "--package=app");
        assert_eq!(used("/w/downloaded", ""), "--package=app");
        assert_eq!(used("/w", "--manifest-path ../other/Cargo.toml"), "--package=app");
    }
}
