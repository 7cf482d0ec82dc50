//! A user's project, and commands run in it.

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};
use tempfile::TempDir;

/// Two threads that may lose an update, as the body of a test.
pub const LOST_UPDATE: &str = "{
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
    let count = AtomicU32::new(0);
    let increment = || count.store(count.load(SeqCst) + 1, SeqCst);
    std::thread::scope(|threads| [(); 2].map(|()| _ = threads.spawn(increment)));
    assert_eq!(count.into_inner(), 2);
}";

pub struct Project(TempDir);

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::with_prefix("a user's project ").unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    /// The package `app`, with these lines added to its manifest, and one source file.
    pub fn library(manifest: &str, source: &str) -> Self {
        Self::new(&[("Cargo.toml", &(package("app") + manifest)), ("src/lib.rs", source)])
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// A shell command, with `joggle` and `cargo joggle` as if they were installed.
    pub fn run(&self, command: &str) -> Output {
        let installed = Path::new(env!("CARGO_BIN_EXE_joggle")).parent().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).current_dir(&self.0);
        for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "RUSTFLAGS", "RUST_BACKTRACE"] {
            shell.env_remove(name);
        }
        shell
            .env("PATH", format!("{}:{}", installed.display(), env::var("PATH").unwrap()))
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
            // Plain `cargo test` would otherwise build the runtime again for each project.
            .env("JOGGLE_RUNTIME", concat!(env!("OUT_DIR"), "/runtime.so"))
            .env("CARGO_NET_OFFLINE", "true")
            .output()
            .unwrap()
    }

    /// All that the command prints, standard output first.
    #[track_caller]
    pub fn text(&self, code: i32, command: &str) -> String {
        let Output { status, stdout, stderr } = self.run(command);
        let text = String::from_utf8([stdout, stderr].concat()).unwrap();
        assert_eq!(status.code(), Some(code), "{command}\n{text}");
        text
    }

    #[track_caller]
    pub fn json(&self, code: i32, command: &str) -> Value {
        let text = self.text(code, command);
        serde_json::from_str(text.lines().next().unwrap()).unwrap()
    }

    /// The `tests` of the command's JSON, as `name verdict` with commas between.
    #[track_caller]
    pub fn verdicts(&self, code: i32, command: &str) -> String {
        let summary = self.json(code, command);
        let row = |test: &Value| format!("{} {}", test["name"], test["verdict"]).replace('"', "");
        summary["tests"].as_array().unwrap().iter().map(row).collect::<Vec<_>>().join(", ")
    }
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

pub fn package(name: &str) -> String {
    format!("[package]\nname = {name:?}\nedition = \"2024\"\n")
}

/// The lines of a manifest that add the `joggle` crate.
pub fn with_joggle() -> String {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../joggle");
    format!("[dev-dependencies]\njoggle.path = {path:?}\n")
}
