//! Finds out what decides a failure, by running it again with one thing changed.

use super::mix::with_strategy;
use super::verdict::Outcome;
use crate::run::hold::Hold;
use crate::run::journal::Entry;
use crate::run::{Brief, Inspection, limits};
use joggle_engine::{Detail, Faults, Plan, Seed, Verdict};
use rustc_hash::FxHashMap;
use std::time::Duration;

/// For all the reruns of one finding.
const BUDGET: Duration = Duration::from_secs(2);
/// How many schedules must all fail before a failure is said to be no race.
const SCHEDULES: u64 = 50;
/// How many schedules are tried for one that fails with no fault.
const FAULTLESS_SCHEDULES: u64 = 5_000;
/// How many faults are tried one by one.
const FAULTS: usize = 4;
/// How many later operations on its object an operation is swapped with, each of another thread.
const PARTNERS: usize = 3;

type Execute<'a> = &'a dyn Fn(&Brief) -> Outcome;

/// What decides a failure.
#[derive(Default)]
pub(super) struct Diagnosis {
    pub(super) notes: Vec<String>,
    /// The numbers of the steps that the notes speak of.
    pub(super) steps: Vec<u64>,
}

/// Of the failure that `brief` leads to.
pub(super) fn diagnose(brief: &Brief, plain: &Outcome, execute: Execute<'_>) -> Diagnosis {
    let only = |note: String| Diagnosis { notes: vec![note], steps: Vec::new() };
    if !plain.had_choice {
        return only("The test has only one schedule, so this is no race.".to_owned());
    }
    let brief = &Brief { deadline: Some(limits::real_time() + BUDGET), ..brief.clone() };
    let inspection = Inspection { keeps_log: true, ..Inspection::default() };
    let failure = execute(&Brief { inspection, ..brief.clone() });
    // A race's own report has both of its sides.
    if failure.watch.is_some() || failure.run.violation().is_none() {
        return Diagnosis::default();
    }
    if let Some(note) = plain.run.violation().and_then(|_| every_schedule(brief, execute)) {
        return only(note);
    }
    let faults = needed_faults(brief, &failure, execute);
    let pair = if faults.is_empty() { deciding_pair(brief, &failure, execute) } else { None };
    let steps: Vec<_> = faults.into_iter().chain(pair.into_iter().flatten()).collect();
    if steps.is_empty() {
        return Diagnosis::default();
    }
    let inspection = Inspection { steps: steps.clone(), ..Inspection::default() };
    let described =
        execute(&Brief { detail: Detail::Trace, inspection, deadline: None, ..brief.clone() })
            .described;
    let notes = match (pair, &described[..]) {
        (Some(_), [first, second]) => vec![
            "The order of two operations decides it. It passes when they are swapped.".to_owned(),
            format!("First {first}."),
            format!("Then {second}."),
        ],
        _ => {
            described.iter().map(|step| format!("It passes without this fault. {step}.")).collect()
        }
    };
    Diagnosis { notes, steps }
}

fn is_late(brief: &Brief) -> bool {
    brief.deadline.is_some_and(|deadline| deadline <= limits::real_time())
}

fn every_schedule(brief: &Brief, execute: Execute<'_>) -> Option<String> {
    let mut failed = 1;
    for seed in (1..SCHEDULES).map(Seed).take_while(|_| !is_late(brief)) {
        let plan =
            Plan { faults: Faults::Scripted(Vec::new()), ..with_strategy(&Plan::seeded(seed)) };
        match execute(&Brief { entropy: seed, plan, ..brief.clone() }).run.verdict {
            Verdict::Passed => return None,
            Verdict::Broke(_) => failed += 1,
            _ => {}
        }
    }
    let note = format!(
        "It fails under every schedule that was tried ({failed}), so it is likely no race."
    );
    (failed > 1).then_some(note)
}

/// The steps of the faults without which the run passes.
///
/// Any fault also shifts the schedule. So if it is one that every search injects, and other
/// schedules fail alike without any, it is not what decides the failure.
fn needed_faults(brief: &Brief, failure: &Outcome, execute: Execute<'_>) -> Vec<u64> {
    let Faults::Scripted(script) = &brief.plan.faults else { return Vec::new() };
    let run_with = |plan| execute(&Brief { plan, ..brief.clone() }).run;
    let fails_alike = |seed| {
        let plan = Plan {
            faults: Faults::Scripted(Vec::new()),
            ..with_strategy(&Plan::seeded(Seed(seed)))
        };
        run_with(plan)
            .violation()
            .zip(failure.run.violation())
            .is_some_and(|(a, b)| a.same_cause(b))
    };
    let is_needed = |&index: &usize| {
        let mut fewer = script.clone();
        fewer.remove(index);
        run_with(Plan { faults: Faults::Scripted(fewer), ..brief.plan.clone() }).verdict
            == Verdict::Passed
    };
    let needed: Vec<_> =
        (script.len().saturating_sub(FAULTS)..script.len()).filter(is_needed).collect();
    let is_unasked =
        |&index: &usize| ["spurious", "weak_failure"].contains(&script[index].kind.as_str());
    let halfway = limits::real_time() + BUDGET / 2;
    let mut seeds = (0..FAULTLESS_SCHEDULES).take_while(|_| limits::real_time() < halfway);
    if needed.is_empty() || (needed.iter().all(is_unasked) && seeds.any(fails_alike)) {
        return Vec::new();
    }
    needed.into_iter().filter_map(|index| failure.fault_steps.get(index).copied()).collect()
}

/// The steps of the last two operations whose order decides it: with them swapped, the run passes.
fn deciding_pair(brief: &Brief, failure: &Outcome, execute: Execute<'_>) -> Option<[u64; 2]> {
    let last_step = failure.panic_step.unwrap_or(u64::MAX);
    let decides = |(first, second): &(Entry, Entry)| {
        let hold = Some(Hold { step: first.number, other: second.thread });
        let outcome = execute(&Brief { hold, ..brief.clone() });
        outcome.has_swapped && outcome.run.verdict == Verdict::Passed
    };
    let pairs = conflicts(&failure.log).filter(|(first, _)| first.number <= last_step);
    let (first, second) = pairs.take_while(|_| !is_late(brief)).find(decides)?;
    Some([first.number, second.number])
}

/// Each operation, the last first, with the next ones that other threads make on its object.
fn conflicts(log: &[Entry]) -> impl Iterator<Item = (Entry, Entry)> {
    let mut next_on: FxHashMap<u64, Vec<Entry>> = FxHashMap::default();
    log.iter().rev().filter(|entry| entry.object != 0).flat_map(move |&first| {
        let later = next_on.entry(first.object).or_default();
        let conflicts = |it: &&Entry| it.thread != first.thread && (it.writes || first.writes);
        let pairs: Vec<_> = later.iter().filter(conflicts).map(|&second| (first, second)).collect();
        // A write that follows a read by the same thread still conflicts with earlier reads.
        let writes = first.writes || later.iter().any(|it| it.thread == first.thread && it.writes);
        later.retain(|it| it.thread != first.thread);
        later.insert(0, Entry { writes, ..first });
        later.truncate(PARTNERS + 1);
        pairs
    })
}
