//! Several pools that shut down at once, with tokens that they share (A7, A8).

use super::support::{advance, granted, list, small, started};
use crate::check::{Checked, require};
use crate::harness::{BlockedCalls, judge};
use crate::hosts::{LabHost, Sim, lock};
use crate::note::{Item, Shown, note};
use crate::script::{Time, size_between};
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::Stream;
use joggle_pool::host::Host;
use joggle_pool::{GaveUpReason, Patience, Pool, ShutdownMode, ShutdownToken};
use serde::{Deserialize, Serialize};
use std::sync::{Arc, Mutex};
use std::time::Instant;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fleet {
    pub(super) pools: usize,
    /// Each worker is in a job that blocks until it is released.
    pub(super) workers: usize,
    pub(super) events: Vec<Event>,
}

/// A number picks a pool or one of two tokens, going round.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Event {
    /// A new thread shuts the pool down, or tries again if an earlier one gave up.
    Stop {
        pool: usize,
        drain: bool,
        deadline: Option<Time>,
        token: Option<usize>,
    },
    Release(usize),
    Cancel(usize),
    Advance(Time),
    /// Waits for every thread to sleep, and checks who has returned.
    Check,
}

pub(super) fn generate(stream: &mut Stream) -> Fleet {
    let pools = if stream.one_in(32) { size_between(2, 40, stream) } else { 2 + stream.below(2) };
    let time = |stream: &mut Stream| {
        if stream.one_in(2) { Time::wide(stream) } else { Time::Ticks(stream.below(4) as u8) }
    };
    let stop = |pool, stream: &mut Stream| Event::Stop {
        pool,
        drain: stream.one_in(2),
        deadline: stream.one_in(3).then(|| time(stream)),
        token: *stream.pick(&[None, Some(0), Some(0), Some(0), Some(0), Some(1)]),
    };
    let mut events: Vec<_> =
        (0..stream.below(pools + 2).min(pools)).map(|pool| stop(pool, stream)).collect();
    events.extend(list(10, stream, |stream| match stream.below(12) {
        0..3 => stop(stream.below(pools), stream),
        3..7 => Event::Release(stream.below(pools)),
        7 => Event::Cancel(stream.below(2)),
        8 => Event::Advance(time(stream)),
        _ => Event::Check,
    }));
    Fleet { pools, workers: 1 + stream.below(2), events }
}

/// What a shutdown gave: nothing if the workers were joined, or else the pool and the reason.
type Returned = Option<(Pool<(), (), Sim>, GaveUpReason)>;

struct Member {
    /// `None` while a thread is shutting it down, and after that has succeeded.
    pool: Option<Pool<(), (), Sim>>,
    blocked: Arc<BlockedCalls>,
    jobs_blocked: usize,
    /// The deadline and token of the shutdown in progress.
    stopping: Option<(Option<Instant>, Option<usize>)>,
    returned: Arc<Mutex<Option<Returned>>>,
}

pub(super) fn run(fleet: &Fleet) -> Checked {
    let tokens = [(); 2].map(|()| ShutdownToken::<Sim>::on_host());
    let mut are_cancelled = [false; 2];
    let members = (0..fleet.pools).map(|number| Member::start(number, fleet.workers));
    let mut members = members.collect::<Checked<Vec<_>>>()?;
    Sim::settle();
    let endings = (0..fleet.pools * fleet.workers).map(Event::Release);
    let events =
        fleet.events.iter().copied().chain([Event::Check]).chain(endings).chain([Event::Check]);
    for event in events {
        match event {
            Event::Stop { pool, drain, deadline, token } => {
                let token = token.map(|token| (token % 2, tokens[token % 2].clone()));
                members[pool % fleet.pools].stop(pool % fleet.pools, drain, deadline, token);
            }
            Event::Release(pool) => {
                let member = &mut members[pool % fleet.pools];
                member.jobs_blocked -= usize::from(member.blocked.release::<Sim>());
            }
            Event::Cancel(token) => {
                Sim::note(note!(
                    Action,
                    "cancels {}",
                    Item { noun: "token", number: token % 2 + 1 }
                ));
                are_cancelled[token % 2] = true;
                tokens[token % 2].cancel();
            }
            Event::Advance(time) => advance(time),
            Event::Check => {
                Sim::settle();
                members.iter_mut().for_each(|member| judge::<Sim, _>(member.check(are_cancelled)));
            }
        }
    }
    Ok(())
}

impl Member {
    fn start(number: usize, workers: usize) -> Checked<Self> {
        let blocked = Arc::new(BlockedCalls::default());
        let (own, name) =
            (Arc::clone(&blocked), Item { noun: "a job of pool", number: number + 1 });
        let (pool, _) = started(small(workers, workers).start(move |(), _| {
            let _masked = alloc::enter(Mode::Masked);
            own.block::<Sim>(name);
        }))?;
        (0..workers).try_for_each(|_| granted("A job", pool.submit(())).map(drop))?;
        Ok(Self {
            pool: Some(pool),
            blocked,
            jobs_blocked: workers,
            stopping: None,
            returned: Arc::default(),
        })
    }

    fn stop(
        &mut self,
        number: usize,
        drain: bool,
        deadline: Option<Time>,
        token: Option<(usize, ShutdownToken<Sim>)>,
    ) {
        let Some(pool) = self.pool.take() else { return };
        let (deadline, (index, token)) =
            (deadline.map(|it| it.deadline::<Sim>(Sim::now())), token.unzip());
        self.stopping = Some((deadline, index));
        let returned = Arc::clone(&self.returned);
        Sim::start(Item { noun: "owner of pool", number: number + 1 }, move || {
            let patience =
                Patience { token, ..deadline.map_or(Patience::FOREVER, Patience::until) };
            let mode = if drain { ShutdownMode::Drain } else { ShutdownMode::Cancel };
            Sim::note(note!(Action, "shuts down").with(Shown::due(deadline, Sim::now())));
            let gave_up = pool.shutdown(mode, &patience).err().map(|it| (it.pool, it.reason));
            *lock(&returned) = Some(gave_up);
        });
    }

    fn check(&mut self, are_cancelled: [bool; 2]) -> Checked {
        let Some((deadline, token)) = self.stopping else { return Ok(()) };
        let is_done = self.jobs_blocked == 0;
        let is_overdue = deadline.is_some_and(|deadline| deadline <= Sim::now());
        let is_cancelled = token.is_some_and(|token| are_cancelled[token]);
        let Some(returned) = lock(&self.returned).take() else {
            require!(!is_done, "A7", "shutdown-hangs", "Shutdown waits on, and no job is running.");
            require!(!is_overdue, "A8", "overslept", "Shutdown waits past its deadline.");
            require!(
                !is_cancelled,
                "A8",
                "deaf-to-token",
                "Shutdown waits on after its token was cancelled."
            );
            return Ok(());
        };
        let reason;
        (self.stopping, (self.pool, reason)) = (None, returned.unzip());
        match reason {
            None => {
                require!(is_done, "A7", "worker-outlives-shutdown", "Shutdown left a job running.")
            }
            Some(why) => {
                let has_cause = (why == GaveUpReason::Deadline && is_overdue)
                    || (why == GaveUpReason::Cancelled && is_cancelled);
                require!(
                    has_cause,
                    "A8",
                    "gave-up-wrongly",
                    "Shutdown gave up because {why}, wrongly."
                );
            }
        }
        Ok(())
    }
}
