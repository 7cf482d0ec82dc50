//! Retirement from the stage: waiting for a permit, and an asynchronous close (R1, R3).

use super::error::Reason;
use super::registration::{Registration, WhenFull};
use super::router::Scope;
use crate::host::{Host, Os};
use crate::lifecycle::{Audience, CleanupPanicked, Owner, Permit, RetirementHandle, RetirementId};
use std::fmt;
use std::future::poll_fn;
use std::task::{Poll, ready};

/// Reserves and awaits cleanups from the stage. It cannot shut the service down.
pub struct CleanupHandle<R: Send, C: Send, H: Host = Os> {
    pub(super) scope: Scope<H>,
    pub(super) cleanups: RetirementHandle<R, C, H>,
}

impl<R: Send, C: Send, H: Host> CleanupHandle<R, C, H> {
    /// Waits for a slot for one cleanup. The permit may travel to a worker in a job's input, so that
    /// the resource has an owner from the moment that it exists.
    pub async fn reserve(&self) -> Result<Permit<R, C, H>, Reason> {
        let mut registration = Registration::new(self.scope.clone());
        let attempt = |_| Ok((self.cleanups.reserve()?, None));
        poll_fn(|context| registration.poll_admission(context, WhenFull::Wait, None, attempt)).await
    }

    /// Cleans a resource up and gives the result. The cleanup runs even if this fails or is
    /// dropped, polled or not: only the result is lost.
    pub async fn close(&self, resource: Owner<R, C, H>) -> Result<C, Reason> {
        if !self.cleanups.is_home_of(&resource) {
            return Err(Reason::Foreign);
        }
        let mut registration = Registration::new(self.scope.clone());
        let mut resource = Some(resource);
        poll_fn(|context| {
            if let Some(resource) = resource.take() {
                // Its slot is already reserved, so it skips the wait queue.
                let queue = |tag| Ok(((), Some(resource.close_for(Audience::Stage, tag).0)));
                ready!(registration.poll_admission(context, WhenFull::Refuse, None, queue))?;
                // The service may have sent its last wake before there was anyone to tell.
                if self.cleanups.has_shut_down() {
                    return Poll::Ready(Err(Reason::Closed));
                }
            }
            let id = ready!(registration.poll_notice(context))?;
            self.cleanups.take_now(RetirementId(id))?.map_err(|CleanupPanicked| Reason::WorkerLost)
        })
        .await
    }
}

impl<R: Send, C: Send, H: Host> Clone for CleanupHandle<R, C, H> {
    fn clone(&self) -> Self {
        Self { scope: self.scope.clone(), cleanups: self.cleanups.clone() }
    }
}

impl<R: Send, C: Send, H: Host> fmt::Debug for CleanupHandle<R, C, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CleanupHandle").field(&self.cleanups).finish()
    }
}
