//! Runs a [`Stages`] script: event loops, each on its own thread with a service attached.
//!
//! | File | Job |
//! |---|---|
//! | `script`, `generate`, `simplify` | What the loops do, drawn from a scenario and shrunk |
//! | `auditor` | The main thread, which moves the run on whenever every other is asleep |
//! | `lane`, `start` | What one loop shares with other threads, and how its service starts |
//! | `event_loop`, `pump`, `reactor` | The loop, its turns, and what it sleeps on under a driver |
//! | `actors`, `tickets`, `futures` | The code on the loop |
//! | `work`, `value`, `bell` | The code that the stage calls: operations, destructors and wakers |
//! | `oracle` | Judges what the stage does |

mod actors;
mod auditor;
mod bell;
mod event_loop;
mod futures;
mod generate;
mod lane;
mod oracle;
mod pump;
mod reactor;
mod script;
mod simplify;
mod start;
mod tickets;
mod value;
mod work;

pub(crate) use auditor::run;
pub(crate) use script::Stages;

#[cfg(test)]
mod tests {
    use super::Stages;
    use crate::workload::Workload;
    use joggle_engine::{Purpose, Seed, Stream};
    use serde_json::{Value, from_str, to_string, to_value};

    #[test]
    fn a_script_of_version_1_still_reads() {
        let text = include_str!("script-1.json");
        let script: Stages = from_str(text).unwrap();
        assert_eq!(script.check(), Ok(()));
        assert_eq!(to_value(script).unwrap(), from_str::<Value>(text).unwrap());
    }

    #[test]
    fn a_script_survives_a_record_and_shrinks_to_an_end() {
        for scenario in joggle_scenarios::built_in().iter().filter(|it| it.stage.is_some()) {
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
