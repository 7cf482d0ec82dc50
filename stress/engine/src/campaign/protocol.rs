//! What the coordinator and a worker say to each other: one line of JSON each way, in turn.

use crate::catalogue::{Catalogue, Coverage};
use crate::digest::Digest;
use crate::ids::RunKey;
use crate::json::Json;
use crate::plan::Plan;
use crate::record::Record;
use crate::seed::Seed;
use crate::shard::Shard;
use crate::subject::Violation;
use crate::test_result::TestResult;
use crate::trace::Trace;
use serde::{Deserialize, Serialize};
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::RawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

/// Set in a worker's environment.
pub(super) const WORKER_VARIABLE: &str = "JOGGLE_WORKER";
/// Where a worker finds its socket. Standard output is left to whatever is under test.
pub(super) const SOCKET_FD: RawFd = 3;
/// Where a worker finds its shared status.
pub(super) const STATUS_FD: RawFd = 4;

/// What each seed of a campaign is used for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    /// One run, with a seeded schedule and seeded faults.
    Stress,
    /// One run with no faults, and then two for each call that could have failed in it, up to
    /// the first run that fails.
    Sweep,
}

/// What turns a [`RunKey`] into a run.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Series {
    pub(super) seed: Seed,
    pub(super) shard: Shard,
    pub(super) mode: Mode,
}

impl Series {
    pub(super) fn seed_at(&self, position: u64) -> Seed {
        self.seed.for_run(self.shard.run_at(position))
    }
}

/// Each is answered with the type named, inside a [`Reply`]. A `time` is what the request may take
/// in a timed campaign.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    /// Makes the runs at these positions, and gives a [`Batch`].
    Runs { series: Series, range: Range<u64>, time: Option<Duration> },
    /// Shrinks a failure, and gives it [`Explained`].
    Shrink { series: Series, failure: Failure, time: Option<Duration> },
    /// Gives a failure [`Explained`] as it was found, without running it.
    Describe { series: Series, failure: Failure },
    /// Gives `Result<Replayed, String>`.
    Replay { record: Box<Record>, time: Option<Duration> },
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Reply<T> {
    pub(super) answer: T,
    /// The worker exits after this, and should be replaced.
    pub(super) spent: bool,
}

/// The answer to the setup, which is the first line that a worker is sent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Ready {
    pub(super) catalogue: Catalogue,
    pub(super) repeatable: bool,
}

/// The earliest run with some cause.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Failure {
    pub(super) key: RunKey,
    pub(super) violation: Violation,
    pub(super) count: u64,
    /// It crashed or hung its process, so it cannot be shrunk.
    pub(super) fatal: bool,
    /// Its trace, if the subject cannot repeat the run.
    pub(super) trace: Option<Trace>,
}

/// What some runs add up to.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    pub(super) runs: u64,
    pub(super) repeated: u64,
    pub(super) steps: u64,
    pub(super) digest: Digest,
    pub(super) coverage: Coverage,
    pub(super) failures: Vec<Failure>,
    pub(super) lab_failures: Vec<String>,
    /// The earliest run that was unsupported or too long.
    pub(super) unjudged: Option<(RunKey, TestResult)>,
    /// A run was abandoned at the deadline.
    pub(super) out_of_time: bool,
    /// The subject offers no choice.
    pub(super) exhausted: bool,
}

impl Tally {
    /// Whether there is no use in making more runs.
    pub(super) fn is_final(&self) -> bool {
        self.unjudged.is_some() || self.out_of_time || self.exhausted
    }

    /// Adds everything from `more` but its failures.
    pub(super) fn add_counts(&mut self, mut more: Self) {
        self.runs += more.runs;
        self.repeated += more.repeated;
        self.steps += more.steps;
        self.digest.merge(more.digest);
        self.coverage.add(&more.coverage);
        self.lab_failures.append(&mut more.lab_failures);
        let unjudged = self.unjudged.take().into_iter().chain(more.unjudged);
        self.unjudged = unjudged.min_by_key(|(key, _)| *key);
        self.out_of_time |= more.out_of_time;
        self.exhausted |= more.exhausted;
    }

    /// Counts a failure, and says whether its cause is new.
    pub(super) fn add_failure(&mut self, mut failure: Failure) -> bool {
        let same = |known: &&mut Failure| known.violation.same_cause(&failure.violation);
        let Some(known) = self.failures.iter_mut().find(same) else {
            self.failures.push(failure);
            return true;
        };
        if failure.key < known.key {
            std::mem::swap(known, &mut failure);
        }
        known.count += failure.count;
        false
    }
}

/// The results of the first `done` positions of a request. The rest are to be asked for again.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Batch {
    pub(super) done: u64,
    pub(super) tally: Tally,
}

/// A failure with all that its record needs.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Explained {
    pub(super) scenario: String,
    pub(super) violation: Violation,
    pub(super) workload: Json,
    pub(super) plan: Plan,
    /// Present if the plan has been seen to repeat the failure.
    pub(super) digest: Option<Digest>,
    pub(super) steps: u64,
    pub(super) trace: Trace,
}

pub(super) fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}
