//! Works out what the record of a failure needs, in a worker.

use super::protocol::{Explained, Failure, Mode, Series};
use crate::json::Json;
use crate::plan::Plan;
use crate::shrink::Search;
use crate::subject::{Detail, Subject, Violation};
use crate::sweep;
use crate::watched::Watched;
use std::time::Duration;

/// How many simulated schedules are searched for a failure that was seen on real threads.
const SIMULATED_TRIES: u64 = 50_000;

/// The workload and plan that a failure had.
fn recall<S: Subject>(subject: &mut S, series: Series, failure: &Failure) -> (S::Workload, Plan) {
    let seed = series.seed_at(failure.key.position);
    let workload = subject.generate(seed);
    let plan = match (series.mode, failure.key.variant.checked_sub(1)) {
        (Mode::Stress, _) => Plan::seeded(seed),
        (Mode::Sweep, None) => sweep::clean(seed),
        (Mode::Sweep, Some(nth)) => {
            let clean = subject.simulate_watched(&workload, &sweep::clean(seed), Detail::Verdict);
            let plan = sweep::plans(seed, subject.catalogue(), &clean.coverage).nth(nth as usize);
            plan.unwrap_or_else(|| sweep::clean(seed))
        }
    };
    (workload, plan)
}

/// The failure as it was found, without running it.
pub(super) fn describe<S: Subject>(
    subject: &mut S,
    series: Series,
    failure: Failure,
) -> serde_json::Result<Explained> {
    let (workload, plan) = recall(subject, series, &failure);
    let trace = failure.trace.unwrap_or_default();
    Ok(Explained {
        scenario: subject.scenario(series.seed_at(failure.key.position)),
        violation: failure.violation,
        workload: Json::of(&workload)?,
        plan,
        digest: None,
        steps: trace.steps.len() as u64,
        trace,
    })
}

/// The failure made small and exact, or as it was found if it cannot be reproduced.
pub(super) fn shrink<S: Subject>(
    subject: &mut S,
    series: Series,
    failure: Failure,
    time: Option<Duration>,
) -> serde_json::Result<Explained> {
    let (workload, plan) = recall(subject, series, &failure);
    let tries = if subject.is_repeatable() { 0 } else { SIMULATED_TRIES };
    let wanted = |violation: &Violation| violation.same_cause(&failure.violation);
    let mut search = Search::new(subject, &wanted).within(time);
    let Some(case) = search.find(&workload, &plan, tries, true).map(|case| search.shrink(case))
    else {
        return describe(subject, series, failure);
    };
    let run = subject.simulate_watched(&case.workload, &case.plan, Detail::Trace);
    let Some(violation) = run.violation().filter(|violation| wanted(violation)).cloned() else {
        return describe(subject, series, failure);
    };
    let run = subject.annotate(run, &case.workload, &case.plan);
    Ok(Explained {
        scenario: subject.scenario(series.seed_at(failure.key.position)),
        violation,
        workload: Json::of(&case.workload)?,
        plan: case.plan,
        digest: Some(run.digest),
        steps: run.steps,
        trace: run.trace.unwrap_or_default(),
    })
}
