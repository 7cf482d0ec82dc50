//! Tells threads that only poll from threads that are getting somewhere.
//!
//! Now and then a *window* of steps is sampled under a fair, random schedule. At each step the
//! thread's stack and registers are hashed, and at some the statics and the heap. A counter anywhere
//! gives new hashes for ever. So if the second half of a window brings none, and no data has moved
//! through the system, the threads are going round in circles.

use super::{ThreadId, threads};
use crate::global::{Global, Word};
use crate::machine::{fiber, gate, heap, objects};
use rustc_hash::{FxHashSet, FxHasher};
use std::hash::Hasher;
use std::ops::Range;

/// The step at which the first window opens: if a thread waits for the clock, and if none does.
const FIRST_WINDOW: (u64, u64) = (8_000, 50_000);
const STEPS_PER_THREAD: u64 = 256;
/// The length of a window that can prove a livelock.
const LONG_WINDOW: u64 = 200_000;
/// How often shared memory is hashed in the second half of a short window, and of a long one.
const SHARED_SAMPLES: (u64, u64) = (16, 128);
/// A thread that waits with a timeout keeps readings of the clock on its stack, which are always
/// new. After this many timeouts, more than a real test has time for, stacks are left out.
const ENDLESS_TIMEOUTS: u64 = 2_000_000;

/// What a window has shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Polling {
    /// The threads only poll, as far as a short window shows.
    Likely,
    Certain,
    /// The same, but they read the clock, so they may give up at some deadline.
    UntilSomeDeadline,
}

struct Window {
    length: u64,
    steps: u64,
    ignores_stacks: bool,
    hashes: FxHashSet<u64>,
    /// The threads that have run in the second half.
    seen: FxHashSet<ThreadId>,
    has_progress: bool,
}

#[derive(Default)]
struct Progress {
    /// No window opens before this step.
    next_window: u64,
    wants_long_window: bool,
    timeouts: u64,
    window: Option<Window>,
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
    in_window(|window| window.has_progress |= window.steps >= window.length / 2);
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

#[cold]
pub(super) fn sample() {
    let me = threads::current();
    let fiber = threads::own_fiber();
    in_window(|window| {
        window.steps += 1;
        if window.has_progress || window.steps > window.length {
            return;
        }
        let late = window.steps.checked_sub(window.length / 2);
        let stack = gate::program_stack_pointer()..fiber::stack(fiber).end;
        let is_new = !window.ignores_stacks
            && window.hashes.insert(hash(me.index() + 1, [stack, fiber::locals(fiber)]));
        let Some(late) = late else { return };
        window.seen.insert(me);
        window.has_progress |= is_new;
        let samples =
            if window.length >= LONG_WINDOW { SHARED_SAMPLES.1 } else { SHARED_SAMPLES.0 };
        if late.is_multiple_of(window.length / 2 / samples) {
            let shared = objects::loaded().program_data.iter().cloned().chain(heap::used());
            window.has_progress |=
                window.hashes.insert(hash(0, shared)) && late > window.length / 4;
        }
    });
}

/// Opens a window if one is due. `awake` is how many threads are not blocked.
pub(super) fn consider_window(spent: u64, awake: usize, has_timer: bool) {
    let first = if has_timer { FIRST_WINDOW.0 } else { FIRST_WINDOW.1 };
    PROGRESS.with(|progress| {
        if !is_sampling() && spent >= first.max(progress.next_window) {
            let short = STEPS_PER_THREAD * (awake as u64 + 1);
            progress.window = Some(Window {
                length: if progress.wants_long_window { LONG_WINDOW + short } else { short },
                steps: 0,
                ignores_stacks: progress.timeouts >= ENDLESS_TIMEOUTS,
                hashes: FxHashSet::default(),
                seen: FxHashSet::default(),
                has_progress: false,
            });
            IS_SAMPLING.set(true);
        }
    });
}

/// Closes the window if it is over. If the threads only poll, says so and gives those that do.
/// `awake` are the threads that are not blocked.
pub(super) fn close_window(
    spent: u64,
    mut awake: impl Iterator<Item = ThreadId>,
) -> Option<(Polling, FxHashSet<ThreadId>)> {
    PROGRESS.with(|progress| {
        let window = progress.window.take_if(|it| it.has_progress || it.steps >= it.length)?;
        IS_SAMPLING.set(false);
        let was_long = std::mem::take(&mut progress.wants_long_window);
        if window.has_progress || !awake.all(|thread| window.seen.contains(&thread)) {
            progress.next_window = spent + spent / 2;
            return None;
        }
        progress.next_window = spent + FIRST_WINDOW.0;
        let polling = match (window.ignores_stacks, was_long) {
            (true, _) => Polling::UntilSomeDeadline,
            (false, true) => Polling::Certain,
            (false, false) => Polling::Likely,
        };
        Some((polling, window.seen))
    })
}

/// Has the next window open at once, and be long enough to be [`Polling::Certain`].
pub(super) fn confirm() {
    PROGRESS.with(|progress| (progress.next_window, progress.wants_long_window) = (0, true));
}
