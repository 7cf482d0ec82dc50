//! What one run does, spelled out. This is the `workload` of a record, so its names are a format.

pub(crate) mod drill;
mod generate;
mod ops;
mod simplify;
pub(crate) mod stage;
mod swarm;

use generate::draw;
pub(crate) use ops::{Callback, Claiming, Moment, Op, Pause, Service, TICK, Target, Ticks, Work};
use simplify::Nth;
use swarm::Swarm;

use drill::Drill;
use joggle_scenarios::{FaultKind, Percent, Size};
use serde::{Deserialize, Serialize};
use stage::Stages;
use std::time::Duration;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Workload {
    /// The kinds of fault that a seeded plan may inject.
    pub(crate) faults: Vec<(FaultKind, Percent)>,
    pub(crate) pipe_capacity: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) swallow_wake: bool,
    pub(crate) script: Script,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Script {
    /// Client threads that call the pool and the retirement service.
    Services(Services),
    /// Event loops, each with a service attached.
    Stage(Stages),
    /// An exercise for the simulator alone.
    Drill(Drill),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Services {
    /// A service with no shape is not started, and operations on it do nothing.
    pub(crate) pool: Option<Shape>,
    pub(crate) retirement: Option<Shape>,
    pub(crate) reading: Reading,
    pub(crate) clients: Vec<Vec<Op>>,
}

/// How a service is built.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Shape {
    pub(crate) workers: usize,
    pub(crate) max_jobs: usize,
    pub(crate) spin_micros: u16,
    /// How many identities it has, if they are to run out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) identities: Option<u16>,
}

/// What the reader of a descriptor does with its turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reading {
    /// Ends it at once, and then looks.
    Brief,
    /// Looks during it, and again for as long as something has changed.
    Held,
    /// The same, with a spin before it gives up.
    Lingering,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Workload {
    /// The most bytes that a simulated pipe may hold, which is a real one's most.
    const MAX_PIPE: usize = 64 << 10;

    /// Refuses what a hand-edited record could hold and a scenario could not give.
    pub(crate) fn check(&self) -> Result<(), String> {
        within("pipe_capacity", self.pipe_capacity, Self::MAX_PIPE)?;
        match &self.script {
            Script::Services(services) => services.check(),
            Script::Stage(stages) => stages.check(),
            Script::Drill(drill) => drill.check(),
        }
    }

    /// About how many transitions a run makes, which its budget of steps follows from.
    pub(crate) fn size(&self) -> u64 {
        match &self.script {
            Script::Services(services) => services.size(),
            Script::Stage(stages) => stages.size(),
            Script::Drill(drill) => drill.size(),
        }
    }

    /// How many threads can be waiting to hear of each transition.
    pub(crate) fn listeners(&self) -> u64 {
        match &self.script {
            Script::Services(services) => services.clients.len() as u64,
            Script::Stage(_) | Script::Drill(_) => 1,
        }
    }
}

impl Services {
    pub(crate) fn shape(&self, service: Service) -> Option<Shape> {
        [self.pool, self.retirement][service as usize]
    }

    pub(crate) fn ops(&self) -> impl Iterator<Item = &Op> {
        self.clients.iter().flatten()
    }

    fn size(&self) -> u64 {
        let workers: usize = self.pool.iter().chain(&self.retirement).map(|s| s.workers).sum();
        (2 * workers + self.ops().map(Op::size).sum::<usize>()) as u64
    }

    fn check(&self) -> Result<(), String> {
        within("clients", self.clients.len(), Size::MAX_CLIENTS)?;
        within("operations", self.ops().count().max(1), Size::MAX_OPERATIONS)?;
        self.pool.iter().chain(&self.retirement).try_for_each(Shape::check)
    }
}

impl Shape {
    pub(crate) fn spin(&self) -> Duration {
        Duration::from_micros(self.spin_micros.into())
    }

    pub(crate) fn identities(&self) -> u64 {
        self.identities.map_or(u64::MAX, u64::from)
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        within("workers", self.workers, Size::MAX_WORKERS)?;
        within("max_jobs", self.max_jobs, Size::MAX_JOBS)
    }
}

pub(crate) fn within(what: &str, count: usize, most: usize) -> Result<(), String> {
    match (1..=most).contains(&count) {
        true => Ok(()),
        false => Err(format!("{what} is {count}, and must be from 1 to {most}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use joggle_engine::{Purpose, Seed, Stream};
    use serde_json::{Value, from_str, to_string, to_value};

    #[test]
    fn drills_of_version_1_still_read() {
        let text = include_str!("drill/scripts-1.json");
        let drills: Vec<Drill> = from_str(text).unwrap();
        assert!(drills.iter().all(|drill| drill.check().is_ok()));
        assert_eq!(to_value(drills).unwrap(), from_str::<Value>(text).unwrap());
    }

    #[test]
    fn a_workload_survives_a_record_and_shrinks_to_an_end() {
        for scenario in &joggle_scenarios::built_in() {
            for seed in 0..100 {
                let stream = &mut Stream::new(Seed(seed), Purpose::Workload);
                let mut workload = Workload::generate(scenario, stream);
                assert_eq!(from_str::<Workload>(&to_string(&workload).unwrap()).unwrap(), workload);
                for edits in 0.. {
                    assert!(edits < 1000 && workload.check().is_ok(), "{workload:?}");
                    let chosen = workload.simpler(stream.below(100));
                    let Some(simpler) = chosen.or_else(|| workload.simpler(0)) else { break };
                    assert_ne!(simpler, workload);
                    workload = simpler;
                }
            }
        }
    }
}
