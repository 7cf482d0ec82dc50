//! What the model knows of one job, one owner and the last turn, and what the driver tells it.

use crate::harness::Ending;
use crate::ledger::Job;
use crate::stage::workload::{AwaitStyle, Task};
use joggle_pool::stage::{OwnerId, Reason, Ticket};
use std::time::{Duration, Instant};

/// An owner of jobs. Each new actor has a new one, even if it takes over an earlier actor's slot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct OwnerIndex(pub(crate) usize);

impl OwnerIndex {
    /// The stage itself.
    pub(crate) const STAGE: Self = Self(0);
}

/// How a job's waiter hears of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WaiterKind {
    Mailbox,
    Call(AwaitStyle),
    Reserve,
    Close,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Interest {
    /// It has a waiter on the stage.
    Wanted,
    /// A resource that the loop holds.
    Held,
    /// A call that cancels it is in progress.
    Leaving(CancelCause),
    Abandoned(CancelCause),
    /// Its waiter has its answer, and it holds no slot.
    Settled,
}

/// Why nobody waits for a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CancelCause {
    Cancelled,
    Dropped,
    Retired,
    Released,
    Shutdown,
}

impl CancelCause {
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    Unstarted,
    /// The number is how many jobs began before it.
    Running(usize),
    Ended(Ending),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum NoticeState {
    Untold,
    /// A full mailbox refused its notice.
    Refused,
    Told,
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub(super) task: Task,
    pub(super) kind: WaiterKind,
    pub(super) owner_index: OwnerIndex,
    pub(super) deadline: Option<Instant>,
    pub(super) ticket: Option<Ticket>,
    pub(super) interest: Interest,
    pub(super) progress: Progress,
    pub(super) notice: NoticeState,
    /// Whether a future has yet to give its answer.
    pub(super) has_future: bool,
    /// False once the job surely holds no slot.
    pub(super) may_hold_slot: bool,
}

#[derive(Debug, Default)]
pub(super) struct OwnerState {
    pub(super) id: Option<OwnerId>,
    pub(super) is_retired: bool,
    /// Its actor is not reading its mailbox, so the model cannot tell which notices have come.
    pub(super) is_neglectful: bool,
    /// Its task is asleep until it has a notice.
    pub(super) awaits_notice: bool,
    /// Its mailbox refused a notice, and `next_delayed` has not returned `None` since.
    pub(super) is_backed_up: bool,
}

/// What the loop's thread is in the middle of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LoopState {
    Calling,
    Releasing,
    /// Waits in its reactor, for no longer than this, with no task left to run.
    Sleeping(Option<Duration>),
    Gone,
}

/// An answer from the stage.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answer {
    Pending,
    Ticket(Ticket),
    Permit,
    /// An output, or the operation's typed error, and whether its label and bytes are the job's.
    Returned {
        ending: Ending,
        is_own: bool,
    },
    /// With the job whose input came back.
    Failed(Reason, Option<Job>),
    /// A cancellation gave back this job's input.
    Withdrawn(Job),
    /// A cancellation found the job running.
    Detached,
}

#[derive(Debug, Default)]
pub(super) struct Turns {
    pub(super) is_under_way: bool,
    /// What the last turn did: notices that it routed, and futures that it woke to try for a slot.
    pub(super) notices: usize,
    pub(super) calls: usize,
    /// How many turns in a row did no visible work, and still asked for another at once.
    pub(super) idle: usize,
}
