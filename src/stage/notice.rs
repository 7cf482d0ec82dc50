//! What passes between a turn and an actor's mailbox (S3).

use super::slot_map::Key;
use crate::lifecycle::JobId;

/// Names one owner of one stage: a slot and its generation. It is never issued again (S4).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct OwnerId(pub(super) Key);

/// Names one job that an actor submitted. Only that job's owner can take or cancel it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket {
    pub(super) waiter: Key,
    pub(super) id: JobId,
}

/// Says that a job has ended. Its outcome stays in the pool until its owner takes it, so a notice
/// that is read late or twice does no harm.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Notice {
    /// Whose mailbox this is for.
    pub owner: OwnerId,
    /// The job.
    pub ticket: Ticket,
}

/// What the event loop did with a [`Notice`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// It reached its owner.
    Delivered,
    /// The mailbox is full. The stage keeps this notice, and the owner's later ones behind it, for
    /// [`JobOwner::next_delayed`](super::JobOwner::next_delayed).
    MailboxFull,
}
