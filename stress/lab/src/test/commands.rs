//! The commands that are printed beside a finding.

use super::build::Build;
use super::cargo_options::Argument;
use super::overrides::Overrides;
use super::suite::Test;
use crate::origin;
use joggle_engine::Finding;
use joggle_engine::report::shell_command;

/// What the user asked for, which a command must ask for again.
pub(super) struct Commands<'a> {
    pub(super) build: &'a Build,
    pub(super) overrides: &'a Overrides,
}

impl Commands<'_> {
    /// Replays the finding's record, replays it under a debugger, and makes its run unshrunk.
    pub(super) fn reproduce(&self, test: &Test, finding: &Finding) -> Vec<String> {
        // A replay takes from the record only what selects, so the rest is spelled out.
        let options = self.build.options();
        let untrusted = options.iter().filter(|it| !it.only_selects() && !it.is_filter());
        let untrusted: Vec<_> = untrusted.map(Argument::word).collect();
        let mut commands = Vec::new();
        if let Some(record) = finding.record.as_ref().map(|path| path.to_string_lossy()) {
            commands.push(self.spell(&["replay", &record], &untrusted));
            commands.push(self.spell(&["replay", &record, "--debugger", "gdb"], &untrusted));
        }
        let (seed, name) = (finding.seed.to_string(), test.name.to_string());
        let overrides = self.overrides.words();
        let mut search = vec!["test", "--seed", &seed, "--runs", "1", "--only", &name];
        search.extend(overrides.iter().map(String::as_str));
        commands.push(self.spell(&search, &self.build.arguments));
        commands
    }

    fn spell(&self, words: &[&str], for_cargo: &[String]) -> String {
        let separator = (!for_cargo.is_empty()).then_some("--");
        let for_cargo = for_cargo.iter().map(String::as_str);
        let command = origin::command(words.iter().copied().chain(separator).chain(for_cargo));
        self.build.assignments().fold(command, |command, assignment| {
            format!("{} {command}", shell_command(["env", &assignment]))
        })
    }
}
