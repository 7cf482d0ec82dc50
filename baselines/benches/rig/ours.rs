//! The pool, driven as its manual recommends: in batches, lingering before it sleeps.

use super::flow::{Contender, Flow, Job};
use joggle_pool::{Builder, Completion, JobId, Pool, SubmitOptions, WakeReader};
use std::collections::VecDeque;

pub struct Ours {
    pool: Pool<Job, Job>,
    wakes: WakeReader,
    ids: Vec<JobId>,
    completions: Vec<Completion<Job, Job>>,
}

impl Ours {
    pub fn boxed(builder: Builder) -> Box<dyn Contender> {
        let (pool, wakes) = builder.start(|job: Job, _| job.run()).expect("the pool starts");
        Box::new(Self { pool, wakes, ids: Vec::new(), completions: Vec::new() })
    }
}

impl Contender for Ours {
    fn run(&mut self, flow: &mut Flow) {
        let Self { pool, wakes, ids, completions } = self;
        let mut inputs = VecDeque::from(flow.start());
        let mut submit = |inputs: &mut VecDeque<Job>| {
            if !inputs.is_empty() {
                ids.clear();
                pool.submit_batch(inputs, SubmitOptions::default(), ids).expect("it has room");
            }
        };
        submit(&mut inputs);
        loop {
            let mut turn = wakes.wait(None).expect("the wait has no timeout");
            loop {
                pool.take_batch(1024, completions);
                let outputs = completions.drain(..).map(|done| done.outcome.expect("the job ran"));
                inputs.extend(outputs.filter_map(|job| flow.observe(job)));
                submit(&mut inputs);
                if flow.is_done() {
                    return;
                }
                if !turn.linger() {
                    break;
                }
            }
        }
    }
}
