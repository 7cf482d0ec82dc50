//! `cargo joggle`: starts the `joggle` command that was installed beside it.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let mut words: Vec<_> = env::args_os().skip(1).collect();
    // Cargo passes the subcommand's own name first.
    if words.first().is_some_and(|word| word == "joggle") {
        words.remove(0);
    }
    // As in `cargo test`, what follows `--` is for libtest. `joggle test` passes it to Cargo, which
    // so needs a `--` of its own.
    if words.first().is_some_and(|word| word == "test")
        && let Some(separator) = words.iter().position(|word| word == "--")
    {
        words.insert(separator, "--".into());
    }
    let joggle = env::current_exe().unwrap_or_default().with_file_name("joggle");
    let mut command = Command::new(&joggle);
    // The commands that it prints start with this name.
    let folders = env::var_os("PATH").unwrap_or_default();
    let first_on_path =
        env::split_paths(&folders).map(|it| it.join("joggle")).find(|it| it.exists());
    if first_on_path.as_ref() == Some(&joggle) {
        command.arg0("joggle");
    }
    let error = command.args(words).exec();
    eprintln!("error: cannot start {}: {error}", joggle.display());
    ExitCode::from(3)
}
