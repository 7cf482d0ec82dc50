//! Makes findings of failures: has each shrunk in a worker, and writes its record.

use super::Campaign;
use super::loss::Loss;
use super::process::Seat;
use super::protocol::{Batch, Explained, Failure, Hand, Request, Series};
use crate::finding::Finding;
use crate::record::Record;
use crate::summary::Summary;

pub(super) fn explain(campaign: &Campaign<'_>, failures: Vec<Failure>, summary: &mut Summary) {
    let (seat, series) = (Seat::new(campaign.launcher), campaign.series());
    let mut inquiry = Inquiry { seat, series, hurried: false };
    for failure in failures {
        if summary.count_again(&failure.violation, failure.count) {
            continue;
        }
        let seed = series.seed_at(failure.key.position);
        let shrunk = inquiry.shrink(&failure);
        let diverged = shrunk.as_ref().is_some_and(|shrunk| shrunk.digest.is_none());
        if summary.repeatable && diverged {
            summary.lab_failures.push(format!(
                "the run with seed {seed} failed, and then did not when it was repeated"
            ));
        }
        let exact = match shrunk {
            Some(_) => !diverged,
            None => summary.repeatable && !inquiry.survives(&failure),
        };
        let mut finding = Finding {
            run: Some(campaign.shard.run_at(failure.key.position)),
            count: failure.count,
            exact,
            ..Finding::new(seed, failure.violation.clone())
        };
        let record = shrunk
            .map_or_else(|| inquiry.seat.ask(&Request::Describe(series, failure), 0), Ok)
            .map(|explained| record_of(campaign, explained, &mut finding));
        if let Err(loss) = &record {
            summary.lab_failures.push(format!("the run with seed {seed} has no record: {loss}"));
        }
        publish(campaign, record.ok().as_ref(), finding, summary);
    }
}

struct Inquiry<'a> {
    seat: Seat<'a>,
    series: Series,
    /// An interrupt has cut one shrinking short, so the rest are not begun.
    hurried: bool,
}

impl Inquiry<'_> {
    /// Shrinking may stumble on a crash of its own, and the failure in hand must outlive that.
    fn shrink(&mut self, failure: &Failure) -> Option<Explained> {
        if failure.fatal || self.hurried {
            return None;
        }
        let answer = self.seat.ask(&Request::Explain(self.series, failure.clone()), 0);
        self.hurried = matches!(answer, Err(Loss::Interrupted));
        answer.ok()
    }

    /// Whether a run that crashed its worker leaves another alive, so that the seed alone was not
    /// the cause. A hang would take too long to see twice.
    fn survives(&mut self, failure: &Failure) -> bool {
        let position = failure.key.position;
        let again = Request::Runs(Hand {
            series: self.series,
            range: position..position + 1,
            time_left: None,
        });
        failure.fatal
            && failure.violation.clause == Loss::CRASH
            && self.seat.ask::<Batch>(&again, position).is_ok()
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
