//! Time slices, and the passing of time while threads run.
//!
//! A strategy may starve a thread, and a program may spin until that thread acts. So a thread that
//! has used up its time slice is preempted until every other has been too, or has blocked. That
//! ends a *round*, and moves the clock on by about what a real machine would have taken.
//!
//! A run is searched for its first [`SEARCH_BUDGET`] steps. After that threads change only when
//! they block or are preempted, which is far quicker. Their slices then have random lengths, so
//! that two loops cannot stay in step for ever, with one never finding a lock free.

use super::ThreadId;
use crate::global::Global;
use joggle_engine::Seed;
use std::time::Duration;

/// What the costlier things count as, in steps.
pub(crate) mod cost {
    pub(crate) const YIELD: u64 = 16;
    pub(crate) const BLOCK: u64 = 32;
    pub(crate) const FAULT: u64 = 256;
}

pub(super) const SEARCH_BUDGET: u64 = 1_000_000;
/// The time slices of a search. Each run has one of them.
pub(super) const QUANTA: [u64; 4] = [500, 4_000, 4_000, 40_000];
/// What a step takes. It is about the least that a real one does, so that work seldom outlasts a
/// timeout which it would meet on a real machine.
const STEP_NANOS: u64 = 10;
/// After this many steps each takes this long, as in unoptimised code. A test that spins through
/// seconds of sleep then ends sooner.
const LONG_RUN: (u64, u64) = (20_000_000, 60);
/// After this many steps in which nothing has changed, the threads are taken to be spinning.
const SPINNING: u64 = 2_000;
/// While they spin and read the clock, each round adds this part of the time that they have spun.
const CLOCK_WATCH_DIVISOR: u32 = 32;

/// What a thread does before its next step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    AskStrategy,
    GoOn,
    Preempt,
}

#[derive(Default, Clone, Copy)]
struct Account {
    /// The round that `slice` is for.
    round: u64,
    slice: u64,
    /// Steps that the clock does not show yet.
    unbilled: u64,
    processor_time: Duration,
}

struct Fairness {
    seed: Seed,
    draws: u64,
    quantum: u64,
    /// The longest random slice is 2 to this power. `None` while slices are the quantum.
    slice_bits: Option<u32>,
    /// Steps so far, by cost.
    spent: u64,
    /// What `spent` was when something last changed.
    last_change: u64,
    /// How long the threads have spun and read the clock since then.
    watched_for: Duration,
    has_read_clock: bool,
    round: u64,
    accounts: Vec<Account>,
    /// The threads that have run in this round.
    ran: Vec<ThreadId>,
}

static FAIRNESS: Global<Fairness> = Global::unset();

pub(super) fn begin(seed: Seed, quantum: usize) {
    FAIRNESS.set(Fairness {
        seed,
        draws: 0,
        quantum: QUANTA[quantum],
        slice_bits: None,
        spent: 0,
        last_change: 0,
        watched_for: Duration::ZERO,
        has_read_clock: false,
        round: 1,
        accounts: Vec::with_capacity(8),
        ran: Vec::with_capacity(8),
    });
}

impl Fairness {
    fn is_spinning(&self) -> bool {
        self.spent - self.last_change > SPINNING
    }

    /// Takes the time of the steps of `thread` that the clock does not show yet.
    fn take_unbilled(&mut self, thread: ThreadId) -> Duration {
        let step = if self.spent > LONG_RUN.0 { LONG_RUN.1 } else { STEP_NANOS };
        Duration::from_nanos(std::mem::take(&mut self.accounts[thread.index()].unbilled) * step)
    }

    #[cold]
    fn grant_slice(&mut self, thread: ThreadId) {
        let slice = match self.slice_bits.or(self.is_spinning().then_some(6)) {
            None => self.quantum,
            Some(most_bits) => {
                self.draws += 1;
                let luck = self.seed.for_run(self.draws).0;
                1 + (luck >> 8) % (2 << (luck % u64::from(most_bits)))
            }
        };
        let account = &mut self.accounts[thread.index()];
        (account.round, account.slice) = (self.round, slice);
        self.ran.push(thread);
    }
}

pub(super) fn add_thread() {
    FAIRNESS.with(|fairness| fairness.accounts.push(Account::default()));
}

/// Counts steps of `thread`.
#[inline(always)]
pub(super) fn charge(thread: ThreadId, cost: u64) -> Turn {
    FAIRNESS.with(|fairness| {
        if fairness.accounts[thread.index()].round != fairness.round {
            fairness.grant_slice(thread);
        }
        fairness.spent += cost;
        let is_spinning = fairness.is_spinning();
        let account = &mut fairness.accounts[thread.index()];
        account.unbilled += cost;
        account.slice = account.slice.saturating_sub(cost);
        if account.slice == 0 || (is_spinning && account.slice > SPINNING) {
            Turn::Preempt
        } else if fairness.slice_bits.is_none() && !is_spinning {
            Turn::AskStrategy
        } else {
            Turn::GoOn
        }
    })
}

/// Steps so far, by cost.
pub(crate) fn spent() -> u64 {
    FAIRNESS.with(|fairness| fairness.spent)
}

/// Something that another thread could see has changed.
#[inline]
pub(crate) fn note_change() {
    FAIRNESS.with(|fairness| fairness.last_change = fairness.spent);
}

/// Sets the slices of the next round. They are short while `progress` is sampling the threads.
pub(super) fn set_slices(is_searching: bool, is_sampling: bool) {
    FAIRNESS.with(|fairness| {
        fairness.slice_bits = is_sampling.then_some(6).or((!is_searching).then_some(13));
    });
}

/// `thread` is about to read a clock. Says by how much its steps must first move that.
pub(super) fn bill(thread: ThreadId) -> Duration {
    FAIRNESS.with(|fairness| {
        fairness.has_read_clock = true;
        let time = fairness.take_unbilled(thread);
        fairness.accounts[thread.index()].processor_time += time;
        time
    })
}

/// The time for which `thread` has run, or all threads together.
pub(crate) fn processor_time(thread: Option<ThreadId>) -> Duration {
    FAIRNESS.with(|Fairness { accounts, .. }| match thread {
        Some(thread) => accounts[thread.index()].processor_time,
        None => accounts.iter().map(|account| account.processor_time).sum(),
    })
}

/// Ends a round, and says how long it took with the threads side by side, up to `most`.
pub(super) fn end_round(most: Duration) -> Duration {
    FAIRNESS.with(|fairness| {
        // A loop that waits for the clock by reading it would take as long as on a real machine.
        let is_watching = std::mem::take(&mut fairness.has_read_clock) && fairness.is_spinning();
        let watched = if is_watching { fairness.watched_for } else { Duration::ZERO };
        let mut longest = Duration::ZERO;
        while let Some(thread) = fairness.ran.pop() {
            let time = fairness.take_unbilled(thread).max(watched / CLOCK_WATCH_DIVISOR).min(most);
            let account = &mut fairness.accounts[thread.index()];
            account.processor_time = account.processor_time.saturating_add(time);
            longest = longest.max(time);
        }
        fairness.round += 1;
        let least = Duration::from_nanos(SPINNING * STEP_NANOS);
        fairness.watched_for = match fairness.is_spinning() {
            true => fairness.watched_for.saturating_add(longest).max(least),
            false => Duration::ZERO,
        };
        longest
    })
}
