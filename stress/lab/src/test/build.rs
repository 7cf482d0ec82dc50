//! Has Cargo build the user's tests with the instrumentation, in a target folder of their own.

use super::marked::{Binary, MarkedTest};
use super::rustc;
use crate::Error;
use joggle_engine::{Digest, Exit, files};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::hash::{Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

const TARGET: &str = "x86_64-unknown-linux-gnu";
const ATOMICS: &str = include_str!("atomics.rs");

const RUNNER_VARIABLE: &str = "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER";
/// Names the file to which the runner adds a line for each binary.
const LIST_VARIABLE: &str = "JOGGLE_BINARIES";
const RUNNER_ARGUMENT: &str = "--note-test-binary";

/// What is set for the build alone, and so is kept from the tests.
pub(super) const VARIABLES: [&str; 6] = [
    rustc::OBJECT_VARIABLE,
    rustc::WRAPPER_VARIABLE,
    LIST_VARIABLE,
    RUNNER_VARIABLE,
    "RUSTC_WRAPPER",
    "RUSTDOC",
];
/// The variables that a record keeps, because they change the code.
const FLAG_VARIABLES: [&str; 2] = ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS"];

/// All that is needed to build the same tests again.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Build {
    pub(super) directory: PathBuf,
    /// For `cargo test`.
    pub(super) arguments: Vec<String>,
    flags: BTreeMap<String, String>,
}

/// What `cargo metadata` says.
#[derive(Deserialize)]
pub(super) struct Workspace {
    pub(super) workspace_root: PathBuf,
    pub(super) packages: Vec<Package>,
    target_directory: PathBuf,
}

#[derive(Deserialize)]
pub(super) struct Package {
    pub(super) name: String,
}

/// Does the job of the compiler's wrapper or of the runner, if Cargo started this process as one.
pub fn assist_cargo() -> Option<Exit> {
    let object = env::var_os(rustc::OBJECT_VARIABLE)?;
    let mut arguments = env::args_os().skip(1).peekable();
    let error = match arguments.next_if_eq(RUNNER_ARGUMENT) {
        Some(_) => match note_binary(arguments) {
            Ok(()) => return Some(Exit::Passed),
            Err(error) => error,
        },
        None => rustc::command(object.as_ref(), arguments.collect()).exec(),
    };
    Some(Error::lab(format!("joggle could not assist Cargo: {error}")).report())
}

fn note_binary(command: impl Iterator<Item = OsString>) -> io::Result<()> {
    let line = serde_json::to_vec(&Binary::here(command)?)?;
    let list = env::var_os(LIST_VARIABLE).unwrap_or_default();
    fs::File::options().append(true).open(list)?.write_all(&line)
}

fn tool(variable: &str, name: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or(name.into()))
}

/// What `command` prints. Its own complaint is the error.
fn output_of(command: &mut Command) -> Result<Vec<u8>, String> {
    let name = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot run {name}: {error}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let complaint = complaint.trim().trim_start_matches("error: ").to_owned();
    output.status.success().then_some(output.stdout).ok_or(complaint)
}

impl Build {
    pub(super) fn here(arguments: Vec<String>) -> Result<Self, String> {
        let directory =
            env::current_dir().map_err(|error| format!("the current folder: {error}"))?;
        let flags = FLAG_VARIABLES.map(|name| Some((name.to_owned(), env::var(name).ok()?)));
        Ok(Self { directory, arguments, flags: flags.into_iter().flatten().collect() })
    }

    /// The variables that the build had, as `NAME=value`.
    pub(super) fn settings(&self) -> impl Iterator<Item = String> {
        self.flags.iter().map(|(name, value)| format!("{name}={value}"))
    }

    /// The arguments for Cargo, and from any `--` on those for the test binaries.
    pub(super) fn split(&self) -> (&[String], &[String]) {
        let end = self.arguments.iter().position(|word| word == "--");
        self.arguments.split_at(end.unwrap_or(self.arguments.len()))
    }

    /// The value of one of Cargo's options, and the arguments without it.
    fn take(arguments: &[String], option: &str) -> (Option<String>, Vec<String>) {
        let (mut value, mut rest, mut words) = (None, Vec::new(), arguments.iter());
        while let Some(word) = words.next() {
            match word.strip_prefix(option) {
                Some("") => value = words.next().cloned(),
                Some(joined) if joined.starts_with('=') => value = Some(joined[1..].to_owned()),
                _ => rest.push(word.clone()),
            }
        }
        (value, rest)
    }

    fn cargo(&self, subcommand: &str) -> Command {
        let mut command = tool("CARGO", "cargo");
        command.arg(subcommand).current_dir(&self.directory).stdin(Stdio::null());
        if FLAG_VARIABLES.iter().all(|name| env::var_os(name).is_none()) {
            command.envs(self.flags.iter().filter(|(name, _)| FLAG_VARIABLES.contains(&&***name)));
        }
        command
    }

    pub(super) fn workspace(&self) -> Result<Workspace, String> {
        let mut command = self.cargo("metadata");
        command.args(["--no-deps", "--format-version=1", "--color=never"]);
        if let (Some(manifest), _) = Self::take(self.split().0, "--manifest-path") {
            command.args(["--manifest-path", &manifest]);
        }
        serde_json::from_slice(&output_of(&mut command)?)
            .map_err(|error| format!("cannot read what `cargo metadata` printed: {error}"))
    }

    /// Builds, and gives the marked tests that the arguments select.
    pub(super) fn marked_tests(&self) -> Result<Vec<MarkedTest>, String> {
        if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            return Err("Joggle runs unmodified code only on x86-64 Linux with glibc".to_owned());
        }
        let (for_cargo, for_tests) = self.split();
        let (target, for_cargo) = Self::take(for_cargo, "--target");
        if let Some(other) = target.filter(|target| target != TARGET && target != "host-tuple") {
            return Err(format!("Joggle runs unmodified code only for {TARGET}, not {other}"));
        }
        let (folder, for_cargo) = Self::take(&for_cargo, "--target-dir");
        let folder = match folder {
            Some(folder) => self.directory.join(folder),
            None => self.workspace()?.target_directory,
        };
        let mut recipe = Digest::default();
        (ATOMICS, rustc::FLAGS).hash(&mut recipe);
        let folder = folder.join(format!("joggle/{:08x}", recipe.finish() >> 32));
        let object = self.compile_atomics(&folder)?;

        // Each line holds the environment, so the file is the user's alone and does not last.
        let list = tempfile::NamedTempFile::new_in(&folder).map_err(|error| error.to_string())?;
        let wrapper = env::var_os("RUSTC_WRAPPER").or(env::var_os("CARGO_BUILD_RUSTC_WRAPPER"));
        let status = self
            .cargo("test")
            .args(["--target", TARGET, "--target-dir"])
            .arg(&folder)
            .args(for_cargo.iter().chain(for_tests))
            .env("RUSTC_WRAPPER", env::current_exe().map_err(|error| error.to_string())?)
            .env(rustc::WRAPPER_VARIABLE, wrapper.unwrap_or_default())
            .env(rustc::OBJECT_VARIABLE, object)
            // Cargo splits this at spaces, which the program's own path may have.
            .env(RUNNER_VARIABLE, format!("/proc/{}/exe {RUNNER_ARGUMENT}", std::process::id()))
            .env(LIST_VARIABLE, list.path())
            // Documentation tests cannot be marked.
            .env("RUSTDOC", "true")
            .stdout(io::stderr())
            .status()
            .map_err(|error| format!("cannot run cargo: {error}"))?;
        if !status.success() {
            return Err("the tests could not be built".to_owned());
        }
        let mut tests = Vec::new();
        for binary in
            serde_json::Deserializer::from_reader(io::BufReader::new(&list)).into_iter::<Binary>()
        {
            tests.extend(binary.map_err(|error| error.to_string())?.marked_tests()?);
        }
        Ok(tests)
    }

    /// The object file that every instrumented binary needs, whether or not it uses Joggle.
    fn compile_atomics(&self, folder: &Path) -> Result<PathBuf, String> {
        let object = folder.join("atomics.o");
        if !object.exists() {
            let source = folder.join("atomics.rs");
            files::write_atomically(&source, ATOMICS.as_bytes()).map_err(|it| it.to_string())?;
            let mut command = tool("RUSTC", "rustc");
            command.current_dir(&self.directory).arg(&source).args(["--target", TARGET]);
            command.args(["--edition=2024", "--crate-type=lib", "--emit=obj=-", "-O"]);
            command.args(["-Cpanic=abort", "-Cforce-unwind-tables", "--out-dir"]).arg(folder);
            let code = output_of(&mut command)?;
            files::write_atomically(&object, &code).map_err(|error| error.to_string())?;
        }
        Ok(object)
    }
}
