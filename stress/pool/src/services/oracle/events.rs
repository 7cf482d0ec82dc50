//! What the driver tells the model about a call, and what the model remembers of it.

use super::entry::{Counts, Id, Stamp};
use crate::ledger::Job;
use joggle_engine::TaskId;
use joggle_pool::{CapacityEpoch, IdError, OwnerTag};
use std::time::Instant;

/// What the model knew when a call began.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Call {
    pub(super) began: Stamp,
    pub(super) counts: Counts,
    pub(super) entries: usize,
}

/// An epoch, with the bounds on how many slots had been freed when it was read.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SeenEpoch {
    pub(crate) epoch: CapacityEpoch,
    pub(super) least: u32,
    pub(super) most: u32,
}

/// What the pool gave back for a job. Each `Job` here is the one in the value's own label.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Returned {
    Unstarted(Job),
    Expired(Job),
    Output(Job),
    Error(Job),
    OutOfMemory,
    Lost,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answer {
    Pending,
    Returned(Returned),
    /// The waiter was detached, and nothing came back.
    Detached,
    Refused(IdError),
}

/// A job that the service named by itself, in a notice, a batch of completions or a leftover.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Announcement {
    pub(crate) call: Call,
    pub(crate) at: Instant,
    pub(crate) id: Id,
    pub(crate) tag: Option<OwnerTag>,
    pub(crate) got: Option<Returned>,
}

/// What a client waits on the descriptor for.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Awaited {
    Outcome(Job),
    Room(SeenEpoch),
}

/// The client that is in the reader's `wait`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ReaderWait {
    pub(crate) due: Option<Instant>,
    /// Whether it took its timeout from `next_deadline`.
    pub(crate) watches_deadlines: bool,
}

#[derive(Debug, Default)]
pub(super) struct WakeState {
    /// The latest change that owes a wake happened after this.
    pub(super) owed: Option<Stamp>,
    /// When the reader was last told of a change.
    pub(super) looked: Option<Stamp>,
    /// How many stale reads the run had made by then.
    pub(super) stale_reads: usize,
    pub(super) reader_wait: Option<ReaderWait>,
    pub(super) waiters: Vec<(TaskId, Awaited)>,
}

impl WakeState {
    /// Records a change, made after `after`, that must be followed by a wake.
    pub(super) fn owe(&mut self, after: Stamp) {
        self.owed = self.owed.max(Some(after));
    }
}

/// Something that becomes true during a call and stays true, such as "admission has closed".
#[derive(Debug, Clone, Copy)]
pub(super) struct Milestone {
    /// When the first call that could bring it about began, and when one surely had.
    first: Stamp,
    known: Stamp,
    pub(super) under_way: u32,
}

impl Milestone {
    pub(super) const NOT_YET: Self =
        Self { first: Stamp::NEVER, known: Stamp::NEVER, under_way: 0 };

    pub(super) fn maybe(&self) -> bool {
        self.is_under_way() || self.surely()
    }

    pub(super) fn is_under_way(&self) -> bool {
        self.under_way > 0
    }

    pub(super) fn surely(&self) -> bool {
        self.known.has_come()
    }

    pub(super) fn known(&self) -> Stamp {
        self.known
    }

    /// Whether it was surely true before `call` began.
    pub(super) fn before(&self, call: &Call) -> bool {
        self.known < call.began
    }

    pub(super) fn begin(&mut self, now: Stamp) {
        self.first = self.first.min(now);
        self.under_way += 1;
    }

    /// Records that it is surely true now, and gives the earliest time that it could have become so.
    pub(super) fn confirm(&mut self, now: Stamp) -> Stamp {
        self.known = self.known.min(now);
        self.first
    }
}

/// How far a call takes a service.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Closing {
    /// Nothing new is admitted.
    Drain,
    /// Also, every waiter is detached.
    Halt,
}

/// A call that waits for the workers. The service has one owner, so there is at most one.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Shutdown {
    pub(crate) thread: TaskId,
    pub(crate) on_worker: bool,
    pub(crate) due: Option<Instant>,
    pub(crate) has_token: bool,
}
