//! A turn keeps to its quota, and another is due at once only if there is work for it (S2).

use super::{Fate, Job, Model, Run};
use crate::oracle::{Checked, require};
use crate::probes::Probe;
use joggle_engine::TaskId;

#[derive(Debug, Default)]
pub(super) struct Turns {
    pub(super) is_under_way: bool,
    /// What the last one did: jobs that it told of, and futures that it called to try for a slot.
    notices: usize,
    calls: usize,
    /// How many in a row did nothing that could be seen, and yet did not let the loop sleep.
    idle: usize,
}

impl Turns {
    pub(super) fn count_notice(&mut self) {
        (self.notices, self.idle) = (self.notices + 1, 0);
    }
}

impl Model {
    pub(in crate::stage) fn turn_begins(&mut self) {
        self.turns = Turns { is_under_way: true, idle: self.turns.idle, ..Turns::default() };
        self.begun_before_call = self.begun;
    }

    /// A waker runs: that of a future, or with no `job` an actor's or the driver's.
    pub(in crate::stage) fn woken(&mut self, job: Option<Job>, thread: TaskId) -> Checked {
        let is_on_loop = self.thread == Some(thread);
        require!(is_on_loop, "S5", "woken-off-stage", "A waker runs off the stage's thread.");
        let Some(entry) = job.map(|job| &self.entries[job.0]) else { return Ok(()) };
        // A future with no job that has run may also be woken because that expired or was stranded.
        let awaits_only_room = entry.deadline.is_none() && !self.halting;
        match entry.run {
            _ if entry.fate != Fate::Wanted || !self.turns.is_under_way => {}
            Run::Ended(_) => self.turns.count_notice(),
            Run::Unstarted if awaits_only_room => self.turns.calls += 1,
            Run::Unstarted | Run::Running(_) => {}
        }
        Ok(())
    }

    /// `routed` is the turn's own count of notices, where it gives one.
    pub(in crate::stage) fn turn_ends(&mut self, routed: Option<usize>, released: bool) -> Checked {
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
        self.reached.mark(Probe::CalledForRoom, calls > 0);
        Ok(())
    }

    /// Whether the last turn showed no work.
    pub(in crate::stage) fn was_idle(&self) -> bool {
        self.turns.notices + self.turns.calls == 0
    }

    pub(super) fn filled_its_quota(&self) -> bool {
        self.turns.notices.max(self.turns.calls) >= self.build.quota.into()
    }

    /// After an idle turn, the stage has said whether the next one `is_due` at once.
    pub(in crate::stage) fn after_idle_turn(&mut self, is_due: bool) -> Checked {
        self.turns.idle = if is_due { self.turns.idle + 1 } else { 0 };
        // Each of a job's few transitions can be worth a turn that shows nothing.
        require!(
            self.turns.idle <= 4 * (1 + self.entries.len()),
            "S2",
            "busy-polling",
            "The stage asks for turn after turn, and has nothing to do in them."
        );
        Ok(())
    }
}
