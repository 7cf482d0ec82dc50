//! Which idle worker to rouse after a transition.
//!
//! At most one worker is on its way to the queue at a time. When it claims a job, that transition
//! asks again and rouses the next, so a burst costs the submitter one system call and still gets
//! every worker going (L2).

use super::table::Demand;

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
    /// If not, it finds the work when its spin ends.
    pub(super) spinner: bool,
    /// If not, one of them is standing by and will wake by itself.
    pub(super) sleepers: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
enum Spin {
    #[default]
    Nobody,
    Spinning,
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
            Demand::Work if self.spin == Spin::Spinning && hurry.spinner => {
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

    pub(super) fn begin_spin(&mut self) {
        self.spin = Spin::Spinning;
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
