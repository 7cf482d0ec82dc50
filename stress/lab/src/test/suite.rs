//! Gives each test its settings, and says how a worker for it is started.

use super::binary::{Binary, Listed, TestName};
use super::manifest::Table;
use super::overrides::Overrides;
use super::workspace::Workspace;
use crate::{Error, console};
use joggle_abi::Settings;
use joggle_engine::campaign::Launcher;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

/// A test, ready to be searched.
#[derive(Debug)]
pub(super) struct Test {
    pub(super) name: TestName,
    /// What reports call it: its name, with the package and kind where two tests would be confused.
    pub(super) label: String,
    pub(super) binary: Arc<Binary>,
    pub(super) settings: Settings,
    /// Why it is not run, if it is not.
    pub(super) left_out: Option<LeftOut>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum LeftOut {
    /// By `#[ignore]`.
    Ignored,
    /// By Cargo.toml.
    Skipped,
}

/// The `joggle` tables of a workspace.
pub(super) struct Tables {
    workspace: Table,
    packages: BTreeMap<String, Table>,
}

impl Tables {
    pub(super) fn read(workspace: &Workspace) -> Result<Self, Error> {
        let packages = workspace.packages.iter().map(|package| {
            let table = Table::read(&package.metadata, "package", &package.manifest_path)?;
            Ok((package.name.clone(), table))
        });
        Ok(Self {
            workspace: Table::read(&workspace.metadata, "workspace", &workspace.manifest())?,
            packages: packages.collect::<Result<_, Error>>()?,
        })
    }

    /// Settles each test's settings. The more specific source wins: the workspace's defaults, the
    /// package's, the attribute, the tables for single tests, and last the command line.
    pub(super) fn settle(&self, listed: &[Listed], overrides: &Overrides) -> Vec<Test> {
        let mut namesakes = BTreeMap::<_, usize>::new();
        listed.iter().for_each(|test| *namesakes.entry(test.name.to_string()).or_default() += 1);
        let settle = |Listed { name, binary, attribute, is_ignored }: &Listed| {
            let tables = || [&self.workspace].into_iter().chain(self.packages.get(&name.package));
            let rules = || tables().flat_map(|it| &it.rules).filter(|rule| rule.applies_to(name));
            let defaults = tables().map(|table| &table.defaults);
            let mut settings = Settings::default();
            for text in defaults.chain(attribute).chain(rules().map(|rule| &rule.settings)) {
                settings.apply(text).expect("the tables and the attribute have been checked");
            }
            overrides.apply(&mut settings);

            let is_skipped = rules().filter_map(|rule| rule.skip).next_back() == Some(true);
            let left_out = is_skipped.then_some(LeftOut::Skipped);
            let left_out = left_out.or(is_ignored.then_some(LeftOut::Ignored));
            let label = match (namesakes[&name.to_string()], &name.kind) {
                (2.., Some(kind)) => format!("{name} ({kind} of {})", name.package),
                _ => name.to_string(),
            };
            Test { name: name.clone(), label, binary: Arc::clone(binary), settings, left_out }
        };
        listed.iter().map(settle).collect()
    }

    /// Warns of each pattern that fits no test of its package. `listed` must be all of those.
    pub(super) fn warn_of_unused(&self, listed: &[Listed]) {
        for (package, table) in &self.packages {
            let tests = || listed.iter().map(|test| &test.name).filter(|it| it.package == *package);
            for rule in table.rules.iter().filter(|_| tests().next().is_some()) {
                if !tests().any(|test| rule.applies_to(test)) {
                    let pattern = &rule.pattern;
                    console::warn(&format!("{package}'s Cargo.toml: no test matches {pattern:?}"));
                }
            }
        }
    }
}

impl Test {
    /// `origin` goes into each record. With `finish_first_run`, a worker's first run may go past
    /// the campaign's time, up to the test's `max_time`.
    pub(super) fn launcher(&self, root: &Path, origin: Value, finish_first_run: bool) -> Launcher {
        let setup = json!({
            "test": self.name.path,
            "settings": self.settings.to_string(),
            "origin": origin,
            "root": root.to_string_lossy(),
            "instrumented": true,
            "finish_first_run": finish_first_run,
        });
        let binary = Arc::clone(&self.binary);
        Launcher::for_test(move || binary.command_for(&binary.program), &self.name.path, setup)
    }
}
