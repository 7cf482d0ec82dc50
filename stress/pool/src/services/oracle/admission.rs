//! Submissions, reservations, identities and epochs.

use super::entry::{Admission, Id, Interest};
use super::events::{Call, Closing, SeenEpoch};
use super::model::{Model, SCAN_LIMIT};
use crate::catalogue::Probe;
use crate::check::{Checked, require};
use crate::ledger::Job;
use joggle_pool::{CapacityEpoch, IdError, OwnerTag, Refusal};

impl Model {
    /// A job goes in under another's tag, as in a batch.
    pub(crate) fn retag(&mut self, job: Job, tag: OwnerTag) {
        self.entries[job.0].tag = tag;
    }

    pub(crate) fn submitted(&mut self, call: &Call, job: Job, id: Id) -> Checked {
        self.admit(call, job)?;
        self.queued(job, Some(id))
    }

    pub(crate) fn reserved(&mut self, call: &Call, job: Job) -> Checked {
        self.admit(call, job)
    }

    fn admit(&mut self, call: &Call, job: Job) -> Checked {
        let name = self.name(job);
        require!(
            !self.closed.before(call),
            self.clause("L12", "R1"),
            "admitted-when-closed",
            "{name} was admitted after admission had closed."
        );
        self.reached.mark(Probe::SubmitMeetsClose, self.closed.maybe());
        self.update(job, |entry| entry.admission = Admission::Reserved);
        require!(
            u64::from(self.counts.admitted) <= self.shape.identities(),
            "L4",
            "identities-overrun",
            "{name} was admitted after the service had used all its identities."
        );
        self.check_capacity()
    }

    /// A client is about to close an owner, or to drop it.
    pub(crate) fn retiring(&mut self, job: Job, is_wanted: bool) {
        let now = self.stamp;
        self.reached.mark(Probe::CloseMeetsShutdown, is_wanted && self.halted.is_under_way());
        self.reached.mark(Probe::OwnerOutlivesAdapter, self.halted.surely());
        self.update(job, |entry| {
            (entry.admission, entry.queued[0]) = (Admission::Retiring, now);
            entry.interest = if is_wanted { Interest::Wanted } else { Interest::Abandoned };
        });
    }

    pub(crate) fn queued(&mut self, job: Job, id: Option<Id>) -> Checked {
        let now = self.next_stamp();
        self.update(job, |entry| (entry.admission, entry.queued[1]) = (Admission::Queued, now));
        self.queue.push_back(job);
        id.map_or(Ok(()), |id| self.identify(job, id))
    }

    /// No other job ever has this identity (L4).
    fn identify(&mut self, job: Job, id: Id) -> Checked {
        let name = self.name(job);
        let is_new = self.locate(id).is_none();
        require!(is_new, "L4", "identity-reused", "{name} was given an earlier job's identity.");
        self.entries[job.0].id = Some(id);
        if job.0 >= SCAN_LIMIT {
            self.later_ids.insert(id, job);
        }
        self.hear_early_announcements(id)
    }

    pub(super) fn locate(&self, id: Id) -> Option<Job> {
        let first = self.entries.iter().take(SCAN_LIMIT).position(|entry| entry.id == Some(id));
        first.map(Job).or_else(|| self.later_ids.get(&id).copied())
    }

    /// A client is about to drop an unused permit.
    pub(crate) fn releasing(&mut self, job: Job) {
        self.update(job, |entry| entry.callers += 1);
    }

    pub(crate) fn released(&mut self, call: &Call, job: Job) {
        self.update(job, |entry| (entry.callers, entry.interest) = (0, Interest::Returned));
        self.wake.owe(call.began);
    }

    /// `jobs` were refused in one call. Saturation gives the epoch to wait on.
    pub(crate) fn refused(
        &mut self,
        call: &Call,
        jobs: &[Job],
        reason: Refusal,
    ) -> Checked<Option<SeenEpoch>> {
        jobs.iter().for_each(|&job| self.update(job, |entry| entry.admission = Admission::Refused));
        let clause = self.clause("L3", "R1");
        let others_since = self.entries.len() - call.entries - jobs.len();
        if reason == Refusal::Closed {
            require!(
                self.closed.maybe(),
                clause,
                "closed-too-soon",
                "An open service said that it is closed."
            );
            self.confirm_closing(Closing::Drain);
            return Ok(None);
        }
        require!(
            !self.closed.before(call),
            clause,
            "wrong-refusal",
            "A closed service refused with \"{reason}\"."
        );
        let Refusal::Saturated(epoch) = reason else {
            self.reached.mark(Probe::Exhausted, true);
            let issued = u64::from(self.counts.maybe_held + self.counts.freed);
            require!(
                issued >= self.shape.identities(),
                "L4",
                "exhausted-too-soon",
                "The service ran out of identities after {issued}."
            );
            return Ok(None);
        };
        self.reached.mark(Probe::Saturated, true);
        let (held, most) = (call.counts.maybe_held as usize + others_since, self.shape.max_jobs);
        require!(
            held >= most,
            self.clause("L2", "R3"),
            "slot-lost",
            "The service said that it is full, when at most {held} of its {most} slots were in use."
        );
        Ok(Some(self.seen(call, epoch)))
    }

    pub(crate) fn seen(&self, call: &Call, epoch: CapacityEpoch) -> SeenEpoch {
        SeenEpoch { epoch, least: call.counts.freed, most: self.most_freed() }
    }

    fn most_freed(&self) -> u32 {
        match self.bulk_takers > 0 || self.halted.maybe() {
            true => u32::MAX,
            false => self.counts.freed + self.counts.maybe_held - self.counts.surely_held,
        }
    }

    pub(super) fn has_surely_moved(&self, seen: &SeenEpoch) -> bool {
        self.counts.freed > seen.most
    }

    /// Every freed slot advances the epoch, and nothing else does (L4).
    pub(crate) fn epoch_moved(
        &self,
        call: &Call,
        seen: &SeenEpoch,
        answer: Result<bool, IdError>,
    ) -> Checked {
        let is_right = match answer {
            Err(error) => error == IdError::Closed && self.closed.maybe(),
            Ok(_) if self.closed.before(call) => false,
            Ok(true) => self.most_freed() > seen.least,
            Ok(false) => call.counts.freed <= seen.most,
        };
        require!(
            is_right,
            "L4",
            "wrong-epoch",
            "`epoch_moved` answered {answer:?}, which was not so."
        );
        Ok(())
    }

    /// Another service's identity or epoch is refused (L4).
    pub(crate) fn foreign(&mut self, error: Option<IdError>) -> Checked {
        self.reached.mark(Probe::ForeignId, true);
        require!(
            error == Some(IdError::Foreign),
            "L4",
            "foreign-accepted",
            "Another service's identity or epoch was not refused as foreign."
        );
        Ok(())
    }
}
