//! Cleanup that may block, such as closing a file (R).
//!
//! A cleanup is a job in a table of its own whose slot is reserved before its input exists. So
//! queueing it cannot fail, and it never competes with a pool's jobs (R1).

use super::control::Lifecycle;
use super::handle::Handle;
use super::identity::{CapacityEpoch, JobId, OwnerTag, RetirementId};
use super::limits::Limits;
use super::outcome::{CleanupPanicked, IdError, Notice, Refusal};
use super::shared::Shared;
use super::table::{Audience, Phase};
use crate::contain::discard;
use crate::failpoint::Site;
use crate::host::{Host, Os};
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::task::Poll;

/// Reserves cleanups of resources `R`, and hears how they went as a `C`.
pub struct RetirementHandle<R: Send, C: Send, H: Host = Os>(Lifecycle<R, C, H>);

impl<R: Send, C: Send, H: Host> RetirementHandle<R, C, H> {
    pub(crate) fn new(cleanups: Lifecycle<R, C, H>) -> Self {
        Self(cleanups)
    }

    /// Reserves a slot for one cleanup. Do this before making the resource.
    pub fn reserve(&self) -> Result<Permit<R, C, H>, Refusal> {
        let id = self.0.shared.transition(Site::Reserve, |table| table.reserve())?;
        Ok(Permit { shared: Arc::clone(&self.0.shared), id, unused: true })
    }

    /// Takes the result of an explicit close and frees its slot, or says that it has not ended yet.
    pub fn take_now(&self, id: RetirementId) -> Result<Poll<Result<C, CleanupPanicked>>, IdError> {
        Ok(self.0.take_now(id.0)?.map(|outcome| outcome.or(Err(CleanupPanicked))))
    }

    /// Stops waiting for a close. The cleanup still runs, and its result is destroyed (R3).
    pub fn detach(&self, id: RetirementId) -> Result<(), IdError> {
        self.0.shared.transition(Site::Detach, |table| table.detach(id.0)).map(discard)
    }

    /// Names the oldest finished close that has not been named before, and leaves it to be taken.
    /// Closes that a [stage](crate::stage) began are left to it.
    pub fn next_notice(&self) -> Option<Notice<RetirementId>> {
        let Notice { id, owner } = self.0.next_notice()?;
        Some(Notice { id: RetirementId(id), owner })
    }

    /// The current epoch.
    pub fn epoch(&self) -> CapacityEpoch {
        self.0.epoch()
    }

    /// Whether a slot has been freed since `seen`, or [`IdError::Closed`] if none will be granted.
    pub fn epoch_moved(&self, seen: CapacityEpoch) -> Result<bool, IdError> {
        self.0.epoch_moved(seen)
    }

    /// Whether every close waiter has been detached, so that no notice will ever come again.
    pub fn has_shut_down(&self) -> bool {
        self.0.has_shut_down()
    }

    /// Whether this service holds the slot for `owner`'s cleanup.
    pub fn is_home_of(&self, owner: &Owner<R, C, H>) -> bool {
        Arc::ptr_eq(&self.0.shared, &owner.permit.shared)
    }

    /// The limits that the service was opened with.
    pub fn limits(&self) -> Limits {
        self.0.limits()
    }

    /// The cleanups, seen as ordinary jobs.
    pub(crate) fn jobs(&self) -> &Handle<R, C, H> {
        &self.0
    }

    /// Closes admission and detaches every waiter, unless permits or owners are held outside, in
    /// which case nothing changes. Gives their number. Counting and closing are one transition (R4).
    pub(crate) fn close_if_unheld(&self) -> usize {
        self.close_when(|held| held == 0)
    }

    /// Closes admission and detaches every waiter. Gives the number of permits and owners (R5).
    pub(crate) fn close(&self) -> usize {
        self.close_when(|_| true)
    }

    fn close_when(&self, allowed: impl Fn(usize) -> bool) -> usize {
        let held = self.0.shared.transition(Site::RetireShutdown, |table| {
            if allowed(table.reserved()) {
                table.advance(Phase::Unattended);
            }
            table.reserved()
        });
        if allowed(held) {
            drop(self.0.leftovers());
        }
        held
    }
}

/// A slot for one cleanup. Dropping it unused frees the slot.
pub struct Permit<R: Send, C: Send, H: Host = Os> {
    shared: Arc<Shared<R, C, H>>,
    id: JobId,
    unused: bool,
}

impl<R: Send, C: Send, H: Host> Permit<R, C, H> {
    /// Ties a resource to this slot.
    pub fn own(self, resource: R) -> Owner<R, C, H> {
        Owner { resource: Some(resource), permit: self }
    }
}

impl<R: Send, C: Send, H: Host> Drop for Permit<R, C, H> {
    fn drop(&mut self) {
        if self.unused && !self.shared.is_forked() {
            self.shared.transition(Site::Release, |table| table.release(self.id));
        }
    }
}

/// A resource that will be cleaned up on a cleanup worker, even if the service's adapter is gone.
///
/// Dropping it queues the cleanup, which cannot fail, allocate or block (R1).
pub struct Owner<R: Send, C: Send, H: Host = Os> {
    /// Present until the cleanup is queued, which ends the owner.
    resource: Option<R>,
    permit: Permit<R, C, H>,
}

impl<R: Send, C: Send, H: Host> Owner<R, C, H> {
    /// Queues the cleanup and keeps its result. The slot stays taken until the identity is
    /// passed to [`RetirementHandle::take_now`] or [`RetirementHandle::detach`] (R3).
    pub fn close(self) -> RetirementId {
        self.close_with(OwnerTag::default())
    }

    /// Like [`close`](Self::close), with a tag that comes back in the notice.
    pub fn close_with(self, owner: OwnerTag) -> RetirementId {
        self.close_for(Audience::Direct, owner)
    }

    pub(crate) fn close_for(mut self, audience: Audience, owner: OwnerTag) -> RetirementId {
        self.retire(Some((audience, owner)));
        RetirementId(self.permit.id)
    }

    fn retire(&mut self, waiter: Option<(Audience, OwnerTag)>) {
        let Some(resource) = self.resource.take() else { return };
        let permit = &mut self.permit;
        permit.unused = false;
        permit
            .shared
            .transition(Site::Retire, |table| table.enqueue(permit.id, resource, waiter, None));
    }
}

impl<R: Send, C: Send, H: Host> Drop for Owner<R, C, H> {
    fn drop(&mut self) {
        if self.permit.shared.is_forked() {
            // The resource is the parent's, which will clean it up.
            std::mem::forget(self.resource.take());
        }
        self.retire(None);
    }
}

impl<R: Send, C: Send, H: Host> Deref for Owner<R, C, H> {
    type Target = R;

    fn deref(&self) -> &R {
        self.resource.as_ref().expect("an owner holds its resource until it ends")
    }
}

impl<R: Send, C: Send, H: Host> DerefMut for Owner<R, C, H> {
    fn deref_mut(&mut self) -> &mut R {
        self.resource.as_mut().expect("an owner holds its resource until it ends")
    }
}

impl<R: Send, C: Send, H: Host> Clone for RetirementHandle<R, C, H> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<R: Send, C: Send, H: Host> fmt::Debug for RetirementHandle<R, C, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetirementHandle").field("limits", &self.limits()).finish_non_exhaustive()
    }
}

impl<R: Send, C: Send, H: Host> fmt::Debug for Permit<R, C, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Permit").field(&self.id).finish()
    }
}

impl<R: Send + fmt::Debug, C: Send, H: Host> fmt::Debug for Owner<R, C, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Owner").field(&**self).finish()
    }
}
