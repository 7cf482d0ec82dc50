//! A test as the engine sees it.
//!
//! Each worker begins with the test's *plain run*, which has a fair schedule and no faults. That
//! shows how long the test is, where it means to panic, and whether there is anything to search.

use super::diagnosis;
use super::executor::Executor;
use super::mix::with_strategy;
use super::startup::{Program, Setup, Started};
use super::verdict::Outcome;
use crate::explain::WINDOW;
use crate::run::{self, Baseline, Brief, Inspection, PLAIN_ENTROPY, limits};
use joggle_engine::diagnosis::Diagnosis;
use joggle_engine::{Catalogue, Detail, Effort, Plan, Run, Seed, Subject, Verdict};
use joggle_promises::Script;
use serde::{Deserialize, Serialize};
use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// How many of a livelock's last steps its trace is made from.
const LOOP_WINDOW: u64 = 200;
/// How long shrinking may take, or a replay's search for other schedules.
const SHRINK_TIME: Duration = Duration::from_secs(2);

/// All that a run depends on apart from its plan.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Workload {
    origin: Rc<serde_json::Value>,
    pub(super) entropy: Seed,
    /// For the command, which gives them to a replay. Older records have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    settings: Option<Rc<str>>,
    /// What a test of `joggle::pool` does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    script: Option<Rc<Script>>,
}

impl Workload {
    /// The script, unless it is past the limits.
    pub(super) fn script(&self) -> Result<Option<Rc<Script>>, String> {
        self.script.iter().try_for_each(|script| script.validate())?;
        Ok(self.script.clone())
    }
}

struct Plain {
    outcome: Outcome,
    baseline: Rc<Baseline>,
}

pub(super) struct Searched {
    name: String,
    origin: Rc<serde_json::Value>,
    settings: Rc<str>,
    finishes_first_run: bool,
    catalogue: Catalogue,
    /// An error is the verdict of every run.
    executor: Result<RefCell<Executor>, Verdict>,
    /// On the real monotonic clock.
    deadline: Option<Duration>,
    plain: OnceCell<Plain>,
    /// The plan of the run in whose place the plain run has been reported.
    stand_in: Option<Plan>,
    has_judged_a_run: bool,
}

impl Searched {
    pub(super) fn new(setup: &Setup, program: Program) -> Self {
        let executor = Started::new(setup, program)
            .and_then(|started| Executor::new(started).map_err(Verdict::LabFailed));
        Self {
            name: setup.test.clone(),
            origin: Rc::new(setup.origin.clone()),
            settings: setup.settings.as_str().into(),
            finishes_first_run: setup.finish_first_run,
            catalogue: run::faults::catalogue(),
            executor: executor.map(RefCell::new),
            deadline: None,
            plain: OnceCell::new(),
            stand_in: None,
            has_judged_a_run: false,
        }
    }

    fn execute(&self, brief: &Brief) -> Outcome {
        match &self.executor {
            Ok(executor) => executor.borrow_mut().run(brief),
            Err(verdict) => Outcome::bare(verdict.clone(), &self.catalogue),
        }
    }

    fn plain(&self) -> &Plain {
        self.plain.get_or_init(|| {
            let deadline = self.deadline.filter(|_| !self.finishes_first_run);
            let outcome = self.execute(&Brief { deadline, ..Brief::plain() });
            Plain { baseline: Rc::new(outcome.baseline.clone()), outcome }
        })
    }

    fn brief(&self, workload: &Workload, plan: &Plan, detail: Detail) -> Brief {
        Brief {
            entropy: workload.entropy,
            script: workload.script.clone(),
            plan: with_strategy(plan),
            detail,
            baseline: Some(Rc::clone(&self.plain().baseline)),
            deadline: self.deadline,
            ..Brief::plain()
        }
    }

    /// A pool's workload, as lines that read like a test.
    fn notes_on_script(&self, brief: &Brief) -> Vec<String> {
        let (Some(script), Some(profile)) = (&brief.script, self.plain().baseline.pool) else {
            return Vec::new();
        };
        let lines = script.lines(&profile).into_iter().map(|line| format!("    {line}"));
        ["The workload:".to_owned()].into_iter().chain(lines).collect()
    }

    /// A backtrace for each step is dear, so `outcome`, of a first run, says where to look.
    fn trace(&self, brief: Brief, mut outcome: Outcome) -> Run {
        let is_loop = outcome.run.violation().is_some_and(|it| it.clause == "livelock");
        let end = outcome.panic_step.unwrap_or(outcome.run.steps) + 1;
        let execute = |brief: &Brief| self.execute(brief);
        let diagnosis = match outcome.run.violation() {
            Some(_) => diagnosis::diagnose(&brief, &self.plain().outcome, &execute),
            None => Diagnosis::default(),
        };
        let inspection = Inspection {
            steps: diagnosis.steps,
            window: end.saturating_sub(if is_loop { LOOP_WINDOW } else { WINDOW })..end,
            stops_at_panic: outcome.panic_step.is_some(),
            watch: outcome.watch,
            ..Inspection::default()
        };
        let notes = [self.notes_on_script(&brief), diagnosis.notes].concat();
        let mut traced = self.execute(&Brief { detail: Detail::Trace, inspection, ..brief }).run;
        traced.trace.iter_mut().for_each(|trace| trace.notes.extend(notes.clone()));
        if outcome.panic_step.is_none() {
            return traced;
        }
        outcome.run.trace = traced.trace;
        outcome.run
    }
}

impl Subject for Searched {
    type Workload = Workload;

    fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    fn generate(&self, seed: Seed) -> Workload {
        // If the plain run may be reported in this one's place, the record must repeat it.
        let Outcome { run, had_choice, baseline, .. } = &self.plain().outcome;
        let entropy =
            if run.verdict == Verdict::Passed && *had_choice { seed } else { PLAIN_ENTROPY };
        let (origin, settings) = (Rc::clone(&self.origin), Some(Rc::clone(&self.settings)));
        let script = baseline.pool.map(|profile| match run.verdict {
            Verdict::Passed => Script::generate(&profile, seed),
            _ => Script::tour(),
        });
        Workload { origin, entropy, settings, script: script.map(Rc::new) }
    }

    fn validate(&self, workload: &Workload) -> Result<(), String> {
        workload.script().map(drop)
    }

    fn simpler(&self, workload: &Workload, nth: usize) -> Option<Workload> {
        let script = workload.script.as_ref()?.simpler(nth)?;
        Some(Workload { script: Some(Rc::new(script)), ..workload.clone() })
    }

    fn scenario(&self, _: Seed) -> String {
        self.name.clone()
    }

    fn run(&mut self, workload: &Workload, plan: &Plan, detail: Detail) -> Run {
        let plain = &self.plain().outcome;
        if plain.run.verdict.why_unjudged().is_some()
            || (detail < Detail::Trace && !plain.had_choice)
        {
            return plain.run.clone();
        }
        let brief = self.brief(workload, plan, detail.min(Detail::Plan));
        let outcome = self.execute(&brief);
        if detail == Detail::Trace {
            return self.trace(brief, outcome);
        }
        // The plain run is reported in place of the first that passes if it failed, so that its
        // failure is not lost, and in place of a first run for which there was no time.
        let has_failed = plain.run.violation().is_some()
            && workload.entropy == PLAIN_ENTROPY
            && workload.script.as_ref().is_none_or(|script| **script == Script::tour());
        let gives_way = match outcome.run.verdict {
            Verdict::Passed => has_failed && self.stand_in.as_ref().is_none_or(|it| it == plan),
            Verdict::OutOfTime => !self.has_judged_a_run,
            _ => false,
        };
        let run = if gives_way { plain.run.clone() } else { outcome.run };
        if gives_way {
            self.stand_in = Some(plan.clone());
        }
        self.has_judged_a_run = true;
        run
    }

    /// Without instrumentation, ticks break up spin loops at moments of their own.
    fn is_repeatable(&self) -> bool {
        self.executor.as_ref().map_or(true, |executor| executor.borrow().test().is_instrumented)
    }

    fn source_folders(&self) -> Vec<std::path::PathBuf> {
        self.executor.as_ref().map(|_| crate::stack::source_folders()).unwrap_or_default()
    }

    fn is_exhausted(&self) -> bool {
        !self.plain().outcome.had_choice
    }

    fn set_deadline(&mut self, deadline: Option<Instant>) {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        self.deadline = left.map(|left| limits::real_time().saturating_add(left));
    }

    fn effort(&self) -> Effort {
        let time = Some(SHRINK_TIME);
        let runs = if self.plain().baseline.pool.is_some() { 20_000 } else { 2_000 };
        Effort { tries: 300, runs, steps: u64::MAX, steps_per_choice: 50, time }
    }
}
