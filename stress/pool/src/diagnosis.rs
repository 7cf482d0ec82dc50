//! The notes that open a finding: what decides it, and who holds the locks that threads wait for.

use crate::hosts::{Inspection, LockWait, inspect};
use joggle_engine::diagnosis::{self, Failure, Hold, Rerun};
use joggle_engine::{Detail, Fault, Faults, Plan, Run, Schedule, Seed, TaskId, Verdict};
use std::iter::successors;

/// The steps of all the reruns of one finding. It is a count, so that the notes are the same on any
/// machine.
const BUDGET: u64 = 500_000;
/// The least that a rerun counts for, since one that fails leaks its memory.
const LEAST_STEPS: u64 = 250;

/// The notes for the failure that `plan` leads to. `simulate` runs the failure's workload.
pub(crate) fn notes(plan: &Plan, mut simulate: impl FnMut(&Plan, Detail) -> Run) -> Vec<String> {
    let (run, inspection) = inspect(None, || simulate(plan, Detail::Plan));
    // The run's own plan lists exactly the faults that it had, which a record's need not.
    let (Some(violation), Some(plan)) = (run.violation(), &run.plan) else { return Vec::new() };
    let failure = Failure {
        violation,
        faults: &plan.faults,
        fault_steps: &inspection.faults,
        operations: &inspection.operations,
        last_step: u64::MAX,
        may_be_no_race: true,
    };
    let mut reruns = Reruns { simulate, plan, inspection: &inspection, steps: 0 };
    let mut notes = diagnosis::diagnose(failure, &mut reruns).notes;
    notes.extend(lock_notes(&inspection));
    notes
}

struct Reruns<'a, F> {
    simulate: F,
    plan: &'a Plan,
    inspection: &'a Inspection,
    steps: u64,
}

impl<F: FnMut(&Plan, Detail) -> Run> Reruns<'_, F> {
    fn run(&mut self, plan: &Plan) -> Verdict {
        let run = (self.simulate)(plan, Detail::Verdict);
        self.steps += run.steps.max(LEAST_STEPS);
        run.verdict
    }
}

impl<F: FnMut(&Plan, Detail) -> Run> Rerun for Reruns<'_, F> {
    const INCIDENTAL_FAULTS: &'static [&'static str] = &["spurious", "stall"];

    fn with_schedule(&mut self, seed: Seed) -> Verdict {
        self.run(&Plan { schedule: Schedule::Seeded(seed), faults: Faults::Scripted(Vec::new()) })
    }

    fn with_faults(&mut self, faults: Vec<Fault>) -> Verdict {
        self.run(&Plan { schedule: self.plan.schedule.clone(), faults: Faults::Scripted(faults) })
    }

    fn with_swap(&mut self, hold: Hold) -> Option<Verdict> {
        let (verdict, inspection) = inspect(Some(hold), || self.run(self.plan));
        inspection.swap.is_done().then_some(verdict)
    }

    fn spent(&self) -> f64 {
        self.steps as f64 / BUDGET as f64
    }

    fn describe(&mut self, steps: &[u64]) -> Vec<String> {
        steps.iter().map(|&step| self.inspection.describe(step)).collect()
    }
}

/// Who holds each lock that a thread waits for, and each cycle of such threads.
fn lock_notes(inspection: &Inspection) -> Vec<String> {
    let waits = &inspection.lock_waits;
    let who_holds = |LockWait { waiter, holder, taken_at }: &LockWait| {
        let holder = if holder == waiter { "that same thread" } else { inspection.name(*holder) };
        let waiter = inspection.name(*waiter);
        format!(
            "The lock that {waiter} waits for is held by {holder}, which took it at {taken_at}."
        )
    };
    let holder_for = |thread: &TaskId| Some(waits.iter().find(|it| it.waiter == *thread)?.holder);
    let cycle_from = |&LockWait { waiter, .. }: &LockWait| {
        let chain: Vec<_> = successors(Some(waiter), holder_for).take(waits.len() + 1).collect();
        let cycle = &chain[..=1 + chain[1..].iter().position(|&thread| thread == waiter)?];
        let names: Vec<_> = cycle.iter().map(|&thread| inspection.name(thread)).collect();
        // Only its first thread reports a cycle.
        (cycle.len() > 2 && cycle.iter().all(|thread| thread.0 >= waiter.0))
            .then(|| format!("They wait for each other in a cycle: {}.", names.join(" -> ")))
    };
    waits.iter().map(who_holds).chain(waits.iter().filter_map(cycle_from)).collect()
}
