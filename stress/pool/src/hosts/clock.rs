//! The constants of the hosts' clocks.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// How long a yield takes on a virtual clock, so that a spin ends.
pub const YIELD: Duration = Duration::from_micros(20);

/// How far the clock moves in the `clock` fault.
pub(crate) const CLOCK_JUMP: Duration = Duration::from_micros(100);

/// No run on a real clock lasts this long, so a timer further away than this never ends there.
pub(crate) const FAR: Duration = Duration::from_secs(60 * 60);

/// The longest that a virtual clock jumps: 1,169 years, or twice what 64 bits of nanoseconds hold.
pub(crate) const FOREVER: Duration = Duration::from_nanos_u128(1 << 65);

static LARGEST: LazyLock<Instant> = LazyLock::new(|| {
    let lengths = (0..94).rev().map(|bits| Duration::from_nanos_u128(1 << bits));
    lengths.fold(Instant::now(), |instant, length| instant.checked_add(length).unwrap_or(instant))
});

/// Where a virtual clock starts. It is a fixed distance from the largest `Instant`, so that a
/// deadline which saturates is the same in every process.
pub static ORIGIN: LazyLock<Instant> = LazyLock::new(|| {
    LARGEST.checked_sub(Duration::from_secs((1 << 63) - (1 << 20))).unwrap_or_else(Instant::now)
});

/// `instant + length`, or the largest `Instant` if that overflows.
pub fn saturating_add(instant: Instant, length: Duration) -> Instant {
    instant.checked_add(length).unwrap_or_else(|| *LARGEST)
}

/// Whether a thread that must wake by `due` will, given the earliest `timer` that any thread has.
pub(crate) fn wakes_in_time(timer: Option<Instant>, due: Instant, now: Instant) -> bool {
    timer.is_some_and(|timer| timer <= due) || due - now > FOREVER
}
