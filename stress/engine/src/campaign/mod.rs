//! Many runs, in worker processes, so that a run that crashes or hangs is only a finding.
//!
//! | File | Side | Job |
//! |---|---|---|
//! | `recorded` | coordinator | Has records replayed |
//! | `search` | coordinator | A thread for each worker, which deals it batches and adds up the results |
//! | `findings` | coordinator | Has each cause shrunk, and writes its record |
//! | `launcher`, `process`, `loss` | coordinator | Start, watch and end one worker, and say why it was lost |
//! | `protocol`, `beacon` | both | Messages, and the shared memory that says which run is under way |
//! | `worker`, `batch`, `explain` | worker | [`serve`]: the only code that touches the subject |

mod batch;
mod beacon;
mod dealer;
mod explain;
mod findings;
mod launcher;
mod loss;
mod process;
mod protocol;
mod recorded;
mod search;
mod worker;

pub use batch::is_repeated;
pub use beacon::{heartbeat, heartbeats};
pub use launcher::Launcher;
pub use protocol::Mode;
pub use recorded::ReplayError;
pub use worker::{is_worker, serve};

use crate::finding::Finding;
use crate::record::Record;
use crate::report::Count;
use crate::seed::Seed;
use crate::shard::Shard;
use crate::subject::Violation;
use crate::summary::Summary;
use std::fmt;
use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

/// When a campaign ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    /// After this many seeds, counted over all shards.
    Runs(u64),
    /// After this long.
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

/// Word from a campaign that is under way.
#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    /// More runs have ended.
    Ran {
        /// How many in all.
        runs: u64,
        /// How much of the campaign is done, from 0 to 1.
        fraction: f64,
    },
    /// A run has failed for a new cause. This comes before shrinking, so that the seed is out even
    /// if the campaign is killed.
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
    /// Hears how it is going, from any thread.
    pub progress: &'a (dyn Fn(Progress<'_>) + Sync),
}

impl Campaign<'_> {
    /// [`run`](Self::run)s it, and keeps its reports in `out` as [`crate::report::publish`] does.
    #[cfg(feature = "pages")]
    pub fn run_and_publish(&self) -> Summary {
        crate::report::publish(&self.out, &self.unfinished(), || self.run())
    }

    fn unfinished(&self) -> Summary {
        let limit = self.limit.to_string();
        Summary { limit, ..Summary::new(&self.title, &self.commit, self.seed, self.shard) }
    }

    /// Runs it. Whatever goes wrong is in the summary, and no worker outlives the call.
    pub fn run(&self) -> Summary {
        let began = Instant::now();
        let mut summary = self.unfinished();
        recorded::replay_all(self, &mut summary);
        if !self.fail_fast || summary.findings.is_empty() {
            let failures = search::run(self, &mut summary);
            summary.complete &= summary.recorded == self.recorded.len() as u64;
            findings::explain(self, failures, &mut summary);
        }
        summary.seconds = began.elapsed().as_secs_f64();
        summary
    }
}

/// A flag that Ctrl-C, SIGTERM and SIGHUP set from now on, instead of ending the process.
///
/// A write past `ulimit -f` no longer ends it either, and fails as on a full disk.
pub fn catch_interrupts() -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&flag))?;
    }
    signal_hook::flag::register(libc::SIGXFSZ, Arc::default())?;
    Ok(flag)
}
