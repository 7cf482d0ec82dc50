//! Makes the runs of one batch, in a worker.

use super::protocol::{Batch, Failure, Mode, Series, Tally};
use crate::digest::scramble;
use crate::ids::RunKey;
use crate::plan::Plan;
use crate::seed::Seed;
use crate::status::Status;
use crate::subject::{Detail, Run, Subject, Verdict};
use crate::sweep;
use crate::test_result::TestResult;
use crate::watched::Watched;
use std::mem::discriminant;
use std::ops::Range;
use std::time::{Duration, Instant};

/// A batch reports after about this long, so that progress shows and an interrupt is heard.
pub(super) const BATCH_TIME: Duration = Duration::from_millis(100);

/// One run in this many is made twice, to show that the subject is repeatable.
const REPEAT_ONE_IN: u64 = 20;

/// Whether a campaign makes this variant of a seed's run twice.
pub fn is_repeated(seed: Seed, variant: u64) -> bool {
    scramble(seed.0 ^ variant).is_multiple_of(REPEAT_ONE_IN)
}

/// Runs the positions of `range` in order. It ends early when its time is up, and at a cause that
/// this worker has not reported yet, which must not be lost if a later run crashes.
pub(super) fn run<S: Subject>(
    subject: &mut S,
    reported: &mut Tally,
    series: Series,
    range: Range<u64>,
    time: Option<Duration>,
) -> Batch {
    let began = Instant::now();
    let deadline = time.and_then(|time| began.checked_add(time));
    subject.set_deadline(deadline);
    let mut batch = Batch { done: 0, tally: Tally::default() };
    for position in range {
        let causes = batch.tally.failures.len();
        run_seed(subject, series, position, deadline, &mut batch.tally);
        batch.done += 1;
        let mut must_report = batch.tally.is_final() || !batch.tally.lab_failures.is_empty();
        for failure in &batch.tally.failures[causes..] {
            must_report |= reported.add_failure(failure.clone());
        }
        if must_report || subject.is_spent() || began.elapsed() >= BATCH_TIME {
            break;
        }
    }
    batch
}

fn run_seed<S: Subject>(
    subject: &mut S,
    series: Series,
    position: u64,
    deadline: Option<Instant>,
    tally: &mut Tally,
) {
    Status::own().set_run(RunKey { position, variant: 0 });
    let seed = series.seed_at(position);
    let workload = subject.generate(seed);
    let attempt = |subject: &mut S, variant: u64, plan: &Plan, tally: &mut Tally| {
        let key = RunKey { position, variant };
        Status::own().set_run(key);
        let run = subject.run_watched(&workload, plan, Detail::Verdict);
        let has_faults_to_sweep =
            series.mode == Mode::Sweep && run.coverage.hits.iter().any(|&hits| hits > 0);
        let is_judged = run.verdict.why_unjudged().is_none();
        tally.exhausted =
            is_judged && variant == 0 && !has_faults_to_sweep && subject.is_exhausted();
        if is_judged && !tally.exhausted && subject.is_repeatable() && is_repeated(seed, variant) {
            compare(&run, &subject.run_watched(&workload, plan, Detail::Verdict), seed, tally);
        }
        count(subject, &run, key, seed, tally);
        run
    };
    match series.mode {
        Mode::Stress => drop(attempt(subject, 0, &Plan::seeded(seed), tally)),
        Mode::Sweep => {
            let mut clean = attempt(subject, 0, &sweep::clean(seed), tally);
            // A failure names its plan by number, so the list of plans must come from a repeatable run.
            if clean.verdict == Verdict::Passed && !subject.is_repeatable() {
                clean = subject.simulate_watched(&workload, &sweep::clean(seed), Detail::Verdict);
                if clean.verdict != Verdict::Passed {
                    count(subject, &clean, RunKey { position, variant: 0 }, seed, tally);
                }
            }
            let catalogue = subject.catalogue().clone();
            let mut passed = clean.verdict == Verdict::Passed;
            for (plan, variant) in sweep::plans(seed, &catalogue, &clean.coverage).zip(1..) {
                // A failure is reported at once, so that no later crash or interrupt can lose it.
                if !passed || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                    break;
                }
                passed = attempt(subject, variant, &plan, tally).verdict == Verdict::Passed;
            }
        }
    }
}

fn compare(first: &Run, second: &Run, seed: Seed, tally: &mut Tally) {
    if second.verdict == Verdict::OutOfTime {
        return;
    }
    tally.repeated += 1;
    if first.digest != second.digest
        || discriminant(&first.verdict) != discriminant(&second.verdict)
    {
        tally
            .lab_failures
            .push(format!("the run with seed {seed} went differently when it was repeated"));
    }
}

fn count(subject: &impl Subject, run: &Run, key: RunKey, seed: Seed, tally: &mut Tally) {
    match &run.verdict {
        Verdict::Passed => {}
        Verdict::LabFailed(why) => {
            tally.lab_failures.push(format!("the run with seed {seed}: {why}"))
        }
        Verdict::Broke(violation) => {
            let (violation, trace) = (violation.clone(), run.trace.clone());
            tally.add_failure(Failure { key, violation, count: 1, fatal: false, trace });
        }
        Verdict::Unsupported { .. } | Verdict::TooLong(_) => {
            tally.unjudged =
                Some((key, TestResult::unjudged(subject.scenario(seed), &run.verdict)));
            return;
        }
        Verdict::OutOfTime => {
            tally.out_of_time = true;
            return;
        }
    }
    tally.runs += 1;
    tally.steps += run.steps;
    tally.digest.absorb(run.digest);
    tally.coverage.add(&run.coverage);
}
