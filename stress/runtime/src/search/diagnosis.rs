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
/// How many faults are tried one by one.
const FAULTS: usize = 4;
/// How many later operations on its object an operation is swapped with, each of another thread.
const PARTNERS: usize = 3;

type Execute<'a> = &'a dyn Fn(&Brief) -> Outcome;

/// Sentences on the failure that `brief` leads to.
pub(super) fn diagnose(brief: &Brief, plain: &Outcome, execute: Execute<'_>) -> Vec<String> {
    if !plain.had_choice {
        return vec!["The test has only one schedule, so this is no race.".to_owned()];
    }
    let brief = &Brief { deadline: Some(limits::real_time() + BUDGET), ..brief.clone() };
    let inspection = Inspection { keeps_log: true, ..Inspection::default() };
    let failure = execute(&Brief { inspection, ..brief.clone() });
    // A race's own report has both of its sides.
    if failure.watch.is_some() || failure.run.violation().is_none() {
        return Vec::new();
    }
    let always = plain.run.violation().and_then(|_| every_schedule(brief, execute));
    let notes = always.map_or_else(|| faults(brief, &failure, execute), |note| vec![note]);
    if notes.is_empty() { order(brief, &failure, execute) } else { notes }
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

/// Describes some steps of the failure.
fn describe(brief: &Brief, steps: Vec<u64>, execute: Execute<'_>) -> Vec<String> {
    let inspection = Inspection { steps, ..Inspection::default() };
    execute(&Brief { detail: Detail::Trace, inspection, deadline: None, ..brief.clone() }).described
}

/// The faults without which the run passes.
fn faults(brief: &Brief, failure: &Outcome, execute: Execute<'_>) -> Vec<String> {
    let Faults::Scripted(script) = &brief.plan.faults else { return Vec::new() };
    let is_needed = |&index: &usize| {
        let mut fewer = script.clone();
        fewer.remove(index);
        let plan = Plan { faults: Faults::Scripted(fewer), ..brief.plan.clone() };
        execute(&Brief { plan, ..brief.clone() }).run.verdict == Verdict::Passed
    };
    let needed = (script.len().saturating_sub(FAULTS)..script.len()).filter(is_needed);
    let steps: Vec<_> =
        needed.filter_map(|index| failure.fault_steps.get(index).copied()).collect();
    let told = if steps.is_empty() { Vec::new() } else { describe(brief, steps, execute) };
    told.into_iter().map(|step| format!("It passes without this fault. {step}.")).collect()
}

/// The last two operations whose order decides it: with them swapped, the run passes.
fn order(brief: &Brief, failure: &Outcome, execute: Execute<'_>) -> Vec<String> {
    let last_step = failure.panic_step.unwrap_or(u64::MAX);
    let decides = |(first, second): &(Entry, Entry)| {
        let hold = Some(Hold { step: first.number, other: second.thread });
        let outcome = execute(&Brief { hold, ..brief.clone() });
        outcome.has_swapped && outcome.run.verdict == Verdict::Passed
    };
    let pairs = conflicts(&failure.log).filter(|(first, _)| first.number <= last_step);
    let Some((first, second)) = pairs.take_while(|_| !is_late(brief)).find(decides) else {
        return Vec::new();
    };
    match &describe(brief, vec![first.number, second.number], execute)[..] {
        [first, second] => vec![
            "The order of two operations decides it. It passes when they are swapped.".to_owned(),
            format!("First {first}."),
            format!("Then {second}."),
        ],
        _ => Vec::new(),
    }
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
