//! Makes findings of failures: has each shrunk or replayed in a worker, and writes its record.

use super::Campaign;
use super::process::{Launcher, Seat};
use super::protocol::{Explained, Failure, Request};
use crate::record::Record;
use crate::replay::Replayed;
use crate::subject::Verdict;
use crate::summary::{Finding, Summary};
use crate::trace::Trace;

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
    /// Replays a record in a worker, so that one which crashes is reported like any other.
    pub fn replay(&self, record: &Record) -> Result<Replayed, ReplayError> {
        replay_in(&mut Seat::new(self), record)
    }
}

fn replay_in(seat: &mut Seat<'_>, record: &Record) -> Result<Replayed, ReplayError> {
    let loss =
        match seat.ask::<Result<Replayed, String>>(&Request::Replay(Box::new(record.clone())), 0) {
            Ok(answer) => return answer.map_err(ReplayError::BadRecord),
            Err(loss) => loss,
        };
    let (_, violation) = loss.blame().ok_or_else(|| ReplayError::Lab(loss.to_string()))?;
    Ok(Replayed {
        fits: violation.same_cause(&record.violation()),
        searched: 0,
        verdict: Verdict::Broke(violation),
        digest: Default::default(),
        steps: 0,
        trace: Trace::default(),
    })
}

/// Replays the campaign's recorded failures. One that fails again is a finding.
pub(super) fn replay_recorded(campaign: &Campaign<'_>, summary: &mut Summary) {
    let mut seat = Seat::new(campaign.launcher);
    for record in campaign.recorded.iter().take_while(|_| !campaign.launcher.is_interrupted()) {
        summary.recorded += 1;
        let why = match replay_in(&mut seat, record) {
            Ok(Replayed { verdict: Verdict::Passed, .. }) => continue,
            Ok(Replayed { verdict: Verdict::Broke(violation), fits, steps, trace, .. }) => {
                let scenario = record.scenario.clone();
                let finding = Finding {
                    exact: fits,
                    scenario,
                    steps,
                    trace,
                    ..Finding::new(record.seed, violation)
                };
                publish(campaign, Some(record), finding, summary);
                continue;
            }
            Ok(Replayed { verdict: Verdict::LabFailed(why), .. }) => why,
            Err(error) => error.to_string(),
        };
        summary.lab_failures.push(format!("the recorded failure with seed {}: {why}", record.seed));
    }
}

pub(super) fn explain(campaign: &Campaign<'_>, failures: Vec<Failure>, summary: &mut Summary) {
    let mut seat = Seat::new(campaign.launcher);
    let series = campaign.series();
    for failure in failures {
        let seed = series.seed_at(failure.key.position);
        let mut ask = |request| seat.ask::<Explained>(&request, 0);
        // Shrinking may stumble on a crash of its own, and the failure in hand must outlive that.
        let shrunk =
            (!failure.fatal).then(|| ask(Request::Explain(series, failure.clone())).ok()).flatten();
        if summary.repeatable && shrunk.as_ref().is_some_and(|shrunk| shrunk.digest.is_none()) {
            summary.lab_failures.push(format!(
                "the run with seed {seed} failed, and then did not when it was repeated"
            ));
        }
        let explained = shrunk.map_or_else(|| ask(Request::Describe(series, failure.clone())), Ok);
        let mut finding = Finding {
            run: Some(campaign.shard.run_at(failure.key.position)),
            count: failure.count,
            ..Finding::new(seed, failure.violation)
        };
        let record = match explained {
            Ok(explained) => {
                finding.exact = explained.digest.is_some() || (failure.fatal && summary.repeatable);
                Some(record_of(campaign, explained, &mut finding))
            }
            Err(loss) => {
                summary
                    .lab_failures
                    .push(format!("the run with seed {seed} has no record: {loss}"));
                None
            }
        };
        publish(campaign, record.as_ref(), finding, summary);
    }
}

/// Shares out what a worker explained between the finding and its record.
fn record_of(campaign: &Campaign<'_>, explained: Explained, finding: &mut Finding) -> Record {
    let Explained { scenario, violation, workload, plan, digest, steps, trace } = explained;
    (finding.scenario, finding.message) = (scenario.clone(), violation.message.clone());
    (finding.steps, finding.trace) = (steps, trace);
    Record {
        format: Record::FORMAT.to_owned(),
        version: Record::VERSION,
        subject: campaign.subject.clone(),
        scenario,
        seed: finding.seed,
        commit: campaign.commit.clone(),
        clause: violation.clause,
        cause: violation.cause,
        message: violation.message,
        digest,
        workload,
        plan,
    }
}

/// Writes the record and adds the finding, which is kept even if the record cannot be.
fn publish(
    campaign: &Campaign<'_>,
    record: Option<&Record>,
    mut finding: Finding,
    summary: &mut Summary,
) {
    match record.map(|record| record.save(&campaign.out)).transpose() {
        Ok(path) => finding.record = path,
        Err(error) => {
            summary.lab_failures.push(format!("a record could not be written to {error}"))
        }
    }
    finding.commands = (campaign.commands)(&finding);
    summary.findings.push(finding);
}
