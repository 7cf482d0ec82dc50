//! Tells threads that only poll from threads that are getting somewhere.
//!
//! Now and then a *window* of steps is sampled under a fair, random schedule. At each step the
//! thread's stack and registers are hashed, and at some the statics and the heap. A counter, once
//! it has moved, never lets an old state come back. So if in the window's last quarter each thread
//! and the shared memory return to a state from its first, and no data has moved through the
//! system in between, the threads are going round in circles.

use super::{ThreadId, threads};
use crate::global::{Global, Word};
use crate::machine::{fiber, gate, heap, objects};
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use std::hash::Hasher;
use std::ops::Range;

/// The step at which the first window opens: if a thread waits for the clock, and if none does.
const FIRST_WINDOW: (u64, u64) = (8_000, 50_000);
const STEPS_PER_THREAD: u64 = 256;
/// The length of a window that can prove a livelock.
const LONG_WINDOW: u64 = 200_000;
/// How often shared memory is hashed in a quarter of a short window, and of a long one.
const SHARED_SAMPLES: (u64, u64) = (4, 32);
/// Hashing this many bytes takes about as long as a step.
const BYTES_PER_STEP: u64 = 256;
/// A thread that waits with a timeout keeps readings of the clock on its stack, which are always
/// new. After this many timeouts, more than a real test has time for, stacks are left out.
const ENDLESS_TIMEOUTS: u64 = 1_000_000;

/// What a window has shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Polling {
    /// The threads only poll, as far as a short window shows.
    Likely,
    Certain,
    /// The same, but they read the clock, so they may give up at some deadline.
    UntilSomeDeadline,
}

#[derive(Default)]
struct Window {
    quarter: u64,
    steps: u64,
    is_long: bool,
    ignores_stacks: bool,
    /// The states of the first quarter.
    early: FxHashSet<u64>,
    /// The threads that have run since, and whether each has come back to one in the last quarter.
    has_returned: FxHashMap<ThreadId, bool>,
    has_shared_returned: bool,
    /// The threads that have gone to sleep.
    slept: FxHashSet<ThreadId>,
    has_progress: bool,
}

/// How a thread stood when a window last saw it go to sleep.
#[derive(Clone, Copy)]
struct Sleep {
    stack: u64,
    shared: u64,
    /// Whether it had stood just so the time before.
    is_repeated: bool,
}

#[derive(Default)]
struct Progress {
    /// No window opens before this step.
    next_window: u64,
    wants_long_window: bool,
    timeouts: u64,
    window: Option<Window>,
    /// Of the threads that have not slept outside a window since.
    sleeps: FxHashMap<ThreadId, Sleep>,
}

static PROGRESS: Global<Progress> = Global::unset();
static IS_SAMPLING: Word<bool> = Word::new(false);

pub(super) fn begin() {
    PROGRESS.set(Progress::default());
    IS_SAMPLING.set(false);
}

#[inline(always)]
pub(super) fn is_sampling() -> bool {
    IS_SAMPLING.get()
}

fn in_window(action: impl FnOnce(&mut Window)) {
    if is_sampling() {
        PROGRESS.with(|progress| progress.window.as_mut().map(action));
    }
}

/// Something has changed that is not in the program's memory, such as a file or a pipe.
pub(crate) fn note_outside_change() {
    in_window(|window| window.has_progress = true);
}

pub(super) fn note_clock_reading() {
    in_window(|window| window.has_progress |= !window.ignores_stacks);
}

pub(super) fn note_timeout() {
    PROGRESS.with(|progress| progress.timeouts += 1);
}

fn hash(salt: usize, ranges: impl IntoIterator<Item = Range<usize>>) -> u64 {
    let mut hasher = FxHasher::with_seed(salt);
    for range in ranges.into_iter().filter(|range| !range.is_empty()) {
        // SAFETY: each range is mapped, and the program is not running.
        hasher.write(unsafe { std::slice::from_raw_parts(range.start as *const u8, range.len()) });
    }
    hasher.finish()
}

fn hash_own_stack() -> u64 {
    let fiber = threads::own_fiber();
    let stack = gate::program_stack_pointer()..fiber::stack(fiber).end;
    hash(threads::current().index() + 1, [stack, fiber::locals(fiber)])
}

fn shared_memory() -> impl Iterator<Item = Range<usize>> {
    objects::loaded().program_data.iter().cloned().chain(heap::used())
}

/// This thread is going to sleep with a timeout. A thread that polls between long sleeps takes too
/// few steps for one window to judge it, so each such sleep is compared with its last.
pub(super) fn note_sleep() {
    let me = threads::current();
    PROGRESS.with(|Progress { window, sleeps, .. }| match window {
        None => _ = sleeps.remove(&me),
        Some(window) if window.is_long || window.slept.contains(&me) => {}
        Some(window) => {
            window.slept.insert(me);
            let (stack, shared) = (hash_own_stack(), hash(0, shared_memory()));
            let is_repeated =
                sleeps.get(&me).is_some_and(|it| (it.stack, it.shared) == (stack, shared));
            sleeps.insert(me, Sleep { stack, shared, is_repeated });
        }
    });
}

/// Whether this thread has last woken only to go back to the same sleep.
pub(super) fn polls_between_sleeps(thread: ThreadId) -> bool {
    PROGRESS.with(|progress| progress.sleeps.get(&thread).is_some_and(|sleep| sleep.is_repeated))
}

/// Whether a long window is open, in which such threads should be woken as often as can be.
pub(super) fn is_confirming() -> bool {
    PROGRESS.with(|progress| progress.window.as_ref().is_some_and(|window| window.is_long))
}

#[cold]
pub(super) fn sample() {
    let me = threads::current();
    in_window(|window| {
        let samples = if window.is_long { SHARED_SAMPLES.1 } else { SHARED_SAMPLES.0 };
        let is_shared_due = window.steps.is_multiple_of(window.quarter / samples);
        let own_state = || if window.ignores_stacks { me.index() as u64 } else { hash_own_stack() };
        match window.steps / window.quarter {
            _ if window.has_progress => {}
            0 => {
                let shared = is_shared_due.then(|| hash(0, shared_memory()));
                window.early.extend([own_state()].into_iter().chain(shared));
            }
            1 | 2 => _ = window.has_returned.insert(me, false),
            _ => {
                let has_returned = window.has_returned.entry(me).or_default();
                *has_returned = *has_returned || window.early.contains(&own_state());
                window.has_shared_returned = window.has_shared_returned
                    || (is_shared_due && window.early.contains(&hash(0, shared_memory())));
            }
        }
        window.steps += 1;
    });
}

/// Opens a window if one is due. `awake` is how many threads are not blocked.
pub(super) fn consider_window(spent: u64, awake: usize, has_timer: bool) {
    let first = if has_timer { FIRST_WINDOW.0 } else { FIRST_WINDOW.1 };
    PROGRESS.with(|progress| {
        if !is_sampling() && spent >= first.max(progress.next_window) {
            let is_long = std::mem::take(&mut progress.wants_long_window);
            let length =
                STEPS_PER_THREAD * (awake as u64 + 1) + if is_long { LONG_WINDOW } else { 0 };
            let ignores_stacks = progress.timeouts >= ENDLESS_TIMEOUTS;
            let window =
                Window { quarter: length / 4, is_long, ignores_stacks, ..Window::default() };
            progress.window = Some(window);
            IS_SAMPLING.set(true);
        }
    });
}

/// Closes the window if it is over. If the threads only poll, says so, gives those that do, and has
/// the next window open at once. `awake` are the threads that are not blocked.
pub(super) fn close_window(
    spent: u64,
    mut awake: impl Iterator<Item = ThreadId>,
) -> Option<(Polling, Vec<ThreadId>)> {
    PROGRESS.with(|progress| {
        let window = progress.window.take_if(|it| it.has_progress || it.steps >= 4 * it.quarter)?;
        IS_SAMPLING.set(false);
        let only_polls = !window.has_progress
            && window.has_shared_returned
            && window.has_returned.values().all(|&has_returned| has_returned)
            && awake.all(|thread| window.has_returned.contains_key(&thread));
        if !only_polls {
            // Only the run's own blocks count, since start-up's depend on the environment.
            let hashed = heap::used()[1].len() as u64 * 2 * SHARED_SAMPLES.0;
            progress.next_window = spent + (spent / 2).max(hashed / BYTES_PER_STEP);
            return None;
        }
        let polling = match (window.ignores_stacks, window.is_long) {
            (true, _) => Polling::UntilSomeDeadline,
            (false, true) => Polling::Certain,
            (false, false) => Polling::Likely,
        };
        Some((polling, window.has_returned.into_keys().collect()))
    })
}

/// Has the next window be long enough to be [`Polling::Certain`].
pub(super) fn confirm() {
    PROGRESS.with(|progress| progress.wants_long_window = true);
}
