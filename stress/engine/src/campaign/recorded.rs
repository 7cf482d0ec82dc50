//! Replays records in workers, so that one which crashes is reported like any other.

use super::findings::publish;
use super::launcher::Launcher;
use super::process::Seat;
use super::protocol::Request;
use super::{Campaign, Progress};
use crate::finding::Finding;
use crate::record::Record;
use crate::replay::Replayed;
use crate::subject::Verdict;
use crate::summary::Summary;
use crate::trace::Trace;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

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
        replay_in(&mut Seat::new(self), record)
    }
}

fn replay_in(seat: &mut Seat<'_>, record: &Record) -> Result<Replayed, ReplayError> {
    let request = Request::Replay(Box::new(record.clone()));
    let mut ask = || seat.ask::<Result<Replayed, String>>(&request, 0);
    // As in a search, the record is blamed for a kill only if it comes twice.
    let loss = match ask().or_else(|loss| if loss.may_be_external() { ask() } else { Err(loss) }) {
        Ok(answer) => return answer.map_err(ReplayError::BadRecord),
        Err(loss) => loss,
    };
    let (_, violation) = loss.blame().ok_or_else(|| ReplayError::Lab(loss.to_string()))?;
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
pub(super) fn replay_all(campaign: &Campaign<'_>, summary: &mut Summary) {
    let results: Vec<_> =
        campaign.recorded.iter().map(|record| (record, OnceLock::new())).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        let mut seat = Seat::new(campaign.launcher);
        while !campaign.launcher.is_interrupted()
            && let Some((record, result)) = results.get(next.fetch_add(1, Ordering::Relaxed))
        {
            result.get_or_init(|| replay_in(&mut seat, record));
        }
    };
    thread::scope(|scope| {
        for _ in 1..campaign.jobs.get().min(results.len()) {
            // A thread that cannot be had leaves its share to the others.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    for (record, result) in results {
        let Some(result) = result.into_inner() else { continue };
        summary.recorded += 1;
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
            (campaign.progress)(Progress::Found(record.seed, violation));
            let finding = Finding::replayed(record, violation.clone(), replayed);
            publish(campaign, Some(record), finding, summary);
        }
        other => return Err(ReplayError::Lab(other.why_unjudged().unwrap_or_default().to_owned())),
    }
    Ok(())
}
