//! Finds out what decides a failure, by running it again with one thing changed.
//!
//! The answer is the first of these that a rerun proves: that the schedule does not matter, that
//! the run passes without a fault, or that it passes with two operations swapped.

mod conflicts;
mod swap;

pub use conflicts::Operation;
pub use swap::{Hold, HoldAction, Swap};

use crate::plan::{Fault, Faults};
use crate::seed::Seed;
use crate::subject::{Verdict, Violation};

/// How many schedules must all fail before a failure is said to be no race.
const SCHEDULES: u64 = 50;
/// How many schedules are tried for one that fails with no fault.
const FAULTLESS_SCHEDULES: u64 = 5_000;
/// How many faults are tried one by one.
const FAULTS: usize = 4;

/// A failing run, as its subject has logged it. The subject numbers the steps as it likes.
#[derive(Debug, Clone, Copy)]
pub struct Failure<'a> {
    /// What broke.
    pub violation: &'a Violation,
    /// The faults of its plan.
    pub faults: &'a Faults,
    /// The step at which each of those was injected.
    pub fault_steps: &'a [u64],
    /// Its operations, in order.
    pub operations: &'a [Operation],
    /// The last step that can have caused it.
    pub last_step: u64,
    /// Whether other schedules are worth trying, to show that all of them fail.
    pub may_be_no_race: bool,
}

/// Runs the workload of a failure again.
pub trait Rerun {
    /// The kinds of fault that mostly just shift the schedule. One of these is not blamed if some
    /// schedule fails alike without it.
    const INCIDENTAL_FAULTS: &[&str];

    /// Under the schedule of `seed`, with no faults.
    fn with_schedule(&mut self, seed: Seed) -> Verdict;

    /// Under the failure's schedule, with these faults in place of its own.
    fn with_faults(&mut self, faults: Vec<Fault>) -> Verdict;

    /// Under the failure's plan, with two operations swapped. `None` if they could not be.
    fn with_swap(&mut self, hold: Hold) -> Option<Verdict>;

    /// The share of the budget that the reruns have used, where 1 is all of it.
    fn spent(&self) -> f64;

    /// Each of these steps of the failure in words, with its thread and place.
    fn describe(&mut self, steps: &[u64]) -> Vec<String>;
}

/// What decides a failure. It is empty if the reruns proved nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Diagnosis {
    /// Sentences for [`Trace::notes`](crate::Trace::notes).
    pub notes: Vec<String>,
    /// The steps that the notes speak of.
    pub steps: Vec<u64>,
}

impl Diagnosis {
    /// One that speaks of no step.
    pub fn only(note: impl Into<String>) -> Self {
        Self { notes: vec![note.into()], steps: Vec::new() }
    }
}

/// What decides `failure`.
pub fn diagnose(failure: Failure<'_>, rerun: &mut impl Rerun) -> Diagnosis {
    if failure.may_be_no_race
        && let Some(tried) = count_if_all_schedules_fail(rerun)
    {
        return Diagnosis::only(format!(
            "It fails under every schedule that was tried ({tried}), so it is likely no race."
        ));
    }
    let steps = needed_faults(failure, rerun);
    if !steps.is_empty() {
        let blame = |fault| format!("It passes without this fault. {fault}.");
        return Diagnosis { notes: rerun.describe(&steps).iter().map(blame).collect(), steps };
    }
    let Some(pair) = deciding_pair(failure, rerun) else { return Diagnosis::default() };
    let [first, second] = &rerun.describe(&pair)[..] else { return Diagnosis::default() };
    let notes = vec![
        "The order of two operations decides it. It passes when they are swapped.".to_owned(),
        format!("First {first}."),
        format!("Then {second}."),
    ];
    Diagnosis { notes, steps: pair.into() }
}

fn count_if_all_schedules_fail(rerun: &mut impl Rerun) -> Option<u64> {
    let mut failed = 1;
    for seed in (1..SCHEDULES).map(Seed) {
        if rerun.spent() >= 1.0 {
            break;
        }
        match rerun.with_schedule(seed) {
            Verdict::Passed => return None,
            Verdict::Broke(_) => failed += 1,
            _ => {}
        }
    }
    (failed > 1).then_some(failed)
}

/// The steps of the faults without which the run passes.
fn needed_faults<R: Rerun>(failure: Failure<'_>, rerun: &mut R) -> Vec<u64> {
    let Faults::Scripted(script) = failure.faults else { return Vec::new() };
    let is_needed = |&index: &usize| {
        let mut fewer = script.clone();
        fewer.remove(index);
        rerun.with_faults(fewer) == Verdict::Passed
    };
    let needed: Vec<_> =
        (script.len().saturating_sub(FAULTS)..script.len()).filter(is_needed).collect();
    let is_incidental = |&index: &usize| R::INCIDENTAL_FAULTS.contains(&&*script[index].kind);
    if needed.is_empty()
        || (needed.iter().all(is_incidental) && fails_without_faults(failure.violation, rerun))
    {
        return Vec::new();
    }
    needed.into_iter().filter_map(|index| failure.fault_steps.get(index).copied()).collect()
}

/// It leaves half of the budget for the search for a pair.
fn fails_without_faults(violation: &Violation, rerun: &mut impl Rerun) -> bool {
    for seed in (0..FAULTLESS_SCHEDULES).map(Seed) {
        if rerun.spent() >= 0.5 {
            break;
        }
        if matches!(rerun.with_schedule(seed), Verdict::Broke(it) if it.same_cause(violation)) {
            return true;
        }
    }
    false
}

/// The steps of the last two operations whose order decides it: with them swapped, the run passes.
fn deciding_pair(failure: Failure<'_>, rerun: &mut impl Rerun) -> Option<[u64; 2]> {
    let pairs = conflicts::last_first(failure.operations);
    for (first, second) in pairs.filter(|(first, _)| first.number <= failure.last_step) {
        if rerun.spent() >= 1.0 {
            break;
        }
        let hold = Hold { step: first.number, other: second.thread };
        if rerun.with_swap(hold) == Some(Verdict::Passed) {
            return Some([first.number, second.number]);
        }
    }
    None
}
