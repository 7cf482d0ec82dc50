//! Steady traffic, from the two kinds of event loop that the manual shows (M1, M2).
//!
//! It counts the yields and system calls that the simulated host sees. The bounds follow from the
//! spin window that the user sets, and from none of the pool's own constants.

use super::support::{granted, poll, small, started};
use crate::check::{Checked, require};
use crate::harness::judge;
use crate::hosts::{LabHost, Sim, Usage, YIELD};
use joggle_engine::Stream;
use joggle_pool::host::Host;
use joggle_pool::stage::{Driver, Reactor, StageHandle};
use joggle_pool::{JobContext, Pool, SubmitOptions, WakeReader};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

/// A trickle of `trickle` slow jobs, and then a flow of `jobs` quick ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Traffic {
    pub(crate) workers: usize,
    pub(crate) spin: Spin,
    /// Whether the jobs are futures under a driver, or else are submitted and taken in batches.
    pub(crate) futures: bool,
    pub(crate) trickle: usize,
    pub(crate) flow: Flow,
    pub(crate) jobs: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Spin {
    Off,
    Short,
    Default,
    Long,
    /// The longest that a `Duration` can be.
    Endless,
}

/// How many jobs are in flight at once. Records of version 1 have other names for a stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Flow {
    /// One job at a time.
    Rally,
    /// Many jobs at a time.
    #[serde(alias = "blocked_stream", alias = "slow_loop", alias = "narrow_stream")]
    #[serde(alias = "slow_stream", alias = "bursts", alias = "heavy")]
    Stream,
}

/// How long a job of the trickle takes, and the pause after it. Only an endless spin lasts so long.
const PAUSE: Duration = Duration::from_millis(2);
/// The manual says that an event loop spins for no longer than this, whatever the window.
const LONGEST_LOOP_SPIN: Duration = Duration::from_millis(1);
/// A trickle this long gives every thread time to learn that spinning does not pay.
const LONG_TRICKLE: usize = 128;

pub(super) fn generate(stream: &mut Stream) -> Traffic {
    let spin = *stream.pick(&[Spin::Off, Spin::Short, Spin::Default, Spin::Long, Spin::Endless]);
    Traffic {
        workers: stream.mostly_small(1, 6),
        spin,
        futures: stream.one_in(2),
        trickle: *stream.pick(&[0, 0, 0, 2, if spin == Spin::Endless { 1 } else { LONG_TRICKLE }]),
        flow: *stream.pick(&[Flow::Rally, Flow::Stream]),
        jobs: 1 + stream.below(40),
    }
}

/// `jobs` jobs, `in_flight` at a time. Each takes `pause`, and so does the loop after each.
#[derive(Debug, Clone, Copy)]
struct Phase {
    jobs: usize,
    in_flight: usize,
    pause: Duration,
}

pub(super) fn run(traffic: Traffic) -> Checked {
    let window = [0, 8, 50, 200]
        .get(traffic.spin as usize)
        .copied()
        .map_or(Duration::MAX, Duration::from_micros);
    let builder = small(traffic.workers, 64).spin(window);
    let operation = |time, _: &JobContext<'_>| {
        let yields = Usage::so_far().yields[1];
        rest(time);
        yields
    };
    if traffic.futures {
        let (_pool, attachment, stage) = started(builder.attach(operation))?;
        let reactor = Blocking(attachment.share_host_fd());
        let mut driver = Driver::new(attachment, reactor);
        check_phases(traffic, window, |phase| as_futures(phase, &mut driver, &stage));
    } else {
        let (pool, mut wakes) = started(builder.start(operation))?;
        check_phases(traffic, window, |phase| in_batches(phase, &pool, &mut wakes));
    }
    Ok(())
}

fn check_phases(traffic: Traffic, window: Duration, mut send: impl FnMut(Phase) -> Checked) {
    let mut check = || {
        let waits = traffic.trickle;
        send(Phase { jobs: waits, in_flight: 1, pause: PAUSE })?;
        let spins = Usage::so_far().spins.into_iter().max().unwrap_or(0) as usize;
        let backs_off = waits < LONG_TRICKLE || spins <= waits / 2;
        require!(backs_off, "M1", "spin-wasted", "{spins} of {waits} waits spin, and none pays.");

        let in_flight = if traffic.flow == Flow::Rally { 1 } else { 16 };
        send(Phase { jobs: traffic.jobs, in_flight, pause: Duration::ZERO })?;
        let Usage { longest_spin, polls, reads, writes, .. } = Usage::so_far();
        for (yields, window) in
            longest_spin.into_iter().zip([window.min(LONGEST_LOOP_SPIN), window])
        {
            let is_brief = yields == 0 || YIELD * (yields - 1) < window;
            require!(is_brief, "M1", "spin-too-long", "A spin goes on past its {window:?}.");
        }
        if !traffic.futures {
            // A `Turn` that the user holds keeps the pipe armed, so it reads and writes more.
            return Ok(());
        }
        // A driver drains once more each time that it is started.
        require!(reads <= polls + 2, "M2", "needless-read", "{reads} reads for {polls} sleeps.");
        require!(writes <= reads + 1, "M2", "needless-write", "{writes} writes for {reads} reads.");
        Ok(())
    };
    judge::<Sim, _>(check());
}

fn rest(time: Duration) {
    if !time.is_zero() {
        Sim::sleep(time);
    }
}

fn in_batches(
    phase: Phase,
    pool: &Pool<Duration, u32, Sim>,
    wakes: &mut WakeReader<Sim>,
) -> Checked {
    for sent in (0..phase.jobs).step_by(phase.in_flight) {
        let count = phase.in_flight.min(phase.jobs - sent);
        let (mut inputs, mut done) = (VecDeque::from(vec![phase.pause; count]), Vec::new());
        granted("A batch", pool.submit_batch(&mut inputs, SubmitOptions::default(), &mut vec![]))?;
        let yields_before = Usage::so_far().yields[1];
        while done.len() < count {
            let Some(mut turn) = wakes.wait(None) else { continue };
            pool.take_batch(count, &mut done);
            while done.len() < count && turn.linger() {
                pool.take_batch(count, &mut done);
            }
        }
        // The worker may already have decided on one more yield when the job arrives. With several
        // workers, the yields could be those of one that has nothing to do.
        let yields = done[0].outcome.as_ref().map_or(0, |at| at.saturating_sub(yields_before));
        let is_prompt = count > 1 || pool.limits().max_workers() > 1 || yields <= 1;
        require!(
            is_prompt,
            "M1",
            "spinner-not-called",
            "A job waits out {yields} yields of a spin."
        );
        rest(phase.pause);
    }
    Ok(())
}

fn as_futures(
    phase: Phase,
    driver: &mut Driver<Blocking, Sim>,
    stage: &StageHandle<Duration, u32, Sim>,
) -> Checked {
    let mut calls = (0..phase.jobs).map(|_| stage.call(phase.pause));
    let mut tasks: Vec<_> = calls.by_ref().take(phase.in_flight).collect();
    let all_done = poll_fn(|_| {
        tasks.retain_mut(|call| {
            while poll(Pin::new(call)).is_ready() {
                rest(phase.pause);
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

/// The reactor of an executor with only one task, which can therefore block in `poll`.
struct Blocking(Arc<dyn AsRef<<Sim as Host>::Fd>>);

impl Reactor for Blocking {
    fn poll_readable(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Sim::poll((*self.0).as_ref(), None).map(drop).map_err(Into::into))
    }

    fn poll_deadline(&mut self, _: &mut Context<'_>, _: Instant) -> Poll<()> {
        Poll::Pending
    }
}
