//! The state machine of every slot (L7).
//!
//! ```text
//! Free → (Reserved →) Queued → Running → Completed → Claiming → Reclaiming → Free
//!                       │         └─ abandoned ───────────────────↗
//!                       ├─ expired ──────────↗
//!                       └─ cancelled ─────────────────────────────↗
//! ```
//!
//! Every method runs under the lock, so values only move in and out; none is destroyed (L13).

use super::deadlines::Deadlines;
use super::identity::{CapacityEpoch, JobId, OwnerTag, ServiceTag};
use super::limits::{Limits, OpenError};
use super::outcome::{
    Cancelled, Completion, IdError, JobError, Leftover, Notice, Outcome, Refusal,
};
use super::slot::{Slot, Slots};
use crate::contain::discard;
use crate::failpoint::{Site, allocate};
use crate::host::Host;
use crate::list::{Link, Linked, List};
use std::mem;
use std::task::Poll;
use std::time::Instant;

enum State<I, O> {
    /// On `free`, or in `unused`.
    Free,
    /// Admitted, with no input yet.
    Reserved,
    /// On `queue`.
    Queued(I),
    Running,
    /// On `unnoticed`, and then on `noticed` once its notice has been taken.
    Completed {
        outcome: Outcome<I, O>,
        noticed: bool,
    },
    /// The outcome is on its way out.
    Claiming,
    /// Nobody waits for the job, but its last value may still be alive.
    Reclaiming,
}

/// Aligned so that a small entry moves between cores as one cache line.
#[repr(align(64))]
struct Entry<I, O> {
    links: [Link<Slot>; 1],
    state: State<I, O>,
    sequence: u64,
    owner: OwnerTag,
    audience: Audience,
    /// Nobody will take the outcome.
    abandoned: bool,
}

impl<I, O> Linked<Slot> for Entry<I, O> {
    fn links(&mut self) -> &mut [Link<Slot>] {
        &mut self.links
    }
}

/// Who is told that a job has completed. Each audience has its own lists of completed jobs, so
/// neither can take the other's notices.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    /// Whoever calls `next_notice` or `take_batch`.
    Direct,
    /// The event loop that the service is attached to.
    Stage,
}

/// How far a service has gone towards its end. It never goes back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Open,
    /// Nothing new is admitted.
    Draining,
    /// Also, every waiter is detached. Queued work still runs.
    Unattended,
    /// Also, queued work is given back instead of run.
    Halted,
}

/// What the table needs from the workers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Demand {
    Nothing,
    /// Another job may start, and this many are queued.
    Work {
        queued: usize,
    },
    /// There will never be work again.
    Exit,
}

/// What a worker keeps of the job that it is running.
#[derive(Debug, Clone, Copy)]
pub(super) struct Claim {
    pub(super) id: JobId,
    pub(super) deadline: Option<Instant>,
}

pub(super) struct Table<I, O> {
    entries: Vec<Entry<I, O>>,
    free: List<Slot>,
    unused: Slots,
    queue: List<Slot>,
    /// Indexed by [`Audience`].
    unnoticed: [List<Slot>; 2],
    noticed: [List<Slot>; 2],
    deadlines: Deadlines,
    service: ServiceTag,
    limits: Limits,
    phase: Phase,
    issued: u64,
    last_identity: u64,
    freed: u64,
    reserved: usize,
    queued: usize,
    running: usize,
    /// Something that a waiter can see has changed, and no wake has been published for it (A4).
    changed: bool,
}

impl<I, O> Table<I, O> {
    pub(super) fn new<H: Host>(limits: Limits) -> Result<Self, OpenError> {
        limits.check()?;
        let uptime = H::uptime();
        let mut entries = allocate::<H, _>(Site::AllocEntries, limits.max_jobs)
            .or(Err(OpenError::OutOfMemory))?;
        entries.resize_with(limits.max_jobs, || Entry {
            links: Default::default(),
            state: State::Free,
            sequence: 0,
            owner: OwnerTag::default(),
            audience: Audience::Direct,
            abandoned: false,
        });
        Ok(Self {
            entries,
            free: List::EMPTY,
            unused: Slot::all(limits.max_jobs),
            queue: List::EMPTY,
            unnoticed: [List::EMPTY; 2],
            noticed: [List::EMPTY; 2],
            deadlines: Deadlines::new::<H>(limits.max_jobs)?,
            service: ServiceTag::fresh().ok_or(OpenError::Exhausted)?,
            limits,
            phase: Phase::Open,
            issued: uptime,
            last_identity: uptime.saturating_add(limits.identities),
            freed: uptime,
            reserved: 0,
            queued: 0,
            running: 0,
            changed: false,
        })
    }

    /// Free → Reserved.
    pub(super) fn reserve(&mut self) -> Result<JobId, Refusal> {
        if self.phase != Phase::Open {
            return Err(Refusal::Closed);
        }
        if self.issued == self.last_identity {
            return Err(Refusal::Exhausted);
        }
        // Unused slots come last, so the memory in use follows the load and not `max_jobs`.
        let recycled = self.free.first().inspect(|&slot| self.free.remove(&mut self.entries, slot));
        let slot =
            recycled.or_else(|| self.unused.next()).ok_or(Refusal::Saturated(self.epoch()))?;
        self.issued += 1;
        self.reserved += 1;
        let entry = &mut self.entries[slot];
        (entry.state, entry.sequence, entry.abandoned) = (State::Reserved, self.issued, false);
        Ok(self.id_at(slot))
    }

    /// Reserved → Free.
    pub(super) fn release(&mut self, id: JobId) {
        self.reserved -= 1;
        self.reclaim(id.slot);
    }

    /// Reserved → Queued. With no `waiter`, the job is abandoned from the start.
    pub(super) fn enqueue(
        &mut self,
        id: JobId,
        input: I,
        waiter: Option<(Audience, OwnerTag)>,
        deadline: Option<Instant>,
    ) {
        self.reserved -= 1;
        let entry = &mut self.entries[id.slot];
        entry.state = State::Queued(input);
        entry.abandoned = waiter.is_none();
        (entry.audience, entry.owner) = waiter.unwrap_or((Audience::Direct, OwnerTag::default()));
        self.queue.push_back(&mut self.entries, id.slot);
        self.queued += 1;
        if let Some(deadline) = deadline {
            // The event loop may be asleep with a later timeout, or with none.
            self.changed |= self.next_deadline().is_none_or(|next| deadline < next);
            self.deadlines.insert(id.slot, deadline);
        }
    }

    /// Queued → Running, for the oldest job that is not overdue.
    pub(super) fn claim(&mut self, clock: impl FnOnce() -> Instant) -> Option<(Claim, I)> {
        self.expire(clock);
        let slot = self.queue.first().filter(|_| matches!(self.demand(), Demand::Work { .. }))?;
        let (input, deadline) = self.dequeue(slot, State::Running);
        self.running += 1;
        Some((Claim { id: self.id_at(slot), deadline }, input))
    }

    /// Queued → Completed, for every job whose deadline has passed.
    pub(super) fn expire(&mut self, clock: impl FnOnce() -> Instant) -> usize {
        let Some(now) = self.next_deadline().map(|_| clock()) else { return 0 };
        let mut expired = 0;
        while let Some((deadline, slot)) = self.deadlines.earliest()
            && deadline <= now
        {
            let (input, _) = self.dequeue(slot, State::Claiming);
            self.complete(slot, Err(JobError::Expired(input)));
            expired += 1;
        }
        expired
    }

    /// Running → Completed. If nobody waits, Running → Reclaiming: the caller gets the outcome
    /// back, destroys it, and then calls [`Self::reclaim`].
    pub(super) fn finish(&mut self, id: JobId, outcome: Outcome<I, O>) -> Option<Outcome<I, O>> {
        self.running -= 1;
        let entry = &mut self.entries[id.slot];
        if entry.abandoned || self.phase >= Phase::Unattended {
            entry.state = State::Reclaiming;
            return Some(outcome);
        }
        self.complete(id.slot, outcome);
        None
    }

    /// Reclaiming → Free, which advances the epoch (L4).
    pub(super) fn reclaim(&mut self, slot: Slot) {
        self.entries[slot].state = State::Free;
        self.free.push_back(&mut self.entries, slot);
        self.freed += 1;
        self.changed = true;
    }

    /// Completed → Free, if the job has completed.
    pub(super) fn take(&mut self, id: JobId) -> Result<Poll<Outcome<I, O>>, IdError> {
        Ok(match self.find(id)? {
            State::Completed { .. } => Poll::Ready(self.consume(id.slot)),
            _ => Poll::Pending,
        })
    }

    /// Completed → Free, for any completed job that was submitted directly.
    pub(super) fn take_any(&mut self) -> Option<Completion<I, O>> {
        let slot = self.any_completed(Audience::Direct).filter(|_| !self.has_shut_down())?;
        let (id, owner) = (self.id_at(slot), self.entries[slot].owner);
        Some(Completion { id, owner, outcome: self.consume(slot) })
    }

    /// The oldest of the audience's completed jobs that has had no notice.
    pub(super) fn notice(&mut self, audience: Audience) -> Option<Notice> {
        let slot = self.unnoticed[audience as usize].first().filter(|_| !self.has_shut_down())?;
        self.unnoticed[audience as usize].remove(&mut self.entries, slot);
        self.noticed[audience as usize].push_back(&mut self.entries, slot);
        if let State::Completed { noticed, .. } = &mut self.entries[slot].state {
            *noticed = true;
        }
        Some(Notice { id: self.id_at(slot), owner: self.entries[slot].owner })
    }

    /// Frees a queued or completed job, and abandons a running one (L8).
    pub(super) fn cancel(&mut self, id: JobId) -> Result<Cancelled<I, O>, IdError> {
        if let State::Queued(_) = self.find(id)? {
            return Ok(Cancelled::Queued(self.withdraw(id.slot)));
        }
        Ok(self.detach(id)?.map_or(Cancelled::Running, Cancelled::Completed))
    }

    /// Frees a completed job, and abandons any other without stopping it.
    pub(super) fn detach(&mut self, id: JobId) -> Result<Option<Outcome<I, O>>, IdError> {
        if let Poll::Ready(outcome) = self.take(id)? {
            return Ok(Some(outcome));
        }
        self.entries[id.slot].abandoned = true;
        Ok(None)
    }

    /// Moves on to `phase`, unless the service is already past it.
    pub(super) fn advance(&mut self, phase: Phase) {
        self.changed |= phase > self.phase;
        self.phase = self.phase.max(phase);
    }

    /// Frees one slot whose value can no longer be run or taken (L12).
    pub(super) fn leftover(&mut self) -> Option<Leftover<I, O>> {
        if let Some(slot) = self.queue.first().filter(|_| self.is_halted()) {
            return Some(Leftover::Unstarted(self.id_at(slot), self.withdraw(slot)));
        }
        let slot = self.any_completed(Audience::Direct).or(self.any_completed(Audience::Stage))?;
        Some(Leftover::Unread(self.id_at(slot), self.consume(slot)))
    }

    pub(super) fn demand(&self) -> Demand {
        match self.queue.first() {
            _ if self.is_halted() => Demand::Exit,
            Some(_) if self.running < self.limits.max_workers => {
                Demand::Work { queued: self.queued }
            }
            None if self.phase != Phase::Open && self.reserved == 0 => Demand::Exit,
            _ => Demand::Nothing,
        }
    }

    pub(super) fn epoch(&self) -> CapacityEpoch {
        CapacityEpoch { service: self.service, freed: self.freed }
    }

    /// Whether a slot has been freed since `seen`.
    pub(super) fn epoch_moved(&self, seen: CapacityEpoch) -> Result<bool, IdError> {
        if seen.service != self.service {
            return Err(IdError::Foreign);
        }
        if self.phase != Phase::Open {
            return Err(IdError::Closed);
        }
        Ok(self.freed > seen.freed)
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        let (deadline, _) = self.deadlines.earliest().filter(|_| !self.is_halted())?;
        Some(deadline)
    }

    pub(super) fn has_shut_down(&self) -> bool {
        self.phase >= Phase::Unattended
    }

    pub(super) fn reserved(&self) -> usize {
        self.reserved
    }

    /// Whether a wake must be published.
    pub(super) fn needs_wake(&self) -> bool {
        self.changed
    }

    /// Whether a wake must be published, which is then up to the caller.
    pub(super) fn take_wake(&mut self) -> bool {
        mem::take(&mut self.changed)
    }

    fn is_halted(&self) -> bool {
        self.phase == Phase::Halted
    }

    fn id_at(&self, slot: Slot) -> JobId {
        JobId { service: self.service, sequence: self.entries[slot].sequence, slot }
    }

    /// The state of a job that still has a waiter (L10).
    fn find(&self, id: JobId) -> Result<&State<I, O>, IdError> {
        if id.service != self.service {
            return Err(IdError::Foreign);
        }
        if self.has_shut_down() {
            return Err(IdError::Closed);
        }
        let entry = &self.entries[id.slot];
        if entry.sequence != id.sequence || matches!(entry.state, State::Free) {
            return Err(IdError::Gone);
        }
        if entry.abandoned {
            return Err(IdError::Abandoned);
        }
        Ok(&entry.state)
    }

    fn any_completed(&self, audience: Audience) -> Option<Slot> {
        self.noticed[audience as usize].first().or(self.unnoticed[audience as usize].first())
    }

    /// Queued → `next`.
    fn dequeue(&mut self, slot: Slot, next: State<I, O>) -> (I, Option<Instant>) {
        let State::Queued(input) = mem::replace(&mut self.entries[slot].state, next) else {
            unreachable!("only queued jobs are on the queue");
        };
        self.queue.remove(&mut self.entries, slot);
        self.queued -= 1;
        (input, self.deadlines.remove(slot))
    }

    /// Queued → Reclaiming → Free.
    fn withdraw(&mut self, slot: Slot) -> I {
        let (input, _) = self.dequeue(slot, State::Reclaiming);
        self.reclaim(slot);
        input
    }

    fn complete(&mut self, slot: Slot, outcome: Outcome<I, O>) {
        self.entries[slot].state = State::Completed { outcome, noticed: false };
        self.unnoticed[self.entries[slot].audience as usize].push_back(&mut self.entries, slot);
        self.changed = true;
    }

    /// Completed → Claiming → Reclaiming → Free.
    fn consume(&mut self, slot: Slot) -> Outcome<I, O> {
        let state = mem::replace(&mut self.entries[slot].state, State::Claiming);
        let State::Completed { outcome, noticed } = state else {
            unreachable!("only completed jobs are consumed");
        };
        let lists = if noticed { &mut self.noticed } else { &mut self.unnoticed };
        lists[self.entries[slot].audience as usize].remove(&mut self.entries, slot);
        self.reclaim(slot);
        outcome
    }
}

impl<I, O> Drop for Table<I, O> {
    /// One value at a time, because two panicking destructors in one `Vec` would abort.
    fn drop(&mut self) {
        self.advance(Phase::Halted);
        while let Some(leftover) = self.leftover() {
            discard(leftover);
        }
    }
}
