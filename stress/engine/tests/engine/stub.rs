//! A subject with no tasks, whose runs end in the way that a test asks.

use joggle_engine::*;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Behaviour {
    /// The run with this seed has this verdict, and the others pass.
    At(Seed, Verdict),
    /// Every run has this verdict, and there is nothing to choose.
    Exhausted(Verdict),
    /// Every run lasts until the deadline.
    UntilDeadline,
    /// Every run fails, with a message and output of this many characters.
    Loud(usize),
    /// Every run fails, and shrinking could go on for ever but for its time limit.
    EndlessShrinking,
    /// The same with no time limit of its own.
    UnboundedShrinking,
    /// Every run takes this long, and ignores the deadline. It gives heartbeats if told to.
    Slow { time: Duration, beats: bool },
    /// The first run that can remove this file raises this signal.
    SignalsOnce(PathBuf, i32),
    /// Every run raises this signal.
    Signals(i32),
    /// Every run finds that the lab cannot go on.
    GivesUp,
}

pub struct Stub {
    behaviour: Behaviour,
    catalogue: Catalogue,
    deadline: Option<Instant>,
}

pub fn broke(message: &str) -> Verdict {
    Verdict::Broke(Violation::new("S1", "stub", message))
}

impl Subject for Stub {
    type Workload = Seed;

    fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    fn generate(&self, seed: Seed) -> Seed {
        seed
    }

    fn scenario(&self, _: Seed) -> String {
        "stub".to_owned()
    }

    fn simpler(&self, seed: &Seed, _: usize) -> Option<Seed> {
        matches!(self.behaviour, Behaviour::EndlessShrinking | Behaviour::UnboundedShrinking)
            .then_some(*seed)
    }

    fn run(&mut self, seed: &Seed, plan: &Plan, _: Detail) -> Run {
        let mut trace = Trace::default();
        let verdict = match &self.behaviour {
            Behaviour::At(at, _) if at != seed => Verdict::Passed,
            Behaviour::At(_, verdict) | Behaviour::Exhausted(verdict) => verdict.clone(),
            Behaviour::UntilDeadline => {
                thread::sleep(self.deadline.unwrap().saturating_duration_since(Instant::now()));
                Verdict::OutOfTime
            }
            Behaviour::Loud(length) => {
                trace.output = format!("first line\n{}\nlast line", "語".repeat(*length));
                broke(&"é".repeat(*length))
            }
            Behaviour::EndlessShrinking | Behaviour::UnboundedShrinking => {
                broke("It always fails.")
            }
            Behaviour::Slow { time, beats } => {
                let began = Instant::now();
                while began.elapsed() < *time {
                    thread::sleep(Duration::from_millis(10));
                    beats.then(campaign::heartbeat);
                }
                Verdict::Passed
            }
            Behaviour::SignalsOnce(token, _) if std::fs::remove_file(token).is_err() => {
                Verdict::Passed
            }
            Behaviour::SignalsOnce(_, signal) | Behaviour::Signals(signal) => {
                signal_hook::low_level::raise(*signal).unwrap();
                Verdict::Passed
            }
            Behaviour::GivesUp => campaign::give_up("the lab ran out of memory"),
        };
        let (digest, coverage) = Default::default();
        Run { verdict, digest, steps: 1, coverage, plan: Some(plan.clone()), trace: Some(trace) }
    }

    fn effort(&self) -> Effort {
        let time = matches!(self.behaviour, Behaviour::EndlessShrinking)
            .then_some(Duration::from_millis(50));
        Effort { runs: u64::MAX, steps: u64::MAX, time, ..Effort::default() }
    }

    fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.deadline = deadline;
    }

    fn is_exhausted(&self) -> bool {
        matches!(self.behaviour, Behaviour::Exhausted(_))
    }

    fn diagnose(&mut self, _: &Seed, _: &Plan) -> Vec<String> {
        vec![format!("The deadline is {:?}.", self.deadline)]
    }
}

#[test]
#[ignore = "the other tests start this as their worker process"]
fn worker() {
    if campaign::is_worker() {
        let catalogue = Catalogue::default();
        campaign::serve(|behaviour| Stub { behaviour, catalogue, deadline: None }).unwrap();
    }
}
