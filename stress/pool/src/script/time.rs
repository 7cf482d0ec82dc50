//! The lengths of time in a script, from a nanosecond to the largest `Instant`.

use super::shrink::Nth;
use crate::catalogue::Extent;
use crate::hosts::{FAR, FOREVER, LabHost, saturating_add};
use joggle_engine::Stream;
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

/// The unit of ordinary times, in which deadlines and sleeps race with each other.
pub(crate) const TICK: Duration = Duration::from_micros(100);
pub(crate) const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A length of time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Time {
    Ticks(u8),
    Exact(Duration),
    /// As a deadline, one that has already passed. As a wait, none.
    Past {
        seconds_ago: u8,
    },
}

impl Time {
    /// Any time at all. Half are within a few ticks of overflowing an integer in some unit.
    pub(crate) fn wide(stream: &mut Stream) -> Self {
        let nanos = match stream.below(16) {
            0 => return Self::Exact(Duration::MAX),
            1 => return Self::Past { seconds_ago: stream.below(60) as u8 },
            2..8 => (u128::from(stream.word() | 1 << 63) << 29) >> stream.below(93),
            _ => {
                let unit: u128 = *stream.pick(&[1, 1000, 1_000_000, 1_000_000, 1_000_000_000]);
                let overflow = unit << stream.pick(&[0, 8, 15, 16, 31, 31, 32, 32, 63, 64]);
                let offset = *stream.pick(&[0, 1, unit, TICK.as_nanos(), 5 * TICK.as_nanos()]);
                if stream.one_in(3) { overflow.saturating_sub(offset) } else { overflow + offset }
            }
        };
        Self::Exact(Duration::from_nanos_u128(nanos.min(Duration::MAX.as_nanos())))
    }

    pub(crate) fn duration(self) -> Duration {
        match self {
            Self::Ticks(ticks) => TICK * ticks.into(),
            Self::Exact(duration) => duration,
            Self::Past { .. } => Duration::ZERO,
        }
    }

    /// How long a thread waits when the script has it wait for this long. On a real clock, a long
    /// wait is cut short.
    pub(crate) fn wait<H: LabHost>(self) -> Duration {
        match self.duration() {
            long if !H::IS_SIMULATED && long > LONGEST_REAL_WAIT => 10 * TICK,
            duration => duration.min(FOREVER),
        }
    }

    /// The deadline that is this long after `now`, or the largest `Instant`. On a real clock, one
    /// that is too far to wait for is put far enough that it cannot pass during the run.
    pub(crate) fn deadline<H: LabHost>(self, now: Instant) -> Instant {
        let length = match (self, self.duration()) {
            (Self::Past { seconds_ago }, _) => {
                return now.checked_sub(Duration::from_secs(seconds_ago.into())).unwrap_or(now);
            }
            (_, long) if !H::IS_SIMULATED && long > LONGEST_REAL_WAIT => long.max(2 * FAR),
            (_, duration) => duration,
        };
        let deadline = saturating_add(now, length);
        if let Self::Exact(_) = self {
            H::measure(Extent::Deadline, (deadline - now).as_secs());
        }
        deadline
    }

    /// Offers to make an exact time ordinary, and then to round it and to halve it.
    pub(crate) fn simplify(&mut self, nth: &mut Nth) -> bool {
        let Self::Exact(exact) = *self else { return false };
        let (secs, is_long) = (exact.as_secs(), exact.as_secs() > 1);
        nth.set(self, Self::Ticks(1))
            || (is_long && nth.set(self, Self::Exact(Duration::from_secs(secs.isqrt()))))
            || (is_long && nth.set(self, Self::Exact(Duration::from_secs(secs / 2))))
            || (is_long && nth.set(self, Self::Exact(Duration::from_secs(secs))))
    }
}

/// The longest time that [`Time::Ticks`] can give, rounded up.
const LONGEST_REAL_WAIT: Duration = Duration::from_millis(26);
