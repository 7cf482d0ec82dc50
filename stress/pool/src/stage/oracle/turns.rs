//! A turn keeps to its quota, and another is due at once only if there is work for it (S2).

use super::entry::{Interest, Progress, Turns};
use super::model::Model;
use crate::catalogue::Probe;
use crate::check::{Checked, require};
use crate::ledger::Job;
use joggle_engine::TaskId;

impl Model {
    pub(super) fn count_notice(&mut self) {
        (self.turns.notices, self.turns.idle) = (self.turns.notices + 1, 0);
    }

    pub(crate) fn set_quota(&mut self, quota: u8) {
        self.build.quota = quota;
    }

    pub(crate) fn turn_begins(&mut self) {
        self.turns = Turns { is_under_way: true, idle: self.turns.idle, ..Turns::default() };
        self.begun_before_call = self.begun;
    }

    /// A waker runs: that of a future, or with no `job` an actor's or the driver's.
    pub(crate) fn woken(&mut self, job: Option<Job>, thread: TaskId) -> Checked {
        let is_on_loop = self.thread == Some(thread);
        require!(is_on_loop, "S5", "woken-off-stage", "A waker runs off the stage's thread.");
        let Some(entry) = job.map(|job| &self.entries[job.0]) else { return Ok(()) };
        // A future whose job has not run may also be woken by its deadline or by a shutdown.
        let awaits_only_room = entry.deadline.is_none() && !self.halting;
        match entry.progress {
            _ if entry.interest != Interest::Wanted || !self.turns.is_under_way => {}
            Progress::Ended(_) => self.count_notice(),
            Progress::Unstarted if awaits_only_room => self.turns.calls += 1,
            Progress::Unstarted | Progress::Running(_) => {}
        }
        Ok(())
    }

    /// `routed` is the turn's own count of notices, where it gives one.
    pub(crate) fn turn_ends(&mut self, routed: Option<usize>, released: bool) -> Checked {
        let Turns { notices, calls, .. } = self.turns;
        self.turns.is_under_way = false;
        // A release wakes everyone.
        if released && !self.is_released {
            return Ok(());
        }
        let (quota, notices) = (usize::from(self.build.quota), notices.max(routed.unwrap_or(0)));
        require!(
            notices.max(calls) <= quota,
            "S2",
            "over-quota",
            "One turn served {} waiters of a kind, with a quota of {quota}.",
            notices.max(calls)
        );
        let is_cut = !self.is_released || notices == 0;
        require!(is_cut, "S5", "routed-after-release", "A turn routed a notice after the release.");
        self.turns.notices = notices;
        self.reached.mark(Probe::QuotaReached, notices == quota && quota > 1);
        self.reached.mark(Probe::WakesCollapsed, notices > 1);
        self.reached.mark(Probe::WokenForSlot, calls > 0);
        Ok(())
    }

    /// Whether the last turn showed no work.
    pub(crate) fn was_idle(&self) -> bool {
        self.turns.notices + self.turns.calls == 0
    }

    pub(super) fn filled_its_quota(&self) -> bool {
        self.turns.notices.max(self.turns.calls) >= self.build.quota.into()
    }

    /// After an idle turn, the stage has said whether the next one `is_due` at once.
    pub(crate) fn after_idle_turn(&mut self, is_due: bool) -> Checked {
        self.turns.idle = if is_due { self.turns.idle + 1 } else { 0 };
        // Each job has a few transitions, and each may cause one turn with no visible work.
        require!(
            self.turns.idle <= 4 * (1 + self.entries.len()),
            "S2",
            "busy-polling",
            "The stage asks for turn after turn, and has nothing to do in them."
        );
        Ok(())
    }
}
