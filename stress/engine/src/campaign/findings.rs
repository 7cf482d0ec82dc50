//! Turns failures into findings: has each shrunk in a worker, and writes its record.

use super::config::{Campaign, Timing};
use super::error::{CRASH, WorkerError};
use super::process::Supervisor;
use super::protocol::{Batch, Explained, Failure, Request};
use crate::finding::Finding;
use crate::record::Record;
use crate::subject::Violation;
use crate::summary::Summary;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How far past its deadline a timed campaign may go on shrinking.
const SHRINK_GRACE: Duration = Duration::from_secs(2);

/// An unshrunk record of each cause, written as soon as the cause is seen, so that a campaign which
/// is killed loses no failure.
#[derive(Default)]
pub(super) struct Drafts(Mutex<Vec<(Violation, Option<PathBuf>)>>);

impl Drafts {
    /// Returns once the cause of `failure` has a draft. One that cannot be written is left to
    /// [`report`], which will meet the same error.
    pub(super) fn write(
        &self,
        campaign: &Campaign<'_>,
        worker: &mut Supervisor<'_>,
        failure: &Failure,
    ) {
        let mut drafts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !drafts.iter().any(|(known, _)| known.same_cause(&failure.violation)) {
            let request = Request::Describe { series: campaign.series(), failure: failure.clone() };
            let record = worker.request(&request, None).map(|it| record_of(campaign, failure, it));
            let path = record.ok().and_then(|it| it.save_as(&campaign.out, "unshrunk-").ok());
            drafts.push((failure.violation.clone(), path));
        }
    }

    pub(super) fn remove(self) {
        let drafts = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        for path in drafts.into_iter().filter_map(|(_, path)| path) {
            // The same campaign in another process may have removed it already.
            let _ = std::fs::remove_file(path);
        }
    }
}

/// Adds a finding for each failure to the summary.
pub(super) fn report(
    campaign: &Campaign<'_>,
    timing: Option<Timing>,
    mut failures: Vec<Failure>,
    summary: &mut Summary,
) {
    failures.retain(|failure| !summary.count_again(&failure.violation, failure.count));
    let (mut worker, series) = (Supervisor::new(campaign.launcher), campaign.series());
    // Once an interrupt or the deadline has cut one shrinking short, the rest are not begun.
    let mut hurried = false;
    for (failure, left) in failures.iter().zip((1..=failures.len() as u32).rev()) {
        let (seed, now) = (series.seed_at(failure.key.position), Instant::now());
        let time =
            timing.map(|it| (it.deadline + SHRINK_GRACE).saturating_duration_since(now) / left);
        let deadline = time.map(|time| now + time);

        // Shrinking may meet a crash of its own. The failure is then recorded as it was found.
        let request = Request::Shrink { series, failure: failure.clone(), time };
        let shrunk =
            (!failure.fatal && !hurried).then(|| worker.request::<Explained>(&request, deadline));
        hurried |= matches!(
            shrunk,
            Some(Err(WorkerError::Interrupted | WorkerError::OutOfTime | WorkerError::Stalled(..)))
        );
        let shrunk = shrunk.and_then(Result::ok);

        let exact = match &shrunk {
            Some(shrunk) => shrunk.digest.is_some(),
            None => {
                summary.repeatable && !crash_is_elusive(campaign, &mut worker, failure, deadline)
            }
        };
        if summary.repeatable && shrunk.is_some() && !exact {
            summary.lab_failures.push(format!(
                "the run with seed {seed} failed, and then did not when it was repeated"
            ));
        }
        let mut finding = Finding {
            run: Some(campaign.shard.run_at(failure.key.position)),
            count: failure.count,
            exact,
            ..Finding::new(seed, failure.violation.clone())
        };
        let describe =
            || worker.request(&Request::Describe { series, failure: failure.clone() }, None);
        let record = shrunk.map_or_else(describe, Ok).map(|mut explained| {
            finding.scenario.clone_from(&explained.scenario);
            finding.message.clone_from(&explained.violation.message);
            (finding.steps, finding.trace) =
                (explained.steps, std::mem::take(&mut explained.trace));
            record_of(campaign, failure, explained)
        });
        if let Err(error) = &record {
            summary.lab_failures.push(format!("the run with seed {seed} has no record: {error}"));
        }
        publish(campaign, record.ok().as_ref(), finding, summary);
    }
    summary.lab_failures.append(&mut worker.problems);
}

/// Whether a run that crashed its worker leaves another worker alive, so that its seed alone was not
/// the cause. A hang would take too long to see twice.
fn crash_is_elusive(
    campaign: &Campaign<'_>,
    worker: &mut Supervisor<'_>,
    failure: &Failure,
    deadline: Option<Instant>,
) -> bool {
    let range = failure.key.position..failure.key.position + 1;
    let again = Request::Runs { series: campaign.series(), range, time: None };
    failure.fatal
        && failure.violation.clause == CRASH
        && worker.request::<Batch>(&again, deadline).is_ok()
}

fn record_of(campaign: &Campaign<'_>, failure: &Failure, explained: Explained) -> Record {
    let Explained { scenario, violation, workload, plan, digest, .. } = explained;
    Record {
        format: Record::FORMAT.to_owned(),
        version: Record::VERSION,
        subject: campaign.subject.clone(),
        scenario,
        seed: campaign.series().seed_at(failure.key.position),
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
pub(super) fn publish(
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
