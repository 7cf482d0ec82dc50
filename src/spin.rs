//! A short spin before a thread sleeps.
//!
//! Waking a sleeping thread on another core takes tens of microseconds, which is longer than many
//! jobs. A spin avoids that delay, but wastes CPU if nothing arrives. So each spin that fails
//! doubles the number of waits that go straight to sleep, up to [`MAX_BACKOFF`].

use crate::host::Host;
use std::time::Duration;

const MAX_BACKOFF: u16 = 256;

/// A spin that overruns its window by this much has yielded a whole time slice to another thread.
/// Sleeping would have been quicker, so it counts as a failure.
const TIME_SLICE: Duration = Duration::from_millis(1);

/// Gives a value cache lines of its own, so that spinning on it does not slow its neighbours. Apple
/// silicon's lines are this long, and x86 fetches them in pairs.
#[repr(align(128))]
pub(crate) struct CachePadded<T>(pub(crate) T);

/// One thread's record of whether its recent spins succeeded.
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

    /// Spins until `ready` is true or the window ends.
    pub(crate) fn spin<H: Host>(&mut self, ready: impl Fn() -> bool) {
        let began = H::now();
        while !ready() {
            H::spin_once();
            if let Some(overrun) = H::now().duration_since(began).checked_sub(self.window) {
                // The thread that this one yielded to may have done the awaited work.
                if overrun < TIME_SLICE && ready() {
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
