//! Which idle worker to rouse after a transition.
//!
//! At most one worker is on its way to the queue at a time. When it claims a job, that transition
//! asks again and rouses the next, so a burst costs the submitter one system call and still gets
//! every worker going (L2).

use super::solo::LONGEST_TRIAL;
use super::table::Demand;
use std::time::Duration;

/// The signal that a transition owes to the workers once it has let go of the lock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Rouse {
    Nobody,
    Spinner,
    OneSleeper,
    Everybody,
}

/// Whom queued work is worth disturbing.
#[derive(Debug, Clone, Copy)]
pub(super) struct Hurry {
    /// If not, and its spin is a short one, it finds the work when that ends.
    pub(super) spinner: bool,
    /// If not, one of them is standing by and will wake by itself.
    pub(super) sleepers: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
enum Spin {
    #[default]
    Nobody,
    Short,
    Long,
    Called,
}

/// Lives under the lifecycle's lock.
#[derive(Debug, Default)]
pub(super) struct Idle {
    /// Workers inside the condition variable's wait. Only they change the count.
    sleepers: usize,
    /// A sleeper has been notified, and none has come out since.
    waking: bool,
    spin: Spin,
    dismissed: bool,
}

impl Idle {
    #[inline]
    pub(super) fn rouse(&mut self, demand: Demand, hurry: Hurry) -> Rouse {
        match demand {
            Demand::Work
                if self.spin == Spin::Long || (self.spin == Spin::Short && hurry.spinner) =>
            {
                self.spin = Spin::Called;
                Rouse::Spinner
            }
            Demand::Work if !hurry.sleepers => Rouse::Nobody,
            Demand::Work if self.spin == Spin::Nobody && self.sleepers > 0 && !self.waking => {
                self.waking = true;
                Rouse::OneSleeper
            }
            // A spinner gives up by itself, and nobody sleeps once the demand is to leave.
            Demand::Leave if self.sleepers > 0 && !self.dismissed => {
                self.dismissed = true;
                Rouse::Everybody
            }
            _ => Rouse::Nobody,
        }
    }

    /// Whether the caller may spin. One worker at a time does.
    pub(super) fn spin_is_free(&self) -> bool {
        self.spin == Spin::Nobody
    }

    pub(super) fn begin_spin(&mut self, window: Duration) {
        self.spin = if window > LONGEST_TRIAL { Spin::Long } else { Spin::Short };
    }

    pub(super) fn end_spin(&mut self) {
        self.spin = Spin::Nobody;
    }

    pub(super) fn begin_sleep(&mut self) {
        self.sleepers += 1;
    }

    pub(super) fn end_sleep(&mut self) {
        self.sleepers -= 1;
        self.waking = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_never_waits_out_a_long_spin() {
        let unhurried = Hurry { spinner: false, sleepers: false };
        for (window, rouse) in [(LONGEST_TRIAL, Rouse::Nobody), (Duration::MAX, Rouse::Spinner)] {
            let mut idle = Idle::default();
            idle.begin_spin(window);
            assert_eq!(idle.rouse(Demand::Work, unhurried), rouse);
        }
    }
}
