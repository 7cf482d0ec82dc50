//! Lets the search benchmark run the same workloads on the simulated host and on shuttle.

use crate::hosts::shuttle::{LEFT_OUT, Shuttle, Steering};
use crate::hosts::{LabHost, Sim};
use crate::subject::Lab;
use crate::workload::{Script, Workload};
use crate::{HostKind, services};
use joggle_engine::{Detail, Plan, Run, Schedule, Seed, StrategyKind, Subject};
use joggle_scenarios::Scenario;
use std::cell::RefCell;
use std::rc::Rc;

enum Way {
    Sim(Option<StrategyKind>),
    Shuttle(Rc<RefCell<Steering>>),
}

/// A host and a way to schedule on it.
pub struct Contender(Way);

impl Contender {
    /// The simulated host with one strategy, or else with a campaign's mix.
    pub fn joggle(strategy: Option<StrategyKind>) -> Self {
        Self(Way::Sim(strategy))
    }

    /// Shuttle's PCT at this depth, or else its random walk.
    pub fn shuttle(depth: Option<usize>, seed: Seed) -> Self {
        Self(Way::Shuttle(Rc::new(RefCell::new(Steering::new(depth, seed.0)))))
    }
}

/// The pool, the workloads and the oracle that all contenders share.
pub struct Course(Lab);

impl Course {
    /// Leaves out of `scenarios` what shuttle cannot run, and takes the process over.
    pub fn new(mut scenarios: Vec<Scenario>) -> Self {
        // An actor's panic unwinds through scheduling points, and drills need the simulated host.
        scenarios.retain(|scenario| scenario.stage.is_none() && scenario.drills.is_none());
        for scenario in &mut scenarios {
            scenario.faults.retain(|kind, _| !LEFT_OUT.contains(kind));
        }
        Self(Lab::new(HostKind::Sim, scenarios))
    }

    /// Draws the workload and the faults of `seed`, and runs them.
    pub fn run(&mut self, contender: &Contender, seed: Seed) -> Run {
        let (workload, mut plan) = (self.0.generate(seed), Plan::seeded(seed));
        match &contender.0 {
            Way::Sim(strategy) => {
                plan.schedule = strategy.map_or(plan.schedule, |it| Schedule::Strategy(it, seed));
                self.run_on::<Sim>(&workload, &plan)
            }
            Way::Shuttle(steering) => {
                Shuttle::steer(steering);
                self.run_on::<Shuttle>(&workload, &plan)
            }
        }
    }

    fn run_on<H: LabHost>(&mut self, workload: &Workload, plan: &Plan) -> Run {
        self.0.run_with::<H>(workload, plan, Detail::Verdict, |conditions, script| {
            let Script::Services(script) = script else { unreachable!("no other is drawn") };
            H::execute(conditions, move || services::run::<H>(script))
        })
    }
}
