//! `joggle test`: builds a user's tests with the instrumentation, and searches each.
//!
//! | Stage | Files |
//! |---|---|
//! | Read the options | `cargo_options`, `overrides`, and `manifest` for Cargo.toml |
//! | Build | `build` runs Cargo, and `instrument/` changes what the compiler does |
//! | Choose the tests and their settings | `binary`, `suite` |
//! | Search | `search`, within a `budget` |
//! | Report | `totals`, `commands`, `hints` |
//! | Replay | `record` |

mod binary;
mod budget;
mod build;
mod cargo_options;
mod commands;
mod hints;
mod instrument;
mod manifest;
mod overrides;
mod record;
mod search;
mod suite;
mod tools;
mod totals;
mod workspace;

pub use build::assist_cargo;
pub use record::Recorded;

use super::campaign::{CampaignOptions, Session, USUAL_LIMIT};
use super::{Error, console, origin};
use binary::Listing;
use budget::Budget;
use build::Build;
use cargo_options::DirectOptions;
use clap::Args;
use commands::Commands;
use joggle_engine::report::Count;
use joggle_engine::{Exit, Summary, report};
use overrides::Overrides;
use search::Search;
use std::sync::atomic::Ordering::Relaxed;
use suite::{LeftOut, Tables, Test};
use workspace::Workspace;

/// What records of users' tests name as their subject.
pub const SUBJECT: &str = "test";

const AFTER_HELP: &str = "\
If any test is marked #[joggle::test], only the marked ones are searched unless you give --all.
--runs is for each test, and --time for all of them together. With neither, the search takes from
ten seconds to a minute, by the number of tests, and longer if their first runs need it.

Examples:
  joggle test                                  Search the tests of this package
  joggle test --runs 20000 -p pool shutdown    Those of one package that match a filter
  joggle test --all --faults disk,network      Every test, with more faults
  joggle test --time 10m --workspace --all-features";

/// Search the tests of your own crate, unedited
#[derive(Debug, Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    #[command(flatten)]
    campaign: CampaignOptions,

    /// Search every test, and not only those marked #[joggle::test]
    #[arg(long)]
    all: bool,

    /// Go on with a test after its first finding, to count failing runs and find other causes
    #[arg(long, conflicts_with = "fail_fast")]
    keep_going: bool,

    /// Search only the test of this full name, as findings give it, even if it is skipped
    #[arg(long, value_name = "CRATE::TEST")]
    only: Option<String>,

    #[command(flatten)]
    direct: DirectOptions,

    /// More arguments for `cargo test`. After a second `--` they are for libtest
    #[arg(last = true, value_name = "CARGO TEST ARGS")]
    cargo: Vec<String>,

    #[command(flatten)]
    overrides: Overrides,
}

impl Options {
    pub fn run(self) -> Result<Exit, Error> {
        let session = self.campaign.begin(USUAL_LIMIT)?;
        let build = Build::here([&self.direct.0[..], &self.cargo].concat())?;
        let prepared = build.workspace().and_then(|it| Ok((self.tests(&build, &it)?, it)));
        let (tests, workspace) = match prepared {
            Err(_) if session.interrupted.load(Relaxed) => {
                return Err(Error::lab("the build was interrupted"));
            }
            prepared => prepared?,
        };
        let budget = self.budget(&session, &tests);
        let commit = origin::commit(&workspace.root).unwrap_or_default();
        let unfinished = Summary {
            // Shards on machines with more or fewer cores must agree on this, to be merged.
            limit: session.limit.to_string(),
            ..Summary::new(&self.title(&build), &commit, session.seed, session.shard)
        };
        let search = Search {
            session: &session,
            commands: &Commands { build: &build, overrides: &self.overrides },
            root: &workspace.root,
            budget,
            keep_going: self.keep_going,
            run_timeout: self.campaign.watchdog.run_timeout,
        };
        let summary = report::publish(&session.out, &unfinished, || {
            let mut summary = search.run(&tests, &unfinished);
            summary.hints.extend(hints::hints(&tests, &summary.tests, &workspace));
            summary
        });
        Ok(session.finish(&summary))
    }

    /// Builds, and gives the tests that the options select. At least one of them is to be run.
    fn tests(&self, build: &Build, workspace: &Workspace) -> Result<Vec<Test>, Error> {
        let tables = Tables::read(workspace)?;
        let Listing { tests: mut listed, has_marks } = Listing::of(build.binaries(workspace)?)?;
        if build.arguments.is_empty() {
            tables.warn_of_unused(&listed);
        }
        let mut unmarked = 0;
        if let Some(only) = &self.only {
            listed.retain(|test| test.name.to_string() == *only);
        } else if has_marks && !self.all {
            unmarked = listed.extract_if(.., |test| test.attribute.is_none()).count();
        }
        let mut tests = tables.settle(&listed, &self.overrides);
        for test in tests.iter_mut().filter(|_| self.only.is_some()) {
            test.left_out.take_if(|why| *why == LeftOut::Skipped);
        }

        let unmarked = (unmarked > 0).then_some(Count(unmarked as u64, "unmarked test"));
        let advice = unmarked.map(|tests| format!("--all would add {tests}"));
        if tests.iter().all(|test| test.left_out.is_some()) {
            let usual = "Check the filters, #[ignore], and `skip` in Cargo.toml";
            let advice = advice.as_deref().unwrap_or(usual);
            return Err(Error::bad_input(format!("no test was selected. {advice}")));
        }
        advice.inspect(|advice| console::note(advice));
        Ok(tests)
    }

    fn budget(&self, session: &Session, tests: &[Test]) -> Budget {
        if self.campaign.has_limit() {
            return Budget { limit: session.limit, is_strict: true, workers: session.jobs };
        }
        Budget::usual(tests.iter().filter(|test| test.left_out.is_none()).count(), session.jobs)
    }

    fn title(&self, build: &Build) -> String {
        let overrides = self.overrides.words();
        let words = overrides.iter().chain(&build.arguments).chain(&self.only).map(String::as_str);
        report::shell_command(["test"].into_iter().chain(self.all.then_some("--all")).chain(words))
    }
}
