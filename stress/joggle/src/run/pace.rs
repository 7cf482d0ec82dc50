//! Fairness, the passing of time while threads run, and the budget of a run.
//!
//! A strategy may starve a thread, and a program may spin until that thread acts. So a thread that
//! has used up its *quantum* rests until every other has rested or blocked, which ends a *round*.
//!
//! Time jumps only when every thread is blocked, since tests sleep to let others settle. But a
//! thread may also spin until a sleeper wakes. So each round moves the clock on by about what a
//! real machine would take, and ever faster the longer the run goes without falling idle.

use super::ThreadId;
use super::op::Effect;
use joggle_engine::Stream;
use std::time::Duration;

/// What the costlier things count as, in steps.
pub(super) mod cost {
    pub(in crate::run) const YIELD: u64 = 16;
    pub(in crate::run) const BLOCK: u64 = 32;
    pub(in crate::run) const FAULT: u64 = 256;
}

/// What a step takes at first.
const STEP_NANOS: u128 = 20;
/// The steps in which the clock's speed doubles.
const DOUBLING: u64 = 100_000;
/// After this many steps in which nothing was written, the threads are taken to be spinning.
const SPINNING: u64 = 2_000;
/// How much sooner the clock speeds up while they are.
const SPIN_WEIGHT: u64 = 16;
/// After this many steps, threads change only by blocking and resting, which is far quicker.
const SEARCHED: u64 = 300_000;

pub(super) struct Pace {
    limit: u64,
    quantum: u64,
    /// Steps so far, by cost.
    pub(super) spent: u64,
    /// The same, since all threads were last blocked.
    busy: u64,
    /// The same, since anything was written.
    quiet: u64,
    /// The same, in this round, for each thread.
    used: Vec<u64>,
    pub(super) resting: Vec<ThreadId>,
    /// How often the strategy has had a choice of threads.
    pub(super) decisions: u64,
}

impl Pace {
    pub(super) fn new(limit: u64, stream: &mut Stream) -> Self {
        Self {
            limit,
            quantum: *stream.pick(&[500, 4_000, 4_000, 40_000]),
            spent: 0,
            busy: 0,
            quiet: 0,
            used: Vec::new(),
            resting: Vec::new(),
            decisions: 0,
        }
    }

    pub(super) fn admit(&mut self) {
        self.used.push(0);
    }

    #[inline]
    pub(super) fn charge(&mut self, thread: ThreadId, effect: Effect, cost: u64) {
        self.spent += cost;
        self.used[thread.index()] += cost;
        self.quiet = if effect == Effect::Write { 0 } else { self.quiet + cost };
        self.busy += if self.quiet > SPINNING { cost * SPIN_WEIGHT } else { cost };
    }

    pub(super) fn fell_idle(&mut self) {
        (self.busy, self.quiet) = (0, 0);
        self.used.fill(0);
    }

    #[inline]
    pub(super) fn must_rest(&self, thread: ThreadId) -> bool {
        self.used[thread.index()] >= self.quantum
    }

    #[inline]
    pub(super) fn has_just_written(&self) -> bool {
        self.quiet == 0
    }

    /// Whether the strategy is asked before each step.
    #[inline]
    pub(super) fn is_searching(&self) -> bool {
        self.spent < SEARCHED && self.quiet < SPINNING
    }

    /// Whether it is time for faults to stop, so that a run which only they prolong can end.
    pub(super) fn is_late(&self) -> bool {
        self.spent > self.limit / 10
    }

    #[inline]
    pub(super) fn is_over(&self) -> bool {
        self.spent > self.limit
    }

    pub(super) fn limit(&self) -> u64 {
        self.limit
    }

    /// Ends a round, and says how long it took.
    pub(super) fn end_round(&mut self) -> Duration {
        let steps: u64 = self.used.iter_mut().map(std::mem::take).sum();
        Duration::from_nanos_u128(
            (u128::from(steps) * STEP_NANOS) << (self.busy / DOUBLING).min(32),
        )
    }
}
