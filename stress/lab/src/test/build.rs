//! Has Cargo build the user's tests with the instrumentation, in a target folder of their own.
//!
//! Cargo starts this program twice over: as the wrapper of the compiler, and as the *runner* of
//! each test binary. So it is Cargo that reads the user's arguments, and sets each binary's folder
//! and environment, exactly as for `cargo test`.

use super::binary::Binary;
use super::cargo_options::{self, Argument};
use super::instrument::rustc::Wrapper;
use super::instrument::{self, TARGET};
use super::tools::{self, output_of};
use super::workspace::Workspace;
use crate::Error;
use joggle_engine::{Exit, files};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

/// The runtime library. It is empty where the command was built for a target that has none.
const RUNTIME: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/runtime.so"));
/// Names a runtime library to use instead. The `joggle` crate's build script reads it too.
const RUNTIME_VARIABLE: &str = "JOGGLE_RUNTIME";

const RUNNER_VARIABLE: &str = "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER";
const RUNNER_ARGUMENT: &str = "--note-test-binary";
/// Names the file to which the runner adds a line for each binary.
const LIST_VARIABLE: &str = "JOGGLE_BINARIES";
/// With the wrapper's, the variables that are set for the build alone, and kept from the tests.
const BUILD_VARIABLES: [&str; 4] = [LIST_VARIABLE, RUNNER_VARIABLE, "RUSTC_WRAPPER", "RUSTDOC"];
/// The variables that a record notes, because they change the code.
const FLAG_VARIABLES: [&str; 2] = ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS"];

/// What the user asked Cargo for. A record keeps it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Build {
    pub(super) directory: PathBuf,
    /// For `cargo test`.
    pub(super) arguments: Vec<String>,
    /// The flags that the environment had. They are only ever shown: Cargo gets the present ones.
    pub(super) flags: BTreeMap<String, String>,
}

/// Does the job of the compiler's wrapper or of the runner, if Cargo started this process as one.
pub fn assist_cargo() -> Option<Exit> {
    let wrapper = Wrapper::import()?;
    let mut arguments = env::args_os().skip(1).peekable();
    let error = match arguments.next_if_eq(RUNNER_ARGUMENT) {
        Some(_) => match note_binary(arguments, &wrapper.runtime) {
            Ok(()) => return Some(Exit::Passed),
            Err(error) => error,
        },
        None => wrapper.wrap(arguments.collect()).exec(),
    };
    Some(Error::lab(format!("joggle could not assist Cargo: {error}")).report())
}

fn note_binary(mut command: impl Iterator<Item = OsString>, runtime: &Path) -> io::Result<()> {
    let is_ours = |name: &OsString| {
        BUILD_VARIABLES.iter().chain(&Wrapper::VARIABLES).any(|ours| name == ours)
    };
    let binary = Binary {
        program: command.next().unwrap_or_default().into(),
        arguments: command.collect(),
        directory: env::current_dir()?,
        environment: env::vars_os().filter(|(name, _)| !is_ours(name)).collect(),
        package: env::var("CARGO_PKG_NAME").unwrap_or_default(),
        runtime: runtime.to_owned(),
        kind: None,
    };
    let list = env::var_os(LIST_VARIABLE).unwrap_or_default();
    fs::File::options().append(true).open(list)?.write_all(&serde_json::to_vec(&binary)?)
}

/// Cargo's message about one thing that it built, or found to be fresh.
#[derive(Deserialize)]
struct Artifact {
    target: ArtifactTarget,
    filenames: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct ArtifactTarget {
    kind: Vec<String>,
}

impl Build {
    pub(super) fn here(arguments: Vec<String>) -> Result<Self, Error> {
        let directory = env::current_dir()
            .map_err(|error| Error::bad_input(format!("the current folder: {error}")))?;
        let flags = FLAG_VARIABLES.map(|name| Some((name.to_owned(), env::var(name).ok()?)));
        Ok(Self { directory, arguments, flags: flags.into_iter().flatten().collect() })
    }

    /// The variables that the build had, as `NAME=value`.
    pub(super) fn assignments(&self) -> impl Iterator<Item = String> {
        self.flags.iter().map(|(name, value)| format!("{name}={value}"))
    }

    /// The arguments for Cargo itself.
    pub(super) fn options(&self) -> Vec<Argument> {
        cargo_options::parse(&self.arguments).0
    }

    fn value_of(&self, option: &str) -> Option<String> {
        self.options().into_iter().rfind(|argument| argument.name == option)?.value
    }

    fn cargo(&self, subcommand: &str) -> Command {
        let mut command = tools::named_by("CARGO", "cargo");
        command.arg(subcommand).current_dir(&self.directory).stdin(Stdio::null());
        command
    }

    pub(super) fn workspace(&self) -> Result<Workspace, Error> {
        let mut command = self.cargo("metadata");
        command.args(["--no-deps", "--format-version=1", "--color=never"]);
        let options = self.options();
        let places =
            options.iter().filter(|it| ["--manifest-path", "--config"].contains(&&*it.name));
        let output =
            output_of(command.args(places.map(Argument::word))).map_err(Error::bad_input)?;
        serde_json::from_slice(&output).map_err(|error| {
            Error::lab(format!("cannot read what `cargo metadata` printed: {error}"))
        })
    }

    /// Builds, and gives the test binaries that the arguments select.
    pub(super) fn binaries(&self, workspace: &Workspace) -> Result<Vec<Binary>, Error> {
        let other = self.value_of("--target").filter(|it| it != TARGET && it != "host-tuple");
        if let Some(other) = other {
            let why = format!("Joggle runs unmodified code only for {TARGET}, not {other}");
            return Err(Error::bad_input(why));
        }
        let chosen = self.value_of("--target-dir").map(|folder| self.directory.join(folder));
        let ours = chosen.as_ref().unwrap_or(&workspace.target_directory).join("joggle");
        let folder = ours.join(instrument::recipe());
        let wrapper = Wrapper {
            runtime: install_runtime(&folder)?,
            toolchain: instrument::prepare(&self.directory, &ours).map_err(Error::lab)?,
            inner: env::var_os("RUSTC_WRAPPER")
                .or(env::var_os("CARGO_BUILD_RUSTC_WRAPPER"))
                .unwrap_or_default(),
        };
        // Each line holds the environment, so the file is the user's alone and does not last.
        let list = tempfile::NamedTempFile::new_in(&folder).map_err(Error::lab)?;
        let artifacts = self.run_cargo(&folder, &wrapper, list.path())?;

        let files = artifacts.iter().flat_map(|artifact| &artifact.filenames);
        let for_target = files.filter(|file| file.starts_with(folder.join(TARGET)));
        for rlib in for_target.filter(|file| file.extension().is_some_and(|it| it == "rlib")) {
            instrument::check_library(rlib).map_err(Error::lab)?;
        }
        let noted = serde_json::Deserializer::from_reader(io::BufReader::new(&list));
        let with_kind = |binary: Binary| {
            let artifact = artifacts.iter().find(|it| it.filenames.contains(&binary.program));
            Binary { kind: artifact.and_then(|it| it.target.kind.first().cloned()), ..binary }
        };
        noted.into_iter().map(|binary| binary.map(with_kind).map_err(Error::lab)).collect()
    }

    fn run_cargo(
        &self,
        folder: &Path,
        wrapper: &Wrapper,
        list: &Path,
    ) -> Result<Vec<Artifact>, Error> {
        let (options, for_libtest) = cargo_options::parse(&self.arguments);
        if let Some(option) = options.iter().find(|it| ["--doc", "--no-run"].contains(&&*it.name)) {
            return Err(Error::bad_input(format!("{} leaves no test to search", option.name)));
        }
        let replaced = ["--target", "--target-dir", "--message-format"];
        let options = options.iter().filter(|option| !replaced.contains(&option.name.as_str()));
        // A JSON string is a TOML string too.
        let quoted = serde_json::to_string(folder).map_err(Error::bad_input)?;
        let mut cargo = self.cargo("test");
        wrapper.export(&mut cargo);
        let output = cargo
            .args(options.map(Argument::word))
            .args(["--message-format=json-render-diagnostics", "--target", TARGET, "--target-dir"])
            .arg(folder)
            // Where the user has set this, the target folder alone would not keep the builds apart.
            .arg(format!("--config=build.build-dir={quoted}"))
            .arg("--")
            .args(for_libtest)
            .env("RUSTC_WRAPPER", env::current_exe().map_err(Error::lab)?)
            .env(RUNTIME_VARIABLE, wrapper.runtime.join(joggle_abi::LIBRARY))
            // Cargo splits this at spaces, which the program's own path may have.
            .env(RUNNER_VARIABLE, format!("/proc/{}/exe {RUNNER_ARGUMENT}", std::process::id()))
            .env(LIST_VARIABLE, list)
            // Documentation tests are not searched.
            .env("RUSTDOC", "true")
            .stderr(Stdio::inherit())
            .output()
            .map_err(|error| Error::bad_input(format!("cannot run cargo: {error}")))?;
        if !output.status.success() {
            return Err(Error::bad_input("the tests could not be built"));
        }
        let messages = output.stdout.split(|&byte| byte == b'\n');
        Ok(messages.filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }
}

/// Puts the runtime library under `folder`, and gives the folder that it is in. The path never
/// changes, so a new runtime needs nothing compiled or linked again.
fn install_runtime(folder: &Path) -> Result<PathBuf, Error> {
    let named = env::var_os(RUNTIME_VARIABLE).filter(|path| !path.is_empty());
    let named = named.map(|path| tools::map(path.as_ref())).transpose();
    let named = named.map_err(|why| Error::bad_input(format!("{RUNTIME_VARIABLE}: {why}")))?;
    let library = named.as_deref().unwrap_or(RUNTIME);
    if library.is_empty() {
        return Err(Error::bad_input(
            "Joggle runs unmodified code only on x86-64 Linux with glibc",
        ));
    }
    let folder = folder.join("runtime");
    let path = folder.join(joggle_abi::LIBRARY);
    if !tools::map(&path).is_ok_and(|installed| *installed == *library) {
        files::write_atomically(&path, library).map_err(Error::lab)?;
    }
    Ok(folder)
}
