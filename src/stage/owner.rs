//! The owner of a group of jobs, whose end cancels them all (S4).

use super::attachment::Released;
use super::board::OwnerRecord;
use super::error::Reason;
use super::handle::StageHandle;
use super::notice::{OwnerId, Ticket};
use crate::host::{Host, Os};
use std::fmt;
use std::future::poll_fn;
use std::ops::Deref;
use std::task::Poll;

/// Owns the jobs of one actor or connection. It can do all that its [`StageHandle`] can.
///
/// Dropping it retires it, whether the actor stopped, panicked or lost its peer: every job is
/// cancelled, and its futures and cloned handles answer [`Reason::Retired`] from then on. A drain
/// waits for it, so hold it for as long as there is work to finish.
pub struct JobOwner<I: Send, O: Send, H: Host = Os>(StageHandle<I, O, H>);

impl<I: Send, O: Send, H: Host> JobOwner<I, O, H> {
    pub(super) fn new(stage: &StageHandle<I, O, H>) -> Self {
        let mut handle = stage.clone();
        handle.scope.owner = stage.scope.router.with(|it| it.owners.insert(OwnerRecord::default()));
        Self(handle)
    }

    /// What this owner's notices are addressed to.
    pub fn id(&self) -> OwnerId {
        OwnerId(self.0.scope.owner)
    }

    /// A handle that acts for this owner, and does not keep it from retiring.
    pub fn handle(&self) -> StageHandle<I, O, H> {
        self.0.clone()
    }

    /// The oldest notice that was held back because the mailbox was full. Ask whenever the mailbox
    /// has room: until this has run dry, the owner's new notices are held back too.
    pub fn next_delayed(&self) -> Option<Ticket> {
        self.0.scope.router.with(|board| board.next_delayed(self.0.scope.owner))
    }

    /// Waits for [`next_delayed`](Self::next_delayed) to have an answer. A
    /// [`Driver`](super::Driver) has no mailboxes, so under one every notice arrives here.
    pub async fn notice(&mut self) -> Result<Ticket, Reason> {
        let (router, owner) = (&self.0.scope.router, self.0.scope.owner);
        poll_fn(|context| match self.next_delayed() {
            Some(ticket) => Poll::Ready(Ok(ticket)),
            None if self.is_retired() => Poll::Ready(Err(Reason::Retired)),
            None => {
                router.remember(context.waker(), |it| Some(&mut it.owners.get_mut(owner)?.waker));
                Poll::Pending
            }
        })
        .await
    }
}

impl<I: Send, O: Send, H: Host> Drop for JobOwner<I, O, H> {
    fn drop(&mut self) {
        self.0.scope.router.retire(self.0.scope.owner, &mut Released::default());
    }
}

impl<I: Send, O: Send, H: Host> Deref for JobOwner<I, O, H> {
    type Target = StageHandle<I, O, H>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<I: Send, O: Send, H: Host> fmt::Debug for JobOwner<I, O, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JobOwner").field(&self.id()).finish()
    }
}
