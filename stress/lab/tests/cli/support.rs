//! Runs the binary in an empty folder.

use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use tempfile::TempDir;

pub const JOGGLE: &str = env!("CARGO_BIN_EXE_joggle");
/// A campaign that has a finding.
pub const CANARY: &str = "stress --scenario canary --seed 1 --runs 50";
/// A campaign that passes.
pub const QUICK: &str = "stress --scenario mixed --seed 1 --runs 50";
/// A record of the canary, at version 1 of the format.
pub const RECORD: &str = include_str!("record-1.json");
/// A scenario to add to.
pub const LEAST: &str = "version = 1\nname = 'least'\n[operations]\nsubmit = 1\n";

/// The options that name each default scenario.
pub fn default_scenarios() -> String {
    joggle_scenarios::defaults().iter().map(|it| format!("--scenario {} ", it.name)).collect()
}

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn join(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.join(path), contents).unwrap();
    }

    /// Reads the file that a string in the JSON names.
    pub fn read(&self, path: &Value) -> String {
        fs::read_to_string(self.join(path.as_str().unwrap())).unwrap()
    }

    /// `program`, as a user's shell would start it here.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for name in ["CARGO_MANIFEST_DIR", "NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE"] {
            command.env_remove(name);
        }
        command.current_dir(&self.0);
        command
    }

    /// The binary with these arguments, which are split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(JOGGLE);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    pub fn joggle(&self, arguments: &str) -> Ran {
        Ran::from(&mut self.command(arguments))
    }

    /// Runs a line of shell, in which `joggle` is the binary.
    pub fn shell(&self, line: &str) -> Ran {
        let script = format!("joggle() {{ \"$0\" \"$@\"; }}; {line}");
        Ran::from(self.program("bash").args(["-c", &script, JOGGLE]))
    }

    /// The first finding of [`CANARY`].
    pub fn canary(&self) -> Value {
        self.joggle(&format!("{CANARY} --json")).exits(1).json()["findings"][0].take()
    }
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }
}

impl From<&mut Command> for Ran {
    fn from(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, words: &str) -> Self {
        assert!(self.stdout.contains(words), "no {words:?} in:\n{}", self.stdout);
        self
    }

    /// It exits with 2, prints no result, and says all of these.
    #[track_caller]
    pub fn refuses(self, phrases: &[&str]) {
        let Self { stdout, stderr, .. } = self.exits(2);
        assert_eq!(stdout, "");
        phrases
            .iter()
            .for_each(|words| assert!(stderr.contains(words), "no {words:?} in:\n{stderr}"));
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}
