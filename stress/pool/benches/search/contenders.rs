//! Runs the same workloads and oracle on the simulated host and on shuttle.

use crate::shuttle_host::{LEFT_OUT, SchedulerBySize, Shuttle};
use joggle_engine::{Detail, Plan, Run, Schedule, Seed, StrategyKind, Subject};
use joggle_pool_lab::hosts::Sim;
use joggle_pool_lab::{HostKind, Lab};
use std::cell::RefCell;
use std::rc::Rc;

/// A host and a way to schedule on it.
pub enum Contender {
    /// The simulated host with one strategy, or else with a campaign's mix.
    Joggle(Option<StrategyKind>),
    Shuttle(Rc<RefCell<SchedulerBySize>>),
}

/// A lab with the default scenarios, less what shuttle cannot run.
pub fn shared_lab() -> Lab {
    let mut scenarios = joggle_scenarios::defaults();
    // An actor's panic unwinds through scheduling points, and drills need the simulated host.
    scenarios.retain(|scenario| scenario.stage.is_none() && scenario.drills.is_none());
    for scenario in &mut scenarios {
        scenario.faults.retain(|kind, _| !LEFT_OUT.contains(kind));
    }
    Lab::new(HostKind::Sim, scenarios)
}

impl Contender {
    /// Shuttle's PCT at this depth, or else its random walk.
    pub fn shuttle(depth: Option<usize>, seed: Seed) -> Self {
        Self::Shuttle(Rc::new(RefCell::new(SchedulerBySize::new(depth, seed.0))))
    }

    /// Draws the workload and the faults of `seed`, and runs them.
    pub fn run(&self, lab: &mut Lab, seed: Seed) -> Run {
        let (workload, mut plan) = (lab.generate(seed), Plan::seeded(seed));
        match self {
            Self::Joggle(strategy) => {
                plan.schedule = strategy.map_or(plan.schedule, |it| Schedule::Strategy(it, seed));
                lab.run_on::<Sim>(&workload, &plan, Detail::Verdict)
            }
            Self::Shuttle(scheduler) => {
                Shuttle::use_next(scheduler);
                lab.run_on::<Shuttle>(&workload, &plan, Detail::Verdict)
            }
        }
    }
}
