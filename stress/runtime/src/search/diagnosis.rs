//! Makes the reruns with which the engine finds out what decides a failure.

use super::mix::with_strategy;
use super::verdict::Outcome;
use crate::run::{Brief, Inspection, limits};
use joggle_engine::diagnosis::{self, Diagnosis, Failure, Hold, Rerun};
use joggle_engine::{Detail, Fault, Faults, Plan, Seed, Verdict};
use std::time::Duration;

/// For all the reruns of one finding.
const BUDGET: Duration = Duration::from_secs(2);

type Execute<'a> = &'a dyn Fn(&Brief) -> Outcome;

/// Of the failure that `brief` leads to.
pub(super) fn diagnose(brief: &Brief, plain: &Outcome, execute: Execute<'_>) -> Diagnosis {
    if !plain.had_choice {
        return Diagnosis::only("The test has only one schedule, so this is no race.");
    }
    let began = limits::real_time();
    let brief = &Brief { deadline: Some(began + BUDGET), ..brief.clone() };
    let inspection = Inspection { keeps_log: true, ..Inspection::default() };
    let logged = execute(&Brief { inspection, ..brief.clone() });
    // A race's own report has both of its sides.
    let Some(violation) = logged.run.violation().filter(|_| logged.watch.is_none()) else {
        return Diagnosis::default();
    };
    let failure = Failure {
        violation,
        faults: &brief.plan.faults,
        fault_steps: &logged.fault_steps,
        operations: &logged.log,
        last_step: logged.panic_step.unwrap_or(u64::MAX),
        may_be_no_race: plain.run.violation().is_some(),
    };
    diagnosis::diagnose(failure, &mut Reruns { brief, execute, began })
}

struct Reruns<'a> {
    brief: &'a Brief,
    execute: Execute<'a>,
    began: Duration,
}

impl Rerun for Reruns<'_> {
    const INCIDENTAL_FAULTS: &'static [&'static str] = &["spurious", "weak_failure"];

    fn with_schedule(&mut self, seed: Seed) -> Verdict {
        let plan =
            Plan { faults: Faults::Scripted(Vec::new()), ..with_strategy(&Plan::seeded(seed)) };
        (self.execute)(&Brief { entropy: seed, plan, ..self.brief.clone() }).run.verdict
    }

    fn with_faults(&mut self, faults: Vec<Fault>) -> Verdict {
        let plan = Plan { faults: Faults::Scripted(faults), ..self.brief.plan.clone() };
        (self.execute)(&Brief { plan, ..self.brief.clone() }).run.verdict
    }

    fn with_swap(&mut self, hold: Hold) -> Option<Verdict> {
        let outcome = (self.execute)(&Brief { hold: Some(hold), ..self.brief.clone() });
        outcome.has_swapped.then_some(outcome.run.verdict)
    }

    fn spent(&self) -> f64 {
        limits::real_time().saturating_sub(self.began).div_duration_f64(BUDGET)
    }

    fn describe(&mut self, steps: &[u64]) -> Vec<String> {
        let inspection = Inspection { steps: steps.to_vec(), ..Inspection::default() };
        let brief =
            Brief { detail: Detail::Trace, inspection, deadline: None, ..self.brief.clone() };
        (self.execute)(&brief).described
    }
}
