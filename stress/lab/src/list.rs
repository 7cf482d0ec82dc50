//! `joggle list`.

use super::console::{self, Format};
use super::{Error, scenarios};
use clap::{Args, ValueEnum};
use joggle_engine::Exit;
use joggle_engine::report::{BOLD, Painted};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

const AFTER_HELP: &str = "\
Examples:
  joggle list clauses
  joggle list --source mixed > mine.toml    Start a scenario of your own";

/// List the scenarios, failpoints, probes and clauses
#[derive(Debug, Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// List only these
    #[arg(ignore_case = true)]
    topic: Option<Topic>,

    /// Print the file of a built-in scenario instead
    #[arg(long, value_name = "SCENARIO", conflicts_with_all = ["topic", "json"])]
    source: Option<String>,

    #[command(flatten)]
    format: Format,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum Topic {
    Scenarios,
    Failpoints,
    Probes,
    Clauses,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    about: String,
    /// For a scenario, whether a campaign that names none runs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    default: Option<bool>,
}

#[derive(Serialize)]
struct Listing(BTreeMap<Topic, Vec<Entry>>);

impl Options {
    pub fn run(self) -> Result<Exit, Error> {
        if let Some(name) = &self.source {
            let source = joggle_scenarios::source(&scenarios::built_in(name)?.name);
            return Ok(console::print(source.unwrap_or_default(), Exit::Passed));
        }
        let topics = self.topic.as_ref().map_or(Topic::value_variants(), std::slice::from_ref);
        let listing = Listing(topics.iter().map(|&topic| (topic, topic.entries())).collect());
        Ok(self.format.print(&listing, Exit::Passed))
    }
}

impl Topic {
    fn entries(self) -> Vec<Entry> {
        let entry = |name: &str, about: &str| Entry {
            name: name.into(),
            about: about.into(),
            default: None,
        };
        match self {
            Self::Scenarios => joggle_scenarios::built_in()
                .iter()
                .map(|it| Entry {
                    default: Some(it.is_default()),
                    ..entry(&it.name, &it.description)
                })
                .collect(),
            Self::Failpoints => {
                let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
                for site in joggle_pool_lab::catalogue().sites {
                    kinds.entry(site.name).or_default().push(site.kind);
                }
                kinds.iter().map(|(name, kinds)| entry(name, &kinds.join(", "))).collect()
            }
            Self::Probes => {
                joggle_pool_lab::catalogue().probes.iter().map(|it| entry(it, "")).collect()
            }
            Self::Clauses => {
                joggle_pool_lab::CLAUSES.iter().map(|it| entry(it.name, it.promise)).collect()
            }
        }
    }

    fn heading(self) -> &'static str {
        match self {
            Self::Scenarios => "Scenarios",
            Self::Failpoints => "Failpoints, with the faults that each can have",
            Self::Probes => "Probes: the hard cases that a campaign counts",
            Self::Clauses => "Clauses: the promises that a finding can name",
        }
    }
}

impl Display for Listing {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (position, (topic, entries)) in self.0.iter().enumerate() {
            f.write_str(if position == 0 { "" } else { "\n" })?;
            Painted(BOLD, topic.heading()).fmt(f)?;
            writeln!(f)?;
            let width = entries.iter().map(|entry| entry.name.len()).fold(0, usize::max);
            for Entry { name, about, .. } in entries {
                writeln!(f, "  {}", format!("{name:width$}  {about}").trim_end())?;
            }
        }
        Ok(())
    }
}
