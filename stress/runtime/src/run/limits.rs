//! The limits on a run's steps and time.
//!
//! Time is processor time, counted in ticks, so a busy or suspended machine changes no verdict.

use super::end::{End, Evidence};
use super::{Brief, Test, fairness, faults};
use crate::global::Word;
use crate::kernel::real;
use crate::machine::traps::TICK;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// A run is a livelock if it takes this many steps, and this many times those of the plain run.
const FAR_LONGER: (u64, u64) = (30_000_000, 1_000);
/// The same factor, for a run that has reached a lower `max_steps`.
const LONGER_AT_LIMIT: u64 = 100;
/// A run is a livelock if it retries this often a call that keeps failing.
const RETRIES: u64 = 30_000;

#[derive(Clone, Copy)]
struct Limits {
    max_steps: u64,
    plain_cost: Option<u64>,
    /// The value of [`TICKS`] at which the run is too long.
    last_tick: u64,
    deadline: Option<Duration>,
}

static LIMITS: Word<Limits> =
    Word::new(Limits { max_steps: 0, plain_cost: None, last_tick: u64::MAX, deadline: None });
/// These two are shared with a signal handler.
static TICKS: AtomicU64 = AtomicU64::new(0);
static TIME_AT_LAST_TICK: AtomicU64 = AtomicU64::new(0);

pub(super) fn begin(test: &Test, brief: &Brief) {
    let ticks = test.settings.max_time.as_nanos().div_ceil(TICK.as_nanos());
    LIMITS.set(Limits {
        max_steps: test.settings.max_steps,
        plain_cost: brief.baseline.as_ref().and_then(|plain| plain.cost),
        last_tick: TICKS.load(Relaxed).saturating_add(ticks.try_into().unwrap_or(u64::MAX)),
        deadline: brief.deadline,
    });
}

/// The real monotonic clock, which all processes share.
pub(crate) fn real_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the place is valid.
    let _ = unsafe { real!(SYS_clock_gettime, libc::CLOCK_MONOTONIC, &raw mut time) };
    joggle_system::from_timespec(time).unwrap_or_default()
}

/// Counts a tick. It is async-signal-safe.
pub(crate) fn tick() {
    TICKS.fetch_add(1, Relaxed);
    TIME_AT_LAST_TICK.store(real_time().as_nanos() as u64, Relaxed);
}

/// Why the run must end for its time, if it must.
pub(crate) fn out_of_time() -> Option<End> {
    let Limits { last_tick, deadline, .. } = LIMITS.get();
    let now = Duration::from_nanos(TIME_AT_LAST_TICK.load(Relaxed));
    let is_late = deadline.is_some_and(|deadline| deadline <= now);
    (TICKS.load(Relaxed) > last_tick)
        .then_some(End::TooMuchTime)
        .or(is_late.then_some(End::OutOfTime))
}

/// Why the run must end, if it must.
pub(super) fn exceeded() -> Option<End> {
    let (Limits { max_steps, plain_cost, .. }, spent) = (LIMITS.get(), fairness::spent());
    let is_at_limit = spent > max_steps;
    if is_at_limit || spent > FAR_LONGER.0 {
        let factor = if is_at_limit { LONGER_AT_LIMIT } else { FAR_LONGER.1 };
        if let Some(plain) = plain_cost.filter(|plain| spent / factor > *plain) {
            return Some(End::Livelock(Evidence::PlainRunEnds(plain)));
        }
    }
    let least = if is_at_limit { max_steps / fairness::cost::FAULT / 2 } else { RETRIES };
    if spent / fairness::cost::FAULT >= least
        && let Some((fault, tries)) = faults::most_scripted().filter(|it| it.1 > least.max(100))
    {
        return Some(End::Livelock(Evidence::OnlyRetrying(fault, tries)));
    }
    is_at_limit.then_some(End::TooManySteps).or_else(out_of_time)
}
