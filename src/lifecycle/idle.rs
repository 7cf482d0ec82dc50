//! Which idle workers to wake after a transition.
//!
//! Each queued job needs a worker that is on its way: one that is spinning, or a sleeper that has
//! been notified. A transition wakes at most one sleeper. The worker that then claims a job makes a
//! transition of its own, so a burst of jobs reaches every worker (L2).

use super::table::Demand;

/// Spinners all take the lock for each new job, so more than a few would only contend for it.
const MAX_SPINNERS: usize = 4;

/// Who made a transition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Caller {
    /// Usually the event loop. It wakes a sleeper only if no other is waking, so that a burst of
    /// submissions costs it one system call.
    Client,
    /// It wakes a sleeper even if another is waking. The kernel may have queued that one behind
    /// this worker, while another core has nothing to do.
    Worker,
}

/// The signals to send to idle workers once the lock has been released.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Wakeup {
    Nobody,
    Spinners,
    OneSleeper,
    /// The spinners and every sleeper, so that they exit.
    Everybody,
}

/// The workers that have no job. Lives under the lifecycle's lock.
#[derive(Debug, Default)]
pub(super) struct Idle {
    spinners: usize,
    /// The spinners have been told to stop since the last of them began.
    interrupted: bool,
    /// Workers inside the condition variable's wait. Only they change the count.
    sleepers: usize,
    /// Sleepers that have been notified and have not left the wait. A spurious wakeup makes this
    /// too low, which costs a needless notification. It is never too high.
    waking: usize,
    /// The workers have been told to exit. None spins or sleeps after that.
    dismissed: bool,
}

impl Idle {
    /// Decides whom to wake for `demand`, and notes that the caller will do so.
    #[inline]
    pub(super) fn wakeup_for(&mut self, demand: Demand, caller: Caller) -> Wakeup {
        let may_wake =
            self.sleepers > self.waking && (self.waking == 0 || caller == Caller::Worker);
        match demand {
            Demand::Work { .. } if self.spinners > 0 && !self.interrupted => {
                self.interrupted = true;
                Wakeup::Spinners
            }
            Demand::Work { queued } if may_wake && queued > self.spinners + self.waking => {
                self.waking += 1;
                Wakeup::OneSleeper
            }
            Demand::Exit if !self.dismissed => {
                self.dismissed = true;
                Wakeup::Everybody
            }
            _ => Wakeup::Nobody,
        }
    }

    pub(super) fn may_spin(&self) -> bool {
        self.spinners < MAX_SPINNERS
    }

    pub(super) fn begin_spin(&mut self) {
        self.spinners += 1;
        self.interrupted = false;
    }

    pub(super) fn end_spin(&mut self) {
        self.spinners -= 1;
    }

    pub(super) fn begin_sleep(&mut self) {
        self.sleepers += 1;
    }

    pub(super) fn end_sleep(&mut self) {
        self.sleepers -= 1;
        self.waking = self.waking.saturating_sub(1);
    }
}
