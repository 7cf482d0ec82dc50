//! Where this program came from: its commit, and how to start it again.

use joggle_engine::report::shell_command;
use std::env;
use std::path::Path;
use std::process::Command;

const PACKAGE_FOLDER: &str = env!("CARGO_MANIFEST_DIR");

/// The commit of the checkout that this program was built in, or else its version.
pub fn own_commit() -> String {
    commit(Path::new(PACKAGE_FOLDER)).unwrap_or_else(|| format!("v{}", env!("CARGO_PKG_VERSION")))
}

/// This program's package, if it is still in the Git checkout that it was built in.
pub fn checkout() -> Option<&'static Path> {
    Some(Path::new(PACKAGE_FOLDER)).filter(|folder| commit(folder).is_some())
}

/// The commit that the Cargo package or workspace in `folder` is checked out at.
pub fn commit(folder: &Path) -> Option<String> {
    // Asking for the manifest rules out a repository that merely lies above the folder.
    let mut git = Command::new("git");
    let output = git.args(["rev-parse", "HEAD", "HEAD:./Cargo.toml"]).current_dir(folder).output();
    let output = output.ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(output.stdout.get(..12)?).into_owned())
}

/// A command to paste in the current folder, which runs this program with `arguments`.
pub fn command(arguments: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut words = match started_by_cargo() {
        true => ["cargo", "run", "--release", "--"].map(str::to_owned).to_vec(),
        false => vec![env::args_os().next().unwrap_or_default().to_string_lossy().into_owned()],
    };
    words.extend(arguments.into_iter().map(|word| word.as_ref().to_owned()));
    shell_command(words.iter().map(String::as_str))
}

/// Whether `cargo run` started this program, and would again with no `--manifest-path` or `-p`.
fn started_by_cargo() -> bool {
    let package = Path::new(PACKAGE_FOLDER);
    let here = env::current_dir().unwrap_or_default();
    let nearest = here.ancestors().find(|folder| folder.join("Cargo.toml").is_file());
    env::var_os("CARGO_MANIFEST_DIR").is_some_and(|folder| folder == package)
        && nearest.is_some_and(|folder| package.starts_with(folder))
}
