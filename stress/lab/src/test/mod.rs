//! `joggle test`: builds a user's tests with the instrumentation, and searches each marked one.
//!
//! | File | Job |
//! |---|---|
//! | `build`, `rustc` | Run Cargo, and add flags to its calls of the compiler |
//! | `atomics` | Not part of this program: the source of an object file for the user's binaries |
//! | `marked` | Finds the marked tests in a binary |
//! | `search` | A campaign for each test, and their sum |
//! | `again` | From a record back to its test |

mod again;
mod build;
mod marked;
mod rustc;
mod search;

pub use again::Recorded;
pub use build::assist_cargo;

use super::campaign::{CampaignOptions, USUAL_LIMIT};
use super::{Error, origin};
use build::Build;
use clap::Args;
use joggle_engine::{Exit, Summary, report};
use search::Search;
use std::time::Duration;

/// What records of marked tests name as their subject.
pub const SUBJECT: &str = "test";

const AFTER_HELP: &str = "\
--runs is for each test, and --time for all of them together. With neither, the search takes about
ten seconds, and at least one for each test.

Examples:
  joggle test                                  Search every marked test of this package
  joggle test --runs 20000 -- -p pool shutdown Those of one package that match a filter
  joggle test --time 10m -- --workspace --all-features";

/// Search the tests marked #[joggle::test] in your own crate
#[derive(Debug, Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    #[command(flatten)]
    campaign: CampaignOptions,

    /// Go on with a test after its first finding, to count failing runs and find other causes
    #[arg(long, conflicts_with = "fail_fast")]
    keep_going: bool,

    /// Search only the test of this full name, as findings give it
    #[arg(long, value_name = "CRATE::TEST")]
    only: Option<String>,

    /// Arguments for `cargo test`, which select packages, features and tests
    #[arg(last = true, value_name = "CARGO TEST ARGS")]
    cargo: Vec<String>,
}

impl Options {
    pub fn run(self) -> Result<Exit, Error> {
        let session = self.campaign.begin(USUAL_LIMIT)?;
        let build = Build::here(self.cargo).map_err(Error::bad_input)?;
        let mut tests = build.marked_tests().map_err(|why| {
            match session.interrupted.load(std::sync::atomic::Ordering::Relaxed) {
                true => Error::lab("the build was interrupted"),
                false => Error::bad_input(why),
            }
        })?;
        tests.retain(|test| self.only.as_ref().is_none_or(|only| test.name.to_string() == *only));
        if tests.is_empty() {
            return Err(Error::bad_input(
                "no marked test was selected. Add the joggle crate as a dev-dependency and put \
                 #[joggle::test] on a test, or check the filters and #[ignore]",
            ));
        }
        let words = ["test"].into_iter().chain(build.arguments.iter().map(String::as_str));
        let title = report::shell_command(words.chain(self.only.as_deref()));
        let workspace = build.workspace().map_err(Error::bad_input)?;
        let commit = origin::commit(&workspace.workspace_root).unwrap_or_default();
        let unfinished = Summary {
            limit: session.limit.to_string(),
            ..Summary::new(&title, &commit, session.seed, session.shard)
        };
        let search = Search {
            session: &session,
            build: &build,
            least_share: Duration::from_secs(if self.campaign.has_limit() { 0 } else { 1 }),
            keep_going: self.keep_going,
            run_timeout: self.campaign.watchdog.run_timeout,
        };
        let summary =
            report::publish(&session.out, &unfinished, || search.all(&tests, &unfinished));
        Ok(session.finish(&summary))
    }
}
