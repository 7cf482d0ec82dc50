//! Replays records in workers, so that one which crashes is reported like any other.

use super::config::{Campaign, Progress, Timing};
use super::error::WorkerError;
use super::findings::publish;
use super::launcher::Launcher;
use super::process::Supervisor;
use super::protocol::Request;
use crate::finding::Finding;
use crate::record::Record;
use crate::replay::Replayed;
use crate::subject::Verdict;
use crate::summary::Summary;
use crate::trace::Trace;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

/// Why a record could not be replayed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ReplayError {
    /// Its workload is malformed or past the limits.
    #[error("{0}")]
    BadRecord(String),
    /// The lab failed.
    #[error("{0}")]
    Lab(String),
}

impl Launcher {
    /// Replays a record in a worker.
    pub fn replay(&self, record: &Record) -> Result<Replayed, ReplayError> {
        let mut worker = Supervisor::new(self);
        let replayed = replay_in(&mut worker, record, None, None)?;
        match worker.problems.pop() {
            Some(why) if replayed.verdict == Verdict::Passed => Err(ReplayError::Lab(why)),
            _ => Ok(replayed),
        }
    }
}

fn replay_in(
    worker: &mut Supervisor<'_>,
    record: &Record,
    time: Option<Duration>,
    deadline: Option<Instant>,
) -> Result<Replayed, ReplayError> {
    let request = Request::Replay { record: Box::new(record.clone()), time };
    let violation = match worker.request::<Result<Replayed, String>>(&request, deadline) {
        Ok(answer) => return answer.map_err(ReplayError::BadRecord),
        Err(WorkerError::Run(_, violation)) => violation,
        Err(error) => return Err(ReplayError::Lab(error.to_string())),
    };
    Ok(Replayed {
        exact: true,
        fits: violation.same_cause(&record.violation()),
        searched: 0,
        verdict: Verdict::Broke(violation),
        digest: Default::default(),
        steps: 0,
        faults: Default::default(),
        unreached: Vec::new(),
        trace: Trace::default(),
    })
}

/// Replays the campaign's records on all its workers. One that fails again is a finding.
pub(super) fn replay_all(campaign: &Campaign<'_>, timing: Option<Timing>, summary: &mut Summary) {
    let results: Vec<_> =
        campaign.recorded.iter().map(|record| (record, OnceLock::new())).collect();
    let jobs = campaign.jobs.get().min(results.len()).max(1);
    // In a timed campaign, the searches around the records share a quarter of the time.
    let time = timing.map(|it| it.length / 4 / results.len().div_ceil(jobs).max(1) as u32);
    let next = AtomicUsize::new(0);
    let work = || {
        let mut worker = Supervisor::new(campaign.launcher);
        while !campaign.launcher.is_interrupted()
            && let Some((record, result)) = results.get(next.fetch_add(1, Ordering::Relaxed))
        {
            let replayed = replay_in(&mut worker, record, time, timing.map(|it| it.deadline));
            result.get_or_init(|| (replayed, std::mem::take(&mut worker.problems)));
        }
    };
    thread::scope(|scope| {
        for _ in 1..jobs {
            // If a thread cannot be started, the others take its records.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    for (record, result) in results {
        let Some((result, mut problems)) = result.into_inner() else { continue };
        summary.recorded += 1;
        summary.lab_failures.append(&mut problems);
        if let Err(why) = result.and_then(|replayed| judge(campaign, record, replayed, summary)) {
            let seed = record.seed;
            summary.lab_failures.push(format!("the recorded failure with seed {seed}: {why}"));
        }
    }
}

fn judge(
    campaign: &Campaign<'_>,
    record: &Record,
    replayed: Replayed,
    summary: &mut Summary,
) -> Result<(), ReplayError> {
    match &replayed.verdict {
        Verdict::Passed => {}
        Verdict::Broke(violation) if summary.count_again(violation, 1) => {}
        Verdict::Broke(violation) => {
            let violation = violation.clone();
            let finding = Finding::replayed(record, violation.clone(), replayed);
            publish(campaign, Some(record), finding, summary);
            (campaign.progress)(Progress::Found(record.seed, &violation));
        }
        other => return Err(ReplayError::Lab(other.why_unjudged().unwrap_or_default().to_owned())),
    }
    Ok(())
}
