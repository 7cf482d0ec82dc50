//! Runs a record again.
//!
//! Once the code has changed, the recorded choices may lead elsewhere, and passing under them would
//! show nothing. So a replay that does not fail goes on to search the record's workload.

use crate::catalogue::{Catalogue, SiteInfo};
use crate::digest::Digest;
use crate::plan::{Faults, Plan, Schedule};
use crate::record::Record;
use crate::seed::Seed;
use crate::shrink::Search;
use crate::subject::{Detail, Run, Subject, Verdict, Violation};
use crate::trace::Trace;
use crate::watched::Watched;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// The most schedules that a replay searches.
const SEARCH_RUNS: u64 = 20_000;

/// How often a failure that no simulation ever had is tried on real threads.
const REAL_RUNS: u64 = 500;

/// What became of a record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Replayed {
    /// Whether the recorded choices gave the recorded steps.
    pub fits: bool,
    /// Whether the run shown can be had again, which one on real threads cannot.
    pub exact: bool,
    /// How many other schedules were tried.
    pub searched: u64,
    /// How the run shown ended.
    pub verdict: Verdict,
    /// The fingerprint of the run shown.
    pub digest: Digest,
    /// How many steps it took.
    pub steps: u64,
    /// For each kind of fault, how often it had one.
    pub faults: BTreeMap<String, u64>,
    /// The sites of recorded faults at which the recorded choices gave none.
    pub unreached: Vec<String>,
    /// The failing run, or the run under the recorded choices if none failed.
    pub trace: Trace,
}

/// Replays `record`. The error says what is wrong with its workload.
pub fn replay<S: Subject>(subject: &mut S, record: &Record) -> Result<Replayed, String> {
    replay_within(subject, record, None)
}

/// The same, with a limit on the time spent searching other schedules.
pub(crate) fn replay_within<S: Subject>(
    subject: &mut S,
    record: &Record,
    time: Option<Duration>,
) -> Result<Replayed, String> {
    let workload: S::Workload = record.workload.read("workload")?;
    subject.validate(&workload).map_err(|cause| format!("workload: {cause}"))?;

    let mut run = subject.simulate_watched(&workload, &record.plan, Detail::Trace);
    let fits = record.digest == Some(run.digest);
    let unreached = unreached(&record.plan.faults, &run, subject.catalogue());
    let (mut searched, mut exact) = (0, true);
    let mut plan = record.plan.clone();
    if run.verdict == Verdict::Passed {
        let mut search = Search::new(subject, &|_: &Violation| true).within(time);
        let case = search.find(&workload, &plan, SEARCH_RUNS, true);
        searched = search.runs() - 1;
        if let Some(case) = case {
            plan = case.plan;
            run = subject.simulate_watched(&workload, &plan, Detail::Trace);
        } else if let Some(verdict) = search.unjudged() {
            run.verdict = verdict.clone();
        }
    }
    if run.verdict == Verdict::Passed && record.digest.is_none() && !subject.is_repeatable() {
        let others = (1..REAL_RUNS).map(|seed| Schedule::Seeded(Seed(seed)));
        for schedule in std::iter::once(record.plan.schedule.clone()).chain(others) {
            searched += 1;
            plan = Plan { schedule, faults: record.plan.faults.clone() };
            let real = subject.run_watched(&workload, &plan, Detail::Verdict);
            if real.verdict != Verdict::Passed {
                (run, exact) = (real, false);
                break;
            }
        }
    }
    if run.violation().is_some() {
        run = subject.annotate(run, &workload, &plan);
    }
    let mut faults = BTreeMap::new();
    fired(&run, subject.catalogue())
        .for_each(|(site, count)| *faults.entry(site.kind.clone()).or_default() += count);
    Ok(Replayed {
        faults,
        unreached,
        fits,
        exact,
        searched,
        verdict: run.verdict,
        digest: run.digest,
        steps: run.steps,
        trace: run.trace.unwrap_or_default(),
    })
}

fn fired<'a>(run: &'a Run, catalogue: &'a Catalogue) -> impl Iterator<Item = (&'a SiteInfo, u64)> {
    catalogue.sites.iter().zip(run.coverage.fired.iter().copied()).filter(|(_, count)| *count > 0)
}

fn unreached(faults: &Faults, run: &Run, catalogue: &Catalogue) -> Vec<String> {
    let Faults::Scripted(script) = faults else { return Vec::new() };
    let reached: BTreeSet<_> = fired(run, catalogue).map(|(site, _)| &site.name).collect();
    let recorded: BTreeSet<_> = script.iter().map(|fault| &fault.site).collect();
    recorded.difference(&reached).map(|&site| site.clone()).collect()
}
