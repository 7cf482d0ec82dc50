//! The peers that the timing check does without.

use crate::rig::channel::Channel;
use crate::rig::flow::{Contender, Flow, Job};
use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::time::Duration;
use tokio::runtime::{Builder, Runtime};

/// A single-threaded runtime that can also wait for sockets, as an event loop must.
pub fn event_loop(workers: usize) -> Runtime {
    let runtime = Builder::new_current_thread().enable_all().max_blocking_threads(workers).build();
    runtime.expect("the runtime starts")
}

/// A peer that gives a future for each job. Awaiting the oldest is cheaper than any set of futures.
struct Awaiting<Spawn> {
    runtime: Runtime,
    spawn: Spawn,
}

impl<Spawn: Fn(Job) -> F, F: Future<Output = Job>> Contender for Awaiting<Spawn> {
    fn run(&mut self, flow: &mut Flow) {
        self.runtime.block_on(async {
            let mut pending: VecDeque<F> = flow.start().into_iter().map(&self.spawn).collect();
            while let Some(oldest) = pending.pop_front() {
                pending.extend(flow.observe(oldest.await).map(&self.spawn));
            }
        });
    }
}

pub fn tokio(workers: usize) -> Box<dyn Contender> {
    let spawn = |job: Job| {
        let handle = tokio::task::spawn_blocking(|| job.run());
        async { handle.await.expect("the job ran") }
    };
    Box::new(Awaiting { runtime: event_loop(workers), spawn })
}

/// Its one pool is global and shrinks slowly, so ask for the smaller sizes first.
pub fn blocking(workers: usize) -> Box<dyn Contender> {
    blocking::set_max_blocking_threads(NonZeroUsize::new(workers).expect("there are workers"));
    let spawn = |job: Job| blocking::unblock(|| job.run());
    Box::new(Awaiting { runtime: event_loop(1), spawn })
}

pub fn rayon(workers: usize, spin: Duration) -> Box<dyn Contender> {
    let pool = rayon_core::ThreadPoolBuilder::new().num_threads(workers).build();
    let pool = pool.expect("the pool starts");
    Channel::boxed(move |job, mailbox| pool.spawn(move || mailbox.post(job.run())), spin)
}
