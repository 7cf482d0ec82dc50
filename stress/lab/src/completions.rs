//! `joggle completions`.

use super::{Error, console};
use clap::{Args, Command};
use clap_complete::Shell;
use joggle_engine::Exit;

const AFTER_HELP: &str = "\
Examples:
  source <(joggle completions bash)
  joggle completions zsh > ~/.zfunc/_joggle
  joggle completions fish > ~/.config/fish/completions/joggle.fish";

/// Print a completion script for a shell
#[derive(Debug, Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Options {
    pub fn run(self, mut command: Command) -> Result<Exit, Error> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "joggle", &mut script);
        Ok(console::print(&String::from_utf8_lossy(&script), Exit::Passed))
    }
}
