//! How waiters, owners and the stage itself end (S4, S5, S7).

use super::entry::{CancelCause, Entry, Interest, OwnerIndex, OwnerState, Progress, WaiterKind};
use super::model::Model;
use crate::catalogue::Probe;
use crate::check::{Checked, require};
use crate::ledger::Job;
use joggle_pool::stage::{OwnerId, Released};
use std::time::Instant;

impl Model {
    pub(crate) fn new_owner(&mut self, id: OwnerId) -> Checked<OwnerIndex> {
        let is_new = self.owners.iter().all(|state| state.id != Some(id));
        require!(is_new, "S4", "owner-reused", "A new owner has the identity of an earlier one.");
        self.owners.push(OwnerState { id: Some(id), ..OwnerState::default() });
        Ok(OwnerIndex(self.owners.len() - 1))
    }

    /// What a new waiter of `owner_index` starts as.
    pub(super) fn interest_under(&self, owner_index: OwnerIndex) -> Interest {
        match () {
            () if self.owners[owner_index.0].is_retired => {
                Interest::Abandoned(CancelCause::Retired)
            }
            () if self.is_released => Interest::Abandoned(CancelCause::Released),
            () => Interest::Wanted,
        }
    }

    /// The future of `job`, or its resource, is about to be dropped. [`Self::left`] follows.
    pub(crate) fn dropping(&mut self, job: Job) {
        let entry = &mut self.entries[job.0];
        if let Interest::Wanted | Interest::Held = entry.interest {
            entry.interest = Interest::Leaving(CancelCause::Dropped);
            self.reached.mark(Probe::CloseDropped, entry.kind == WaiterKind::Close);
        }
        entry.has_future = false;
    }

    /// `owner_index` is about to be retired. [`Self::left`] follows.
    pub(crate) fn retiring(&mut self, owner_index: OwnerIndex) {
        self.owners[owner_index.0].is_retired = true;
        self.give_up(CancelCause::Retired, |entry| entry.owner_index == owner_index);
    }

    /// The attachment is about to be released. [`Self::released`] follows.
    pub(crate) fn releasing(&mut self) {
        self.begun_before_call = self.begun;
        self.give_up(CancelCause::Released, |_| true);
    }

    /// The call that gave jobs up has returned.
    pub(crate) fn left(&mut self) {
        for entry in &mut self.entries {
            if let Interest::Leaving(cause) = entry.interest {
                entry.interest = Interest::Abandoned(cause);
            }
        }
    }

    fn give_up(&mut self, cause: CancelCause, is_meant: impl Fn(&Entry) -> bool) {
        let wanted = self.entries.iter_mut().filter(|entry| entry.interest == Interest::Wanted);
        wanted
            .filter(|entry| is_meant(entry))
            .for_each(|entry| entry.interest = Interest::Leaving(cause));
    }

    /// The stage has been released, with this acknowledgement if there is one to see.
    pub(crate) fn released(&mut self, released: Option<Released>) -> Checked {
        let is_cut = |entry: &Entry| entry.interest == Interest::Leaving(CancelCause::Released);
        let cut = self.count(is_cut);
        let ran_throughout = self.count(|entry| {
            is_cut(entry)
                && matches!(entry.progress, Progress::Running(nth) if nth < self.begun_before_call)
        });
        let running = match self.is_pool() {
            true if self.halting => 0..=cut,
            true => ran_throughout..=cut,
            false => 0..=0,
        };
        if let Some(Released { cancelled, still_running, .. }) =
            released.filter(|_| !self.is_released)
        {
            require!(
                cancelled == cut && running.contains(&still_running),
                "S5",
                "wrong-acknowledgement",
                "The release counts {cancelled} waiters and {still_running} running calls. It cut \
                 off {cut}, of which at least {} were running.",
                running.start()
            );
        }
        self.is_released = true;
        self.left();
        Ok(())
    }

    pub(crate) fn draining(&mut self, deadline: Instant) {
        self.grace = Some(self.grace.map_or(deadline, |earlier| earlier.min(deadline)));
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.grace.is_some() && !self.is_released
    }

    pub(crate) fn is_released(&self) -> bool {
        self.is_released
    }

    pub(crate) fn drain_ends_by(&self, moment: Instant) -> bool {
        self.is_draining() && self.grace.is_some_and(|deadline| deadline <= moment)
    }

    pub(crate) fn check_is_retired(&self, owner: OwnerIndex, answer: bool) -> Checked {
        let is_right = answer == (self.interest_under(owner) != Interest::Wanted);
        require!(is_right, "S4", "wrong-state", "`is_retired` answered {answer}, wrongly.");
        Ok(())
    }

    /// Whether a drain has no owner and no waiter left to wait for.
    pub(super) fn is_drained(&self) -> bool {
        self.owners[1..].iter().all(|state| state.is_retired)
            && self.count(|entry| entry.interest == Interest::Wanted) == 0
    }

    /// Whether the turn under way could be releasing the stage.
    pub(super) fn may_be_releasing(&self) -> bool {
        self.turns.is_under_way && self.grace.is_some()
    }

    /// A turn has said that the drain is over.
    pub(crate) fn drained(&mut self, released: Released, now: Instant) -> Checked {
        if self.is_released {
            return Ok(());
        }
        let is_drained = self.is_drained();
        require!(
            self.grace.is_some_and(|deadline| is_drained || deadline <= now),
            "S7",
            "drain-cut-short",
            "The drain ended before its deadline, with an owner or a job left."
        );
        self.reach(if is_drained { Probe::DrainFinished } else { Probe::DrainTimedOut });
        self.give_up(CancelCause::Released, |_| true);
        self.released(Some(released))
    }

    /// Another thread sets out to close admission, and if `halts` to drop the service.
    pub(crate) fn stopping(&mut self, halts: bool) {
        (self.closing, self.halting) = (true, self.halting || halts);
    }
}
