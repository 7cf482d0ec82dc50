//! What is known of one job or cleanup, and the sums over all of them.

use crate::harness::Ending;
use joggle_pool::{JobId, OwnerTag, RetirementId};
use std::time::Instant;

/// A logical timestamp: the position of an event among all that the model has been told of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stamp(pub(super) u32);

impl Stamp {
    pub(super) const NEVER: Self = Self(u32::MAX);

    pub(super) fn has_come(self) -> bool {
        self != Self::NEVER
    }
}

/// The identity that the service gave a job or a close.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Id {
    Job(JobId),
    Close(RetirementId),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Admission {
    /// The call that submits or reserves it is in progress.
    Asked,
    Refused,
    /// A client holds its permit or owner.
    Reserved,
    /// The call that queues the cleanup is under way.
    Retiring,
    Queued,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    /// A worker may already have claimed it: the model learns of that only when the body begins.
    Unstarted,
    Running,
    Ended(Ending),
}

/// Whether anybody waits for the outcome.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Interest {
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
    /// The bounds on when it joined the queue.
    pub(super) queued: [Stamp; 2],
    pub(super) asked_at: Instant,
    pub(super) deadline: Option<Instant>,
    pub(super) progress: Progress,
    /// The bounds on when the pool recorded its end.
    pub(super) finished: [Stamp; 2],
    pub(super) interest: Interest,
    /// When it was first known to be unwanted, and when its slot was first known to be free.
    pub(super) unwanted: Stamp,
    pub(super) freed: Stamp,
    /// How many calls in progress could free its slot, and how many of those are cancellations.
    pub(super) callers: u16,
    pub(super) cancellers: u16,
    pub(super) noticed: bool,
    /// Whether its output exists. An abandoned job keeps its slot until that is destroyed (L8).
    pub(super) has_output: bool,
    /// Whether a client claimed it and is dropping it unrun, which ends it once its input is gone.
    pub(super) is_dropped_unrun: bool,
}

impl Entry {
    pub(super) fn is_unstarted(&self) -> bool {
        self.progress == Progress::Unstarted && self.interest != Interest::Returned
    }

    pub(super) fn is_overdue(&self, now: Instant) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= now)
    }

    /// Whether it is still due to run: not started, not overdue, and not being cancelled.
    pub(super) fn must_run(&self, now: Instant) -> bool {
        self.is_unstarted() && self.callers == 0 && !self.is_overdue(now)
    }

    pub(super) fn may_be_abandoned(&self) -> bool {
        self.interest == Interest::Abandoned || self.cancellers > 0
    }

    pub(super) fn surely_holds_slot(&self) -> bool {
        let is_admitted = !matches!(self.admission, Admission::Asked | Admission::Refused);
        is_admitted
            && self.callers == 0
            && match self.interest {
                Interest::Wanted => true,
                Interest::Abandoned => {
                    !matches!(self.progress, Progress::Ended(_)) || self.has_output
                }
                Interest::Returned => false,
            }
    }

    pub(super) fn is_freed(&self) -> bool {
        self.interest == Interest::Returned
            || (self.interest == Interest::Abandoned && self.finished[1].has_come())
    }

    pub(super) fn counts(&self) -> Counts {
        let (admission, freed) = (self.admission, self.is_freed());
        let is_outside = admission == Admission::Reserved && !freed;
        Counts {
            admitted: u32::from(!matches!(admission, Admission::Asked | Admission::Refused)),
            surely_held: u32::from(self.surely_holds_slot() && !freed),
            maybe_held: u32::from(admission != Admission::Refused && !freed),
            freed: freed.into(),
            surely_outside: u32::from(is_outside && self.callers == 0),
            maybe_outside: u32::from(
                is_outside || matches!(admission, Admission::Asked | Admission::Retiring),
            ),
            running: u32::from(self.progress == Progress::Running),
        }
    }
}

/// Counts of entries.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Counts {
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

impl Counts {
    #[inline]
    pub(super) fn replace(&mut self, old: Self, new: Self) {
        self.admitted = self.admitted + new.admitted - old.admitted;
        self.surely_held = self.surely_held + new.surely_held - old.surely_held;
        self.maybe_held = self.maybe_held + new.maybe_held - old.maybe_held;
        self.freed = self.freed + new.freed - old.freed;
        self.surely_outside = self.surely_outside + new.surely_outside - old.surely_outside;
        self.maybe_outside = self.maybe_outside + new.maybe_outside - old.maybe_outside;
        self.running = self.running + new.running - old.running;
    }
}
