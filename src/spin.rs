//! A brief, yielding spin before a thread sleeps.
//!
//! Waking a thread on another core takes tens of microseconds, which is longer than most jobs. A
//! spin hides that, but burns CPU if nothing comes, so each miss doubles the number of waits that
//! go straight to sleep. A trickle of jobs ends up spinning once in [`MAX_BACKOFF`] waits.

use crate::host::Host;
use std::time::Duration;

const MAX_BACKOFF: u16 = 256;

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

    /// Whether this wait should begin with a spin.
    pub(crate) fn is_due(&mut self) -> bool {
        let due = self.skips_left == 0 && !self.window.is_zero();
        self.skips_left = self.skips_left.saturating_sub(1);
        due
    }

    /// Yields until `ready` says so or the window ends.
    pub(crate) fn spin<H: Host>(&mut self, mut ready: impl FnMut() -> bool) {
        let began = H::now();
        while !ready() {
            H::yield_now();
            // A yield that gave a whole time slice away counts as a miss, whatever came meanwhile.
            if H::now().duration_since(began) >= self.window {
                self.backoff = (self.backoff * 2).clamp(1, MAX_BACKOFF);
                self.skips_left = self.backoff;
                return;
            }
        }
        self.backoff = 0;
    }
}
