//! Picks a drill, and passes each request to it.

use super::bare::{Bare, run_bare};
use super::budget::{self, Spending};
use super::fleet::{self, Fleet};
use super::footprint::{self, Node};
use super::line::{self, Move};
use super::plan::{self, Load};
use super::server::{Server, run_server};
use super::support::list;
use super::traffic::{self, Traffic};
use super::{fork, tour};
use crate::catalogue::Rates;
use crate::harness::{Resources, judge};
use crate::hosts::{Conditions, LabHost, PROCESS_ID, Sim};
use crate::script::{Nth, total, within};
use joggle_engine::{Plan, Run, Seed, Stream, Verdict};
use joggle_scenarios::DrillKind;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Drill {
    Traffic(Traffic),
    Bare(Bare),
    Line(Vec<Move>),
    Plan(Load),
    /// A value in prefix order. Missing parts are empty, and surplus parts are ignored.
    Footprint(Vec<Node>),
    Tour,
    Server(Server),
    Budget(Spending),
    Fleet(Fleet),
    Fork(Vec<u8>),
}

/// Runs a drill on the simulated host, without the faults that a record may ask for.
pub(crate) fn execute(conditions: Conditions<'_>, drill: Drill) -> Run {
    let plan = &Plan { schedule: conditions.plan.schedule.clone(), ..Plan::seeded(Seed(0)) };
    let calm = Conditions { plan, rates: Rates::default(), swallow_wake: false, ..conditions };
    let mut run = Sim::execute(calm, move || {
        let before = Resources::now::<Sim>();
        judge::<Sim, _>(match drill {
            Drill::Traffic(traffic) => traffic::run(traffic),
            Drill::Bare(bare) => run_bare(&bare),
            Drill::Line(moves) => line::run(&moves),
            Drill::Plan(load) => plan::run(load),
            Drill::Footprint(nodes) => footprint::run(&nodes),
            Drill::Tour => tour::run(),
            Drill::Server(server) => run_server(&server),
            Drill::Budget(spending) => budget::run(&spending),
            Drill::Fleet(fleet) => fleet::run(&fleet),
            Drill::Fork(order) => fork::run(&order),
        });
        judge::<Sim, _>(Resources::now::<Sim>().check_same_as(before, "A7", "after a drill"));
    });
    PROCESS_ID.set(0);
    if run.violation().is_some_and(|violation| violation.cause == fork::CHILD_EXITS) {
        run.verdict = Verdict::Passed;
    }
    run
}

impl Drill {
    /// The most threads, and the most jobs in a drill whose model takes quadratic time.
    const MAX_COUNT: usize = 1000;
    /// The most slots and steps in any other.
    const MAX_LENGTH: usize = 2_000_000;
    /// The most parts of a value, each of which may be a level of recursion.
    const MAX_NODES: usize = 64;

    /// Some weight must be above 0.
    pub(crate) fn generate(weights: &BTreeMap<DrillKind, u16>, stream: &mut Stream) -> Self {
        let position = stream.weighted(weights.values().map(|&weight| weight.into()));
        match weights.keys().nth(position.unwrap_or(0)) {
            Some(DrillKind::Traffic) => Self::Traffic(traffic::generate(stream)),
            Some(DrillKind::Bare) => Self::Bare(Bare::generate(stream)),
            Some(DrillKind::Line) => Self::Line(list(40, stream, line::generate)),
            Some(DrillKind::Plan) => Self::Plan(plan::generate(stream)),
            Some(DrillKind::Footprint) => Self::Footprint(list(12, stream, footprint::generate)),
            Some(DrillKind::Server) => Self::Server(Server::generate(stream)),
            Some(DrillKind::Budget) => Self::Budget(budget::generate(stream)),
            Some(DrillKind::Fleet) => Self::Fleet(fleet::generate(stream)),
            Some(DrillKind::Fork) => Self::Fork(list(40, stream, |it| it.below(fork::DEEDS) as u8)),
            Some(DrillKind::Tour) | None => Self::Tour,
        }
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let counts = match *self {
            Self::Traffic(Traffic { workers, trickle, jobs, .. }) => {
                [workers, trickle.max(1), jobs]
            }
            Self::Plan(Load { workers, max_jobs, callers, .. }) => [workers, max_jobs, callers],
            Self::Footprint(ref nodes) => {
                return within("a value's size", nodes.len().max(1), Self::MAX_NODES);
            }
            Self::Fleet(Fleet { pools, workers, .. }) => {
                [pools, workers, pools.saturating_mul(workers)]
            }
            Self::Server(Server { workers, max_jobs, .. }) => {
                within("max_jobs", max_jobs, Self::MAX_LENGTH)?;
                [workers; 3]
            }
            Self::Bare(Bare { max_jobs, payload_chain, .. }) => {
                within("max_jobs", max_jobs.max(1) as usize, Self::MAX_LENGTH)?;
                within("payload_chain", payload_chain.max(1).into(), 63)?;
                [1; 3]
            }
            _ => [self.length().max(1); 3],
        };
        within("a drill's length", self.length().max(1), Self::MAX_LENGTH)?;
        counts.into_iter().try_for_each(|count| within("a drill's size", count, Self::MAX_COUNT))
    }

    pub(crate) fn size(&self) -> u64 {
        20 + self.length() as u64
    }

    fn length(&self) -> usize {
        match self {
            Self::Traffic(it) => 100 + 2 * (it.workers + it.trickle + it.jobs),
            Self::Bare(bare) => bare.length(),
            Self::Server(it) => total(&it.actions, |_| 2).saturating_add(it.workers),
            Self::Budget(spending) => spending.steps.len(),
            Self::Fleet(it) => {
                it.events.len() + it.pools.saturating_mul(it.workers).saturating_mul(4)
            }
            Self::Fork(order) => order.len(),
            Self::Line(moves) => moves.len(),
            Self::Plan(load) => load.workers + 2 * load.callers,
            Self::Footprint(nodes) => nodes.len(),
            Self::Tour => 0,
        }
    }

    pub(crate) fn simplify(&mut self, nth: &mut Nth) -> bool {
        match self {
            Self::Traffic(it) => {
                nth.lower(&mut it.trickle, 0)
                    || nth.lower(&mut it.jobs, 1)
                    || nth.lower(&mut it.workers, 1)
                    || nth.set(&mut it.futures, false)
            }
            Self::Bare(bare) => bare.simplify(nth),
            Self::Server(server) => server.simplify(nth),
            Self::Budget(spending) => nth.shorten(&mut spending.steps),
            Self::Fleet(it) => {
                nth.shorten(&mut it.events)
                    || nth.lower(&mut it.pools, 1)
                    || nth.lower(&mut it.workers, 1)
            }
            Self::Fork(order) => nth.shorten(order),
            Self::Line(moves) => nth.shorten(moves),
            Self::Plan(it) => {
                let counts = [&mut it.callers, &mut it.max_jobs, &mut it.workers];
                let budgets = [&mut it.input, &mut it.scratch, &mut it.output];
                counts.into_iter().any(|count| nth.lower(count, 1))
                    || budgets.into_iter().any(|bytes| nth.set(bytes, 0))
            }
            Self::Footprint(nodes) => nth.shorten(nodes),
            Self::Tour => false,
        }
    }
}
