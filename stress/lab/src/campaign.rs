//! The options that every kind of campaign takes.

use super::console::{self, Format};
use super::progress::Meter;
use super::{Error, values};
use clap::Args;
use joggle_engine::campaign::{self, Campaign, Launcher, Limit, Mode, Progress};
use joggle_engine::{Exit, Finding, Seed, Shard, Summary};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread;
use std::time::Duration;

/// How long a search lasts with neither `--runs` nor `--time`.
pub const USUAL_LIMIT: Limit = Limit::Time(Duration::from_secs(10));

/// What the user asked of a campaign.
#[derive(Debug, Args)]
pub struct CampaignOptions {
    /// A number, or any word such as a date or a commit [default: a fresh seed]
    #[arg(long, value_name = "S")]
    seed: Option<Option<Seed>>,

    /// End after this many seeds, counted over all shards
    #[arg(long, value_name = "N", value_parser = values::runs, conflicts_with = "time")]
    runs: Option<u64>,

    /// End after this long, shrinking included, such as 30s or 2h
    #[arg(long, value_name = "T", value_parser = values::duration)]
    time: Option<Duration>,

    /// How many worker processes to run [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = values::jobs)]
    jobs: Option<NonZeroUsize>,

    /// Run only part I of N, counting from 1; `joggle report` merges the parts
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,

    /// End at the first finding
    #[arg(long)]
    fail_fast: bool,

    #[command(flatten)]
    pub watchdog: Watchdog,

    /// Where to write records and reports
    #[arg(long, value_name = "DIR", value_parser = values::path, default_value = "joggle-out")]
    out: PathBuf,

    #[command(flatten)]
    format: Format,
}

/// The limit on one run.
#[derive(Debug, Clone, Copy, Args)]
pub struct Watchdog {
    /// Report a run that makes no progress for this long as a hang
    #[arg(long, value_name = "T", value_parser = values::duration)]
    pub run_timeout: Option<Duration>,
}

impl Watchdog {
    /// The option as it would be typed, if it was.
    pub fn words(self) -> Vec<String> {
        let spell = |time| humantime::format_duration(time).to_string().replace(' ', "");
        self.run_timeout.map_or_else(Vec::new, |time| vec!["--run-timeout".to_owned(), spell(time)])
    }
}

impl CampaignOptions {
    /// Whether the user said when to end.
    pub fn has_limit(&self) -> bool {
        self.runs.is_some() || self.time.is_some()
    }

    /// Settles the defaults, prints the seed and starts listening for interrupts.
    pub fn begin(&self, usual_limit: Limit) -> Result<Session, Error> {
        let interrupted = campaign::catch_interrupts().map_err(Error::lab)?;
        let seed = self.seed.flatten().map_or_else(Seed::fresh, Ok);
        let seed = seed.map_err(|error| Error::lab(format!("no seed could be drawn: {error}")))?;
        let shard = self.shard.unwrap_or(Shard::WHOLE);
        console::note(&format!("seed {seed}"));
        if shard != Shard::WHOLE && self.seed.flatten().is_none() {
            console::warn(&format!(
                "the other shards merge with this one only under --seed {seed}"
            ));
        }
        let cores = || thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        let meter = Meter::new();
        Ok(Session {
            seed,
            limit: self.runs.map(Limit::Runs).or(self.time.map(Limit::Time)).unwrap_or(usual_limit),
            shard,
            jobs: self.jobs.unwrap_or_else(cores),
            fail_fast: self.fail_fast,
            out: self.out.clone(),
            interrupted,
            format: self.format,
            meter: meter.clone(),
            progress: Box::new(move |progress| meter.show(progress)),
        })
    }
}

/// One command's campaigns, from the printing of their seed to that of their summary.
pub struct Session {
    pub seed: Seed,
    pub limit: Limit,
    pub shard: Shard,
    pub jobs: NonZeroUsize,
    pub fail_fast: bool,
    pub out: PathBuf,
    /// For each [`Launcher`].
    pub interrupted: Arc<AtomicBool>,
    pub meter: Meter,
    format: Format,
    progress: Box<dyn Fn(Progress<'_>) + Sync>,
}

impl Session {
    /// A stress campaign under these options. The caller gives it a subject, a title and a commit.
    pub fn campaign<'a>(
        &'a self,
        launcher: &'a Launcher,
        commands: &'a (dyn Fn(&Finding) -> Vec<String> + Sync),
    ) -> Campaign<'a> {
        Campaign {
            launcher,
            subject: String::new(),
            title: String::new(),
            commit: String::new(),
            seed: self.seed,
            mode: Mode::Stress,
            limit: self.limit,
            deadline: None,
            shard: self.shard,
            jobs: self.jobs,
            fail_fast: self.fail_fast,
            recorded: Vec::new(),
            out: self.out.clone(),
            commands,
            progress: &*self.progress,
        }
    }

    /// Clears the progress bar, prints the summary and gives its verdict.
    pub fn finish(self, summary: &Summary) -> Exit {
        drop((self.progress, self.meter));
        self.format.print(summary, summary.exit())
    }
}
