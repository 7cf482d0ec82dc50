//! What a campaign is asked to do.

use super::launcher::Launcher;
use super::protocol::{Mode, Series};
use crate::finding::Finding;
use crate::record::Record;
use crate::report::Count;
use crate::seed::Seed;
use crate::shard::Shard;
use crate::subject::Violation;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// When a campaign ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    /// After this many seeds, counted over all shards.
    Runs(u64),
    /// After this long, with the replay of records and shrinking included. It may take a few
    /// seconds more.
    Time(Duration),
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Runs(runs) => Count(runs, "run").fmt(f),
            Self::Time(time) => write!(f, "{time:?}"),
        }
    }
}

/// News from a campaign that is under way.
#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    /// More runs have ended.
    Ran {
        /// How many in all.
        runs: u64,
        /// How much of the campaign is done, from 0 to 1.
        fraction: f64,
    },
    /// A run has failed for a new cause. This comes before shrinking, when an unshrunk record has
    /// been written.
    Found(Seed, &'a Violation),
}

/// A campaign, ready to run.
pub struct Campaign<'a> {
    /// How to start a worker.
    pub launcher: &'a Launcher,
    /// What records name as their subject.
    pub subject: String,
    /// What is run, in words that the shards of one campaign share.
    pub title: String,
    /// The commit under test.
    pub commit: String,
    /// The seed that all runs follow from.
    pub seed: Seed,
    /// What each seed is used for.
    pub mode: Mode,
    /// When to end.
    pub limit: Limit,
    /// When the whole command is to end, if this is one of several timed campaigns. A slow run or
    /// shrinking may then go on past the limit, until this.
    pub deadline: Option<Instant>,
    /// Which part to run.
    pub shard: Shard,
    /// How many workers to run at once.
    pub jobs: NonZeroUsize,
    /// Whether to end at the first finding.
    pub fail_fast: bool,
    /// Records to replay before the first run.
    pub recorded: Vec<Record>,
    /// Where to write records.
    pub out: PathBuf,
    /// Gives the shell commands that reproduce a finding.
    pub commands: &'a (dyn Fn(&Finding) -> Vec<String> + Sync),
    /// Is told of progress, from any thread.
    pub progress: &'a (dyn Fn(Progress<'_>) + Sync),
}

impl Campaign<'_> {
    pub(super) fn series(&self) -> Series {
        Series { seed: self.seed, shard: self.shard, mode: self.mode }
    }
}

/// The clock of a timed campaign.
#[derive(Debug, Clone, Copy)]
pub(super) struct Timing {
    /// Its [`Limit::Time`].
    pub(super) length: Duration,
    /// When that is up.
    pub(super) end: Instant,
    /// When runs and shrinking that are still going are cut short. It is no earlier than `end`.
    pub(super) deadline: Instant,
}

impl Timing {
    /// Starts the clock, if the campaign is timed.
    pub(super) fn start(campaign: &Campaign<'_>) -> Option<Self> {
        let Limit::Time(length) = campaign.limit else { return None };
        // A century is as good as any longer time, and cannot overflow.
        let end = Instant::now() + length.min(Duration::from_secs(100 * 365 * 86_400));
        Some(Self { length, end, deadline: campaign.deadline.map_or(end, |it| it.max(end)) })
    }
}
