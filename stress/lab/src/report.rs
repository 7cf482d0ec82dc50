//! `joggle report`.

use super::console::{self, Format};
use super::{Error, exits, values};
use clap::Args;
use joggle_engine::Exit;
use joggle_engine::report::{self, Merged};
use std::path::PathBuf;

const AFTER_HELP: &str = "\
Example:
  joggle stress --seed 7 --runs 10000 --shard 1/2 --out shards/1
  joggle stress --seed 7 --runs 10000 --shard 2/2 --out shards/2
  joggle report shards";

/// Merge the results of shards; one that is missing or was cut off is never a pass
#[derive(Debug, Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// The shards' output folders, or a folder above them
    #[arg(value_name = "DIR", required = true, value_parser = values::path)]
    folders: Vec<PathBuf>,

    /// Where to write the merged reports
    #[arg(long, value_name = "DIR", value_parser = values::path, default_value = "joggle-out/report")]
    out: PathBuf,

    #[command(flatten)]
    format: Format,
}

impl Options {
    pub fn run(self) -> Result<Exit, Error> {
        exits::on_interrupt().map_err(Error::lab)?;
        let Merged { mut summary, unreadable } = report::merge(&self.folders);
        // Even with nothing to merge, so that no earlier pass stands in the folder.
        report::publish_merged(&self.out, &mut summary)?;
        unreadable.iter().for_each(|error| console::error(&error.to_string()));
        let verdict = match summary.exit() {
            Exit::LabFailed if !unreadable.is_empty() => Exit::BadInput,
            verdict => verdict,
        };
        Ok(if summary.parts.is_empty() { verdict } else { self.format.print(&summary, verdict) })
    }
}
