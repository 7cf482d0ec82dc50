//! A marked test as the engine sees it.

use super::fork::{Forker, Silence};
use crate::hooks::{self, atomics::INSTRUMENTED};
use crate::marked::Test;
use crate::run::{self, Audience, Brief, Outcome};
use joggle_engine::{
    Catalogue, Coverage, Detail, Effort, Faults, Plan, Purpose, Record, Run, Schedule, Seed,
    StrategyKind, Stream, Subject, Verdict, Violation,
};
use serde::{Deserialize, Serialize};

/// How many of a run's last steps its trace is made from.
const TRACED_STEPS: u64 = 1_500;
/// The same for a livelock, whose steps repeat.
const TRACED_LOOP: u64 = 60;
/// The runs that measure the test's length, and the most steps that each may take.
const SAMPLE_RUNS: u64 = 8;
const SAMPLE_STEPS: u64 = 100_000;
/// What each stage of shrinking may spend, in steps, and what a process costs in the same coin.
const SHRINK_STEPS: u64 = 3_000_000;
const PROCESS_STEPS: u64 = 4_000;

/// The engine's own mix is tuned on one pool. This one is for code that nobody has seen.
const MIX: [(StrategyKind, u32); 4] = [
    (StrategyKind::Random, 2),
    (StrategyKind::Pct, 3),
    (StrategyKind::Pos, 3),
    (StrategyKind::Drift, 2),
];

fn with_strategy(plan: &Plan) -> Plan {
    let Schedule::Seeded(seed) = plan.schedule else { return plan.clone() };
    // Not the stream that the strategy will draw from.
    let mut stream = Stream::new(Seed(!seed.0), Purpose::Schedule);
    let (kind, _) = MIX[stream.weighted(MIX.iter().map(|entry| entry.1)).unwrap_or_default()];
    Plan { schedule: Schedule::Strategy(kind, seed), faults: plan.faults.clone() }
}

/// All that a run depends on apart from its plan.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Workload {
    /// How `joggle test` built the test, so that `joggle replay` can do the same. Null otherwise.
    origin: serde_json::Value,
    entropy: Seed,
}

pub(super) struct Marked {
    test: &'static Test,
    origin: serde_json::Value,
    catalogue: &'static Catalogue,
    /// An error spoils every run.
    forker: Result<Forker, String>,
    /// The decisions in a typical run, once measured.
    expected: Option<u64>,
    /// What the latest failing run cost, in steps.
    failure_cost: u64,
}

impl Marked {
    pub(super) fn new(test: &'static Test, origin: serde_json::Value) -> Self {
        let forker = hooks::install(test)
            .and_then(|()| run::prepare(test))
            .and_then(|ready| Forker::new(ready).map_err(|it| it.to_string()));
        let catalogue = Box::leak(Box::new(run::catalogue()));
        Self { test, origin, catalogue, forker, expected: None, failure_cost: 0 }
    }

    fn brief<'a>(&self, entropy: Seed, plan: &'a Plan, detail: Detail) -> Brief<'a> {
        Brief {
            test: self.test,
            catalogue: self.catalogue,
            entropy,
            plan,
            detail,
            window: 0..TRACED_STEPS,
            expected: self.expected.unwrap_or(100),
            max_steps: self.test.options.max_steps,
        }
    }

    /// Runs a record in this very process, which then ends. Returns only if it cannot.
    pub(super) fn perform_here(self, record: &Record, audience: Audience) -> String {
        match (&self.forker, record.workload.read::<Workload>("workload")) {
            (Err(why), _) => why.clone(),
            (_, Err(error)) => format!("the record's {error}"),
            (Ok(forker), Ok(workload)) => run::perform(
                forker.ready,
                &self.brief(workload.entropy, &record.plan, Detail::Trace),
                audience,
            ),
        }
    }

    fn fork(&mut self, brief: &Brief<'_>) -> Outcome {
        let forker = self.forker.as_mut().map_err(|why| Silence::Lab(why.clone()));
        forker.and_then(|forker| forker.run(brief)).unwrap_or_else(|silence| {
            let verdict = match silence {
                Silence::Lab(why) => Verdict::LabFailed(why),
                Silence::Died(status) => {
                    let message = format!("The test's process ended with {status}.");
                    Verdict::Broke(Violation::new("crash", "process", message))
                }
            };
            let (coverage, plan) = (Coverage::new(self.catalogue), Some(brief.plan.clone()));
            let run =
                Run { verdict, digest: Default::default(), steps: 0, coverage, plan, trace: None };
            Outcome { run, decisions: 0, spent: 0 }
        })
    }

    /// Strategies place their changes by the length of a run. The seeds here are fixed, so every
    /// worker gets the same answer and a run still follows from its own seed.
    fn measure(&mut self) -> u64 {
        let mut longest = 10;
        for seed in (0..SAMPLE_RUNS).map(Seed) {
            let plan =
                Plan { faults: Faults::Scripted(Vec::new()), ..with_strategy(&Plan::seeded(seed)) };
            let brief =
                Brief { max_steps: SAMPLE_STEPS, ..self.brief(seed, &plan, Detail::Verdict) };
            let outcome = self.fork(&brief);
            longest = outcome.decisions.max(longest);
            if outcome.run.verdict != Verdict::Passed {
                break;
            }
        }
        longest
    }
}

impl Subject for Marked {
    type Workload = Workload;

    fn catalogue(&self) -> &Catalogue {
        self.catalogue
    }

    fn generate(&self, seed: Seed) -> Workload {
        Workload { origin: self.origin.clone(), entropy: seed }
    }

    fn scenario(&self, _: Seed) -> String {
        self.test.name().to_owned()
    }

    fn run(&mut self, workload: &Workload, plan: &Plan, detail: Detail) -> Run {
        if self.expected.is_none() && !matches!(plan.schedule, Schedule::Scripted(_)) {
            self.expected = Some(self.measure());
        }
        let plan = &with_strategy(plan);
        let mut brief = self.brief(workload.entropy, plan, detail.min(Detail::Plan));
        let mut outcome = self.fork(&brief);
        let cause = outcome.run.violation().map(|it| (it.clause.as_str(), it.cause.as_str()));
        if let Some(cause) = cause {
            let endless = cause == ("livelock", "computation");
            self.failure_cost = if endless { u64::MAX } else { outcome.spent + PROCESS_STEPS };
        }
        if detail == Detail::Trace {
            // A backtrace for each step is dear, so the first run only finds out where the end is.
            let looping = cause.is_some_and(|(clause, _)| clause == "livelock");
            let shown = if looping { TRACED_LOOP } else { TRACED_STEPS };
            let end = outcome.run.steps + 1;
            (brief.detail, brief.window) = (detail, end.saturating_sub(shown)..end);
            outcome = self.fork(&brief);
        }
        outcome.run
    }

    /// Without instrumentation the watchdog breaks up spin loops, at moments of its own.
    fn is_repeatable(&self) -> bool {
        INSTRUMENTED
    }

    fn effort(&self) -> Effort {
        let usual =
            Effort { tries: 150, runs: 0, steps: SHRINK_STEPS, steps_per_choice: 50, time: None };
        match self.failure_cost {
            // Nothing has failed yet, so this is a replay's search for other schedules.
            0 => Effort { runs: 2_000, steps: 10 * SHRINK_STEPS, ..usual },
            u64::MAX => usual,
            cost => Effort { runs: (SHRINK_STEPS / cost).max(1), ..usual },
        }
    }
}
