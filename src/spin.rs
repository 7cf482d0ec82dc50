//! A brief, yielding spin before a thread sleeps.
//!
//! Waking a thread on another core takes tens of microseconds, which is longer than most jobs. A
//! spin hides that, but burns CPU if nothing comes, so each miss doubles the number of waits that
//! go straight to sleep. A trickle of jobs ends up spinning once in [`MAX_BACKOFF`] waits.

use crate::host::Host;
use std::time::Duration;

const MAX_BACKOFF: u16 = 256;

/// A wait this much longer than its window gave a time slice away to another process.
const LOST_SLICE: Duration = Duration::from_millis(1);

/// Gives a value cache lines of its own, so that a spin does not disturb its neighbours. Apple
/// silicon's lines are this long, and x86 fetches them in pairs.
#[repr(align(128))]
pub(crate) struct Apart<T>(pub(crate) T);

/// One thread's record of whether spinning has been paying off.
#[derive(Debug, Clone)]
pub(crate) struct Spinner {
    window: Duration,
    backoff: u16,
    skips_left: u16,
}

impl Spinner {
    pub(crate) fn new(window: Duration) -> Self {
        Self { window, backoff: 0, skips_left: 0 }
    }

    pub(crate) fn window(&self) -> Duration {
        self.window
    }

    /// Whether this wait should begin with a spin.
    pub(crate) fn is_due(&mut self) -> bool {
        let due = self.skips_left == 0 && !self.window.is_zero();
        self.skips_left = self.skips_left.saturating_sub(1);
        due
    }

    /// Yields until `ready` says so or the window ends. Work that `was_coming` all along makes the
    /// wait worth while even then, unless a yield gave a whole time slice away.
    pub(crate) fn spin<H: Host>(
        &mut self,
        mut ready: impl FnMut() -> bool,
        was_coming: impl FnOnce() -> bool,
    ) {
        let began = H::now();
        while !ready() {
            H::yield_now();
            if let Some(over) = H::now().duration_since(began).checked_sub(self.window) {
                if was_coming() && over < LOST_SLICE {
                    break;
                }
                self.backoff = (self.backoff * 2).clamp(1, MAX_BACKOFF);
                self.skips_left = self.backoff;
                return;
            }
        }
        self.backoff = 0;
    }
}
