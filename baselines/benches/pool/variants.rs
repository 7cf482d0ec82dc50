//! The pool's other ways of running a flow of jobs.

use crate::peers::event_loop;
use crate::rig::flow::{Contender, Flow, Job};
use joggle_pool::stage::{Driver, StageHandle, Tokio};
use joggle_pool::{Builder, Pool, WakeReader};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::task::Poll;
use tokio::runtime::Runtime;
use tokio::task::LocalSet;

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

/// The async interface on tokio, with a task for each job in flight.
struct Staged {
    driver: Driver<Tokio>,
    stage: StageHandle<Job, Job>,
    runtime: Runtime,
    _pool: Pool<Job, Job>,
}

pub fn staged(builder: Builder) -> Box<dyn Contender> {
    let (_pool, attachment, stage) = builder.attach(|job: Job, _| job.run()).expect("it starts");
    let runtime = event_loop(1);
    let driver = runtime.block_on(async { Driver::tokio(attachment) }).expect("it registers");
    Box::new(Staged { driver, stage, runtime, _pool })
}

impl Contender for Staged {
    fn run(&mut self, flow: &mut Flow) {
        let (tasks, first) = (LocalSet::new(), flow.start());
        // Tasks borrow nothing, so they are lent the flow itself.
        let lent = Rc::new(RefCell::new(std::mem::take(flow)));
        for job in first {
            let (stage, flow) = (self.stage.clone(), Rc::clone(&lent));
            tasks.spawn_local(async move {
                let mut next = Some(job);
                while let Some(job) = next {
                    let job = stage.call(job).await.expect("the job ran");
                    next = flow.borrow_mut().observe(job);
                }
            });
        }
        self.runtime.block_on(self.driver.run_until(tasks)).expect("the reactor works");
        *flow = lent.take();
    }
}
