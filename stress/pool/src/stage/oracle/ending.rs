//! How waiters, owners and the stage itself end (S4, S5, S7).

use super::{Entry, Fate, Job, Model, Route, Run, Tenancy, Tenant};
use crate::oracle::{Checked, require};
use crate::probes::Probe;
use joggle_pool::stage::{OwnerId, Released};
use std::time::Instant;

/// Why nobody waits for a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::stage) enum Why {
    Cancelled,
    Dropped,
    Retired,
    Released,
    Shutdown,
}

impl Why {
    /// The clause that says what becomes of the job then.
    pub(super) fn clause(self) -> &'static str {
        match self {
            Self::Cancelled => "L8",
            Self::Dropped => "S6",
            Self::Retired => "S4",
            Self::Released => "S5",
            Self::Shutdown => "L12",
        }
    }
}

impl Model {
    pub(in crate::stage) fn new_tenant(&mut self, id: OwnerId) -> Checked<Tenant> {
        let is_new = self.tenancies.iter().all(|tenancy| tenancy.id != Some(id));
        require!(is_new, "S4", "owner-reused", "A new owner has the identity of an earlier one.");
        self.tenancies.push(Tenancy { id: Some(id), ..Tenancy::default() });
        Ok(Tenant(self.tenancies.len() - 1))
    }

    /// What a new waiter of `tenant` starts as.
    pub(super) fn fate_under(&self, tenant: Tenant) -> Fate {
        match () {
            () if self.tenancies[tenant.0].is_retired => Fate::Abandoned(Why::Retired),
            () if self.is_released => Fate::Abandoned(Why::Released),
            () => Fate::Wanted,
        }
    }

    /// The future of `job`, or its resource, is about to be dropped. [`Self::left`] follows.
    pub(in crate::stage) fn dropping(&mut self, job: Job) {
        let entry = &mut self.entries[job.0];
        if let Fate::Wanted | Fate::Held = entry.fate {
            entry.fate = Fate::Leaving(Why::Dropped);
            self.reached.mark(Probe::CloseDropped, entry.route == Route::Close);
        }
        entry.has_future = false;
    }

    /// `tenant` is about to be retired. [`Self::left`] follows.
    pub(in crate::stage) fn retiring(&mut self, tenant: Tenant) {
        self.tenancies[tenant.0].is_retired = true;
        self.give_up(Why::Retired, |entry| entry.tenant == tenant);
    }

    /// The attachment is about to be released. [`Self::released`] follows.
    pub(in crate::stage) fn releasing(&mut self) {
        self.begun_before_call = self.begun;
        self.give_up(Why::Released, |_| true);
    }

    /// The call that gave jobs up has returned.
    pub(in crate::stage) fn left(&mut self) {
        for entry in &mut self.entries {
            if let Fate::Leaving(why) = entry.fate {
                entry.fate = Fate::Abandoned(why);
            }
        }
    }

    fn give_up(&mut self, why: Why, is_meant: impl Fn(&Entry) -> bool) {
        let wanted = self.entries.iter_mut().filter(|entry| entry.fate == Fate::Wanted);
        wanted.filter(|entry| is_meant(entry)).for_each(|entry| entry.fate = Fate::Leaving(why));
    }

    /// The stage has been released, with this acknowledgement if there is one to see.
    pub(in crate::stage) fn released(&mut self, tally: Option<Released>) -> Checked {
        let is_cut = |entry: &Entry| entry.fate == Fate::Leaving(Why::Released);
        let cut = self.count(is_cut);
        let ran_throughout = self.count(|entry| {
            is_cut(entry) && matches!(entry.run, Run::Running(nth) if nth < self.begun_before_call)
        });
        let running = match self.is_pool() {
            true if self.halting => 0..=cut,
            true => ran_throughout..=cut,
            false => 0..=0,
        };
        if let Some(Released { cancelled, still_running, .. }) = tally.filter(|_| !self.is_released)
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

    pub(in crate::stage) fn draining(&mut self, deadline: Instant) {
        self.grace = Some(self.grace.map_or(deadline, |earlier| earlier.min(deadline)));
    }

    pub(in crate::stage) fn is_draining(&self) -> bool {
        self.grace.is_some() && !self.is_released
    }

    /// Whether a drain has no owner and no waiter left to wait for.
    pub(super) fn is_drained(&self) -> bool {
        self.tenancies[1..].iter().all(|tenancy| tenancy.is_retired)
            && self.count(|entry| entry.fate == Fate::Wanted) == 0
    }

    /// Whether the turn under way could be releasing the stage.
    pub(super) fn may_be_releasing(&self) -> bool {
        self.turns.is_under_way && self.grace.is_some()
    }

    /// A turn has said that the drain is over.
    pub(in crate::stage) fn drained(&mut self, tally: Released, now: Instant) -> Checked {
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
        self.give_up(Why::Released, |_| true);
        self.released(Some(tally))
    }

    /// Another thread sets out to close admission, and if `halts` to drop the service.
    pub(in crate::stage) fn stopping(&mut self, halts: bool) {
        (self.closing, self.halting) = (true, self.halting || halts);
    }
}
