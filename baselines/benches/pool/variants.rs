//! The pool's other ways of running a flow of jobs.

use crate::rig::flow::{Contender, Flow, Job};
use joggle_pool::{Builder, Pool, WakeReader};
use std::collections::VecDeque;
use std::task::Poll;

/// A call to submit each job and a call to take it.
struct Unbatched(Pool<Job, Job>, WakeReader);

pub fn unbatched(builder: Builder) -> Box<dyn Contender> {
    let (pool, wakes) = builder.start(|job: Job, _| job.run()).expect("the pool starts");
    Box::new(Unbatched(pool, wakes))
}

impl Contender for Unbatched {
    fn run(&mut self, flow: &mut Flow) {
        let Self(pool, wakes) = self;
        let submit = |job| pool.submit(job).expect("it has room");
        let mut pending: VecDeque<_> = flow.start().into_iter().map(submit).collect();
        let mut finished = Vec::new();
        while !flow.is_done() {
            let mut turn = wakes.wait(None).expect("the wait has no timeout");
            loop {
                while let Some(&oldest) = pending.front()
                    && let Poll::Ready(outcome) = pool.take_now(oldest).expect("the job is ours")
                {
                    pending.pop_front();
                    finished.extend(flow.observe(outcome.expect("the job ran")));
                }
                pending.extend(finished.drain(..).map(submit));
                if flow.is_done() || !turn.linger() {
                    break;
                }
            }
        }
    }
}
