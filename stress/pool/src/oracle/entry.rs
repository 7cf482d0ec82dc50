//! What is known of one job or cleanup, and the sums over all of them.

use super::ledger::Life;
use super::{Checked, Model, Tick, require};
use crate::note::Item;
use crate::workload::Service;
use joggle_pool::{JobId, OwnerTag, RetirementId};
use std::time::Instant;

/// A job or a cleanup, numbered in the order that they were asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Job(pub(super) usize);

impl Job {
    pub(crate) fn item(self, service: Service) -> Item {
        Item { noun: service.pick("job", "resource"), number: self.0 + 1 }
    }

    /// Never the default tag, so that a lost one shows.
    pub(crate) fn tag(self) -> OwnerTag {
        OwnerTag(self.0 as u64 + 1)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Id {
    Job(JobId),
    Close(RetirementId),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Admission {
    /// The call is under way.
    Asked,
    Refused,
    /// A client holds its permit or owner.
    Reserved,
    /// The call that queues the cleanup is under way.
    Retiring,
    Queued,
}

/// How a call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Output,
    Error,
    OutOfMemory,
    /// It panicked, or its guard was dropped.
    Lost,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    /// It may have been claimed, which cannot be seen.
    Unstarted,
    Running,
    Ended(Ending),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Wanted,
    Abandoned,
    /// Its input, outcome or permit has come back.
    Returned,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Entry {
    pub(super) id: Option<Id>,
    pub(super) tag: OwnerTag,
    pub(super) admission: Admission,
    /// It joined the queue between these.
    pub(super) queued: [Tick; 2],
    pub(super) asked_at: Instant,
    pub(super) deadline: Option<Instant>,
    pub(super) progress: Progress,
    /// The transition that ends it came between these.
    pub(super) finished: [Tick; 2],
    pub(super) fate: Fate,
    /// When it was known not to be wanted, and when its slot was known to be free.
    pub(super) unwanted: Tick,
    pub(super) freed: Tick,
    /// Calls under way that could free it, and those of them that could abandon it.
    pub(super) askers: u16,
    pub(super) cancellers: u16,
    pub(super) noticed: bool,
    /// By [`Part`](super::Part).
    pub(super) lives: [Life; 2],
}

impl Entry {
    pub(super) fn is_unstarted(&self) -> bool {
        self.progress == Progress::Unstarted && self.fate != Fate::Returned
    }

    pub(super) fn is_overdue(&self, now: Instant) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= now)
    }

    /// Whether it is on the queue or has been claimed, and nothing else could have become of it.
    pub(super) fn must_run(&self, now: Instant) -> bool {
        self.is_unstarted() && self.askers == 0 && !self.is_overdue(now)
    }

    pub(super) fn may_be_abandoned(&self) -> bool {
        self.fate == Fate::Abandoned || self.cancellers > 0
    }

    pub(super) fn surely_holds_slot(&self) -> bool {
        let is_admitted = !matches!(self.admission, Admission::Asked | Admission::Refused);
        is_admitted
            && self.askers == 0
            && match self.fate {
                Fate::Wanted => true,
                Fate::Abandoned => {
                    !matches!(self.progress, Progress::Ended(_)) || self.lives[1].is_alive()
                }
                Fate::Returned => false,
            }
    }

    fn is_freed(&self) -> bool {
        self.fate == Fate::Returned || (self.fate == Fate::Abandoned && self.finished[1].has_come())
    }

    fn tally(&self) -> Tally {
        let (admission, freed) = (self.admission, self.is_freed());
        let is_outside = admission == Admission::Reserved && !freed;
        Tally {
            admitted: u32::from(!matches!(admission, Admission::Asked | Admission::Refused)),
            surely_held: u32::from(self.surely_holds_slot() && !freed),
            maybe_held: u32::from(admission != Admission::Refused && !freed),
            freed: freed.into(),
            surely_outside: u32::from(is_outside && self.askers == 0),
            maybe_outside: u32::from(
                is_outside || matches!(admission, Admission::Asked | Admission::Retiring),
            ),
            running: u32::from(self.progress == Progress::Running),
        }
    }
}

/// Counts of entries.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) admitted: u32,
    /// The bounds on the slots in use.
    pub(super) surely_held: u32,
    pub(super) maybe_held: u32,
    /// Slots that have surely been freed.
    pub(super) freed: u32,
    /// The bounds on the permits and owners that clients hold.
    pub(super) surely_outside: u32,
    pub(super) maybe_outside: u32,
    pub(super) running: u32,
}

impl Tally {
    #[inline]
    fn replace(&mut self, old: Self, new: Self) {
        self.admitted = self.admitted + new.admitted - old.admitted;
        self.surely_held = self.surely_held + new.surely_held - old.surely_held;
        self.maybe_held = self.maybe_held + new.maybe_held - old.maybe_held;
        self.freed = self.freed + new.freed - old.freed;
        self.surely_outside = self.surely_outside + new.surely_outside - old.surely_outside;
        self.maybe_outside = self.maybe_outside + new.maybe_outside - old.maybe_outside;
        self.running = self.running + new.running - old.running;
    }
}

impl Model {
    /// A client is about to submit a job or reserve a cleanup.
    pub(crate) fn ask(&mut self, now: Instant, deadline: Option<Instant>) -> Job {
        let job = Job(self.entries.len());
        let entry = Entry {
            id: None,
            tag: job.tag(),
            admission: Admission::Asked,
            queued: [self.tick, Tick::NEVER],
            asked_at: now,
            deadline,
            progress: Progress::Unstarted,
            finished: [Tick::NEVER; 2],
            fate: Fate::Wanted,
            unwanted: Tick::NEVER,
            freed: Tick::NEVER,
            askers: 0,
            cancellers: 0,
            noticed: false,
            lives: [Life::Unmade; 2],
        };
        self.tally.replace(Tally::default(), entry.tally());
        self.entries.push(entry);
        job
    }

    /// Changes an entry and keeps the sums right.
    #[inline]
    pub(super) fn update(&mut self, job: Job, change: impl FnOnce(&mut Entry)) {
        let now = self.next_tick();
        let entry = &mut self.entries[job.0];
        let old = entry.tally();
        change(entry);
        if entry.fate != Fate::Wanted {
            entry.unwanted = entry.unwanted.min(now);
        }
        if entry.is_freed() {
            entry.freed = entry.freed.min(now);
        }
        self.tally.replace(old, entry.tally());
    }

    /// A slot is held while its job is queued, running, abandoned but alive, or unread (L2).
    pub(super) fn check_capacity(&self) -> Checked {
        let (held, most) = (self.tally.surely_held as usize, self.shape.max_jobs);
        require!(
            held <= most || self.sweepers > 0,
            self.clause("L2", "R3"),
            "over-capacity",
            "{held} jobs hold a slot at once, and `max_jobs` is {most}."
        );
        Ok(())
    }
}
