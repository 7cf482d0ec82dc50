//! The part that all the stage's futures share: waiting for a slot, and then for a notice (S6).

use super::error::Reason;
use super::router::Scope;
use super::slot_map::Key;
use super::waiter::{Route, Wait};
use crate::host::Host;
use crate::lifecycle::{JobId, OwnerTag, Refusal};
use std::task::{Context, Poll};
use std::time::Instant;

/// What to do when every slot is taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum WhenFull {
    Wait,
    Refuse,
}

/// One future's entry in the registry. Dropping it cancels the job.
pub(super) struct Registration<H: Host> {
    scope: Scope<H>,
    key: Option<Key>,
}

impl<H: Host> Registration<H> {
    pub(super) fn new(scope: Scope<H>) -> Self {
        Self { scope, key: None }
    }

    /// Runs `attempt` when it is this future's turn to ask for a slot. The attempt gives a value,
    /// and the job to wait for if it queued one.
    pub(super) fn poll_admission<T>(
        &mut self,
        context: &Context<'_>,
        when_full: WhenFull,
        deadline: Option<Instant>,
        attempt: impl FnOnce(OwnerTag) -> Result<(T, Option<JobId>), Refusal>,
    ) -> Poll<Result<T, Reason>> {
        let key = match self.key {
            Some(key) => key,
            None => *self.key.insert(self.scope.register(Route::Waker)?),
        };
        let router = &self.scope.router;
        let others_wait = || router.with(|registry| registry.wait_queue.awaited_epoch().is_some());
        let refusal = match self.wait(key) {
            None => return self.fail(Reason::Retired),
            Some(Wait::Expired) => return self.fail(Reason::Expired),
            Some(Wait::Slot) => return self.suspend(key, context),
            Some(Wait::New) if when_full == WhenFull::Wait && others_wait() => None,
            Some(_) => match attempt(key.to_tag()) {
                Ok((value, Some(id))) => {
                    router.with(|registry| registry.admitted(key, id));
                    return Poll::Ready(Ok(value));
                }
                Ok((value, None)) => {
                    // The slot was used, so leaving must not hand it to the next waiter.
                    router.with(|registry| registry.waiters[key].wait = Wait::New);
                    self.leave();
                    return Poll::Ready(Ok(value));
                }
                Err(Refusal::Saturated(epoch)) if when_full == WhenFull::Wait => Some(epoch),
                Err(refusal) => return self.fail(refusal.into()),
            },
        };
        router.with(|registry| {
            if let Some(epoch) = refusal {
                registry.wait_queue.refused_at(epoch);
            }
            registry.wait_queue.push(&mut registry.waiters, key, deadline);
        });
        if deadline.is_some() {
            router.wake_driver();
        }
        self.suspend(key, context)
    }

    /// Waits for the admitted job's notice. The caller must then take the job.
    pub(super) fn poll_notice(&mut self, context: &Context<'_>) -> Poll<Result<JobId, Reason>> {
        let Some(key) = self.key else { return Poll::Ready(Err(Reason::Gone)) };
        match self.wait(key) {
            None => self.fail(Reason::Retired),
            Some(Wait::Notified(id)) => {
                self.leave();
                Poll::Ready(Ok(id))
            }
            Some(_) => self.suspend(key, context),
        }
    }

    /// Forgets the waiter, and leaves its job alone.
    pub(super) fn leave(&mut self) {
        if let Some(key) = self.key.take() {
            self.scope.router.unregister(key);
        }
    }

    fn wait(&self, key: Key) -> Option<Wait> {
        self.scope.router.with(|registry| Some(registry.waiters.get(key)?.wait))
    }

    fn suspend<T>(&self, key: Key, context: &Context<'_>) -> Poll<T> {
        let router = &self.scope.router;
        router.store_waker(context.waker(), |registry| {
            Some(&mut registry.waiters.get_mut(key)?.waker)
        });
        Poll::Pending
    }

    fn fail<T>(&mut self, reason: Reason) -> Poll<Result<T, Reason>> {
        self.leave();
        Poll::Ready(Err(reason))
    }
}

impl<H: Host> Drop for Registration<H> {
    fn drop(&mut self) {
        if let Some(key) = self.key {
            self.scope.router.abandon(key);
        }
    }
}
