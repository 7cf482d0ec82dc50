//! The virtual clock, and the threads that wait for it. An instant is the time since the run began.
//!
//! A busy machine holds a thread up for milliseconds. So a *short* wait, of less than the test's
//! `max_delay`, may end while other threads could still run. A longer one lets them settle first.
//! To keep that promise, all the delays during a long wait add up to less than `max_delay`.

use super::ThreadId;
use crate::global::Global;
use std::time::Duration;

#[derive(Clone, Copy)]
struct Timer {
    due: Duration,
    thread: ThreadId,
    is_short: bool,
}

struct Timers {
    now: Duration,
    /// The latest first.
    pending: Vec<Timer>,
    max_delay: Duration,
    /// How long threads have been held up since no long wait was under way.
    recent_delay: Duration,
    total_delay: Duration,
}

static TIMERS: Global<Timers> = Global::unset();

pub(super) fn begin(max_delay: Duration) {
    let [now, recent_delay, total_delay] = [Duration::ZERO; 3];
    TIMERS.set(Timers { now, pending: Vec::new(), max_delay, recent_delay, total_delay });
}

#[inline]
pub(crate) fn now() -> Duration {
    TIMERS.with(|timers| timers.now)
}

/// For how long in all the run has held up threads that could have run, rounded up to 10 µs.
pub(crate) fn total_delay() -> Duration {
    let nanos = TIMERS.with(|timers| timers.total_delay.as_nanos());
    Duration::from_nanos_u128(nanos.next_multiple_of(10_000))
}

pub(super) fn set(thread: ThreadId, due: Duration) {
    TIMERS.with(|timers| {
        let is_short = due - timers.now < timers.max_delay;
        let place = timers.pending.partition_point(|timer| timer.due > due);
        timers.pending.insert(place, Timer { due, thread, is_short });
    });
}

pub(super) fn cancel(thread: ThreadId) {
    TIMERS.with(|timers| timers.pending.retain(|timer| timer.thread != thread));
}

/// The earliest deadline of any thread that `counts`.
pub(super) fn next_of(counts: impl Fn(ThreadId) -> bool) -> Option<Duration> {
    TIMERS.with(|timers| timers.pending.iter().rfind(|it| counts(it.thread)).map(|it| it.due))
}

pub(crate) fn next() -> Option<Duration> {
    next_of(|_| true)
}

/// Moves the clock on to `time`, and gives one of the threads whose time has then come.
pub(super) fn advance_to(time: Duration) -> Option<ThreadId> {
    TIMERS.with(|Timers { now, pending, .. }| {
        *now = time.max(*now);
        pending.pop_if(|timer| timer.due <= *now).map(|timer| timer.thread)
    })
}

/// Every thread has had its chance to run.
pub(super) fn fell_idle() {
    TIMERS.with(|timers| {
        if timers.pending.iter().all(|timer| timer.is_short) {
            timers.recent_delay = Duration::ZERO;
        }
    });
}

/// Whether the clock may reach `time` while threads that could run are held up.
pub(super) fn may_delay_until(time: Duration) -> bool {
    TIMERS.with(|timers| {
        let mut passed = timers.pending.iter().rev().take_while(|timer| timer.due <= time);
        timers.recent_delay + time.saturating_sub(timers.now) < timers.max_delay
            && passed.all(|timer| timer.is_short)
    })
}

/// Counts the time from now until `time` as a delay, and says how long it is.
pub(super) fn count_delay(time: Duration) -> Duration {
    TIMERS.with(|timers| {
        let delay = time.saturating_sub(timers.now);
        timers.recent_delay += delay;
        timers.total_delay += delay;
        delay
    })
}
