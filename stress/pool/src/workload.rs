//! What one run does: a script for one subject, and the faults that go with it.
//!
//! A record stores its workload, so the serde names here and in the scripts are a file format.

use crate::drills::Drill;
use crate::script::{Nth, is_default, uptime, within};
use crate::services::Services;
use crate::stage::Stages;
use joggle_engine::{Budget, Stream};
use joggle_scenarios::{FaultKind, Percent, Scenario};
use serde::{Deserialize, Serialize};

/// What one run does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    /// The kinds of fault that a seeded plan may inject.
    pub(crate) faults: Vec<(FaultKind, Percent)>,
    pub(crate) pipe_capacity: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) swallow_wake: bool,
    /// Where each service starts the counters that only grow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) uptime: u64,
    pub(crate) script: Script,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Script {
    Services(Services),
    Stage(Stages),
    Drill(Drill),
}

/// Sizes that a real pipe has. Darwin's start at 512 bytes and double; Linux's are whole pages.
const PIPE_CAPACITIES: [usize; 6] = [512, 512, 512, 512, 1024, 4096];
const MAX_PIPE_CAPACITY: usize = 64 << 10;

impl Workload {
    /// A quarter of the runs have no faults, and the others leave out a third of the kinds.
    pub(crate) fn generate(scenario: &Scenario, stream: &mut Stream) -> Self {
        let has_faults = !stream.one_in(4);
        let faults = scenario.faults.iter().map(|(&kind, &chance)| (kind, chance));
        Self {
            faults: faults.filter(|_| has_faults && !stream.one_in(3)).collect(),
            pipe_capacity: *stream.pick(&PIPE_CAPACITIES),
            swallow_wake: scenario.swallow_wake,
            uptime: uptime(stream),
            script: match (&scenario.drills, &scenario.stage) {
                (Some(drills), _) => Script::Drill(Drill::generate(drills, stream)),
                (_, Some(stage)) => Script::Stage(Stages::generate(scenario, stage, stream)),
                (None, None) => Script::Services(Services::generate(scenario, stream)),
            },
        }
    }

    /// Refuses sizes that no scenario could give, which an edited record might hold.
    pub(crate) fn check(&self) -> Result<(), String> {
        within("pipe_capacity", self.pipe_capacity, MAX_PIPE_CAPACITY)?;
        if self.uptime > 1 << 63 {
            return Err(format!("uptime is {}, and must be at most 2^63", self.uptime));
        }
        match &self.script {
            Script::Services(services) => services.check(),
            Script::Stage(stages) => stages.check(),
            Script::Drill(drill) => drill.check(),
        }
    }

    /// The `nth` way to simplify this workload.
    pub(crate) fn simpler(&self, nth: usize) -> Option<Self> {
        let (mut simpler, nth) = (self.clone(), &mut Nth(nth));
        let is_edited = match &mut simpler.script {
            Script::Services(services) => services.simplify(nth),
            Script::Stage(stages) => stages.simplify(nth),
            Script::Drill(drill) => drill.simplify(nth),
        } || nth.remove(&mut simpler.faults, 1)
            || nth.set(&mut simpler.uptime, 0)
            || nth.set(&mut simpler.pipe_capacity, PIPE_CAPACITIES[0]);
        is_edited.then_some(simpler)
    }

    /// How many transitions a run makes, roughly.
    pub(crate) fn size(&self) -> u64 {
        match &self.script {
            Script::Services(services) => services.size(),
            Script::Stage(stages) => stages.size(),
            Script::Drill(drill) => drill.size(),
        }
    }

    /// Far more steps than a correct run needs, and few enough that a livelock is found quickly.
    pub(crate) fn budget(&self) -> Budget {
        // Each transition may wake every waiting client.
        let waiters = if let Script::Services(it) = &self.script { it.clients.len() } else { 1 };
        let (size, each) = (self.size(), 4 + waiters as u64);
        Budget { expected: 4 * size, hostile: 200 + 15 * size * each, fair: 200 + 30 * size * each }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use joggle_engine::{Purpose, Seed};
    use serde_json::{from_str, to_string};

    #[test]
    fn a_workload_survives_a_record_and_shrinks_to_an_end() {
        for scenario in &joggle_scenarios::built_in() {
            for seed in 0..100 {
                let stream = &mut Stream::new(Seed(seed), Purpose::Workload);
                let mut workload = Workload::generate(scenario, stream);
                assert_eq!(from_str::<Workload>(&to_string(&workload).unwrap()).unwrap(), workload);
                for edits in 0.. {
                    assert!(edits < 5000 && workload.check().is_ok(), "{workload:?}");
                    let chosen = workload.simpler(stream.below(100));
                    let Some(simpler) = chosen.or_else(|| workload.simpler(0)) else { break };
                    assert_ne!(simpler, workload);
                    workload = simpler;
                }
            }
        }
    }
}
