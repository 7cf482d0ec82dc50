//! Event loops that keep a number of jobs in flight, in the two ways that the manual shows.

use super::bill::ledger;
use super::machine::Machine;
use crate::drills::{granted, poll};
use crate::hosts::{LabHost, Sim};
use crate::oracle::Checked;
use joggle_pool::host::Host;
use joggle_pool::stage::{Driver, Reactor, StageHandle};
use joggle_pool::{JobContext, Pool, SubmitOptions, WakeReader};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

/// How long the one job that blocks does so.
pub(super) const BLOCK: Duration = Duration::from_millis(2);

pub(super) struct Job {
    submitted: Instant,
    work: Duration,
}

pub(super) fn operate(job: Job, _: &JobContext<'_>) {
    ledger(|ledger| ledger.begin(job.submitted));
    Sim::sleep(job.work);
}

/// One stretch of traffic.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stretch {
    pub(super) jobs: usize,
    pub(super) in_flight: usize,
    /// How long a job takes, and the loop between an outcome and the next job.
    pub(super) work: Duration,
    pub(super) thought: Duration,
    pub(super) blocker: Option<usize>,
    /// If set, a batch follows this long after the last has ended. Futures take no notice.
    pub(super) lull: Option<Duration>,
}

impl Stretch {
    fn job(&self, number: usize) -> Job {
        let work = if self.blocker == Some(number) { BLOCK } else { self.work };
        Job { submitted: Sim::now(), work }
    }

    fn think(&self, outcomes: usize) {
        Sim::sleep(self.thought * outcomes as u32);
    }

    pub(super) fn in_batches(
        &self,
        pool: &Pool<Job, (), Machine>,
        wakes: &mut WakeReader<Machine>,
    ) -> Checked {
        let (mut inputs, mut ids, mut done) = (VecDeque::new(), Vec::new(), Vec::new());
        let mut top_up = |done: usize| {
            let numbers = ids.len()..self.jobs.min(done + self.in_flight);
            inputs.extend(numbers.map(|number| self.job(number)));
            granted("A batch", pool.submit_batch(&mut inputs, SubmitOptions::default(), &mut ids))
        };
        top_up(0)?;
        while done.len() < self.jobs {
            let Some(mut turn) = wakes.wait(None) else { continue };
            loop {
                let had = done.len();
                pool.take_batch(self.in_flight, &mut done);
                let is_between = done.len() % self.in_flight == 0;
                if done.len() > had && (self.lull.is_none() || is_between) {
                    self.think(done.len() - had);
                    self.lull.into_iter().for_each(Sim::sleep);
                    top_up(done.len())?;
                }
                if done.len() == self.jobs || !turn.linger() {
                    break;
                }
            }
        }
        Ok(())
    }

    pub(super) fn as_futures(
        &self,
        driver: &mut Driver<Blocking, Machine>,
        stage: &StageHandle<Job, (), Machine>,
    ) -> Checked {
        let mut calls = (0..self.jobs).map(|number| stage.call(self.job(number)));
        let mut tasks: Vec<_> = calls.by_ref().take(self.in_flight).collect();
        let all_done = poll_fn(|_| {
            tasks.retain_mut(|call| {
                while poll(Pin::new(call)).is_ready() {
                    self.think(1);
                    let Some(next) = calls.next() else { return false };
                    *call = next;
                }
                true
            });
            if tasks.is_empty() { Poll::Ready(()) } else { Poll::Pending }
        });
        let mut driven = pin!(driver.run_until(all_done));
        loop {
            if let Poll::Ready(result) = poll(driven.as_mut()) {
                return granted("A turn", result);
            }
        }
    }
}

/// The reactor of an executor with one task, which therefore has nothing to do but sleep.
pub(super) struct Blocking(pub(super) Arc<dyn AsRef<<Machine as Host>::Fd>>);

impl Reactor for Blocking {
    fn poll_readable(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Machine::poll((*self.0).as_ref(), None).map(drop).map_err(Into::into))
    }

    fn poll_deadline(&mut self, _: &mut Context<'_>, _: Instant) -> Poll<()> {
        Poll::Pending
    }
}
