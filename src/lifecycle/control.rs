//! What the owner of a lifecycle may do: open it, claim its jobs, close it and shut it down.

use super::handle::Handle;
use super::limits::{Limits, OpenError};
use super::outcome::Leftover;
use super::running::RunningJob;
use super::shared::{Notify, Shared};
use super::table::Phase;
use crate::contain::discard;
use crate::failpoint::Site;
use crate::host::{Host, Os};
use crate::spin::Spinner;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

/// A bounded set of jobs with no threads of its own. It can do all that its [`Handle`] can.
///
/// A [`Pool`](crate::Pool) is one of these with workers and a wake pipe. Open one directly to
/// write another adapter:
///
/// ```
/// use joggle_pool::{Lifecycle, Limits, Notify};
/// use std::{sync::Arc, task::Poll};
///
/// struct Silent;
/// impl Notify for Silent {
///     fn notify(&self) {}
/// }
///
/// let jobs = Lifecycle::<u32, u32>::open(Limits::new(1, 4), Arc::new(Silent))?;
/// let id = jobs.submit(20)?;
/// let (input, completion) = jobs.claim().expect("one job is queued").begin();
/// completion.complete(Ok(input + 1));
/// assert_eq!(jobs.take_now(id)?, Poll::Ready(Ok(21)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Lifecycle<I: Send, O: Send, H: Host = Os>(pub(super) Handle<I, O, H>);

impl<I: Send, O: Send, H: Host> Lifecycle<I, O, H> {
    /// Allocates all the storage that the lifecycle will ever use (L14).
    pub fn open(limits: Limits, notifier: Arc<dyn Notify>) -> Result<Self, OpenError> {
        Ok(Self(Handle { shared: Shared::open(limits, notifier)? }))
    }

    /// A handle that can submit, take and cancel, but not claim, close or shut down.
    pub fn handle(&self) -> Handle<I, O, H> {
        self.0.clone()
    }

    /// Claims the oldest queued job, unless `max_workers` are already running (L5).
    pub fn claim(&self) -> Option<RunningJob<I, O, H>> {
        let claim = self.shared.transition(Site::Claim, |table| table.claim(H::now))?;
        Some(RunningJob::new(&self.shared, claim))
    }

    /// Waits for a job to claim. `None` means that there will never be another.
    pub(crate) fn claim_blocking(&self, spinner: &mut Spinner) -> Option<RunningJob<I, O, H>> {
        Some(RunningJob::new(&self.shared, self.shared.claim_blocking(spinner)?))
    }

    /// Refuses new jobs from now on. Those already admitted run and can be taken. Never blocks.
    pub fn close(&self) {
        self.shared.transition(Site::Close, |table| table.advance(Phase::Draining));
    }

    /// Refuses new jobs, abandons running ones, and gives back everything else (L12). Never blocks.
    pub fn cancel_all(&self) -> Leftovers<I, O, H> {
        self.halt();
        self.leftovers()
    }

    /// The shutdown transition. What it leaves over stays in the table until it is asked for.
    pub(crate) fn halt(&self) {
        self.shared.transition(Site::Shutdown, |table| {
            table.advance(Phase::Halted);
            self.shared.set_all_tokens();
        });
    }

    pub(super) fn leftovers(&self) -> Leftovers<I, O, H> {
        Leftovers(Some(self.handle()))
    }
}

impl<I: Send, O: Send, H: Host> Deref for Lifecycle<I, O, H> {
    type Target = Handle<I, O, H>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<I: Send, O: Send, H: Host> Clone for Lifecycle<I, O, H> {
    fn clone(&self) -> Self {
        Self(self.handle())
    }
}

impl<I: Send, O: Send, H: Host> fmt::Debug for Lifecycle<I, O, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lifecycle").field(&self.0).finish()
    }
}

/// The unstarted inputs and unread outcomes of a lifecycle that has shut down, one at a time.
///
/// Dropping it destroys the rest, and contains any panic in their destructors.
pub struct Leftovers<I: Send, O: Send, H: Host = Os>(Option<Handle<I, O, H>>);

impl<I: Send, O: Send, H: Host> Iterator for Leftovers<I, O, H> {
    type Item = Leftover<I, O>;

    fn next(&mut self) -> Option<Self::Item> {
        let handle = self.0.take().filter(|handle| !handle.shared.is_forked())?;
        let leftover = handle.shared.transition(Site::Leftover, |table| table.leftover())?;
        self.0 = Some(handle);
        Some(leftover)
    }
}

impl<I: Send, O: Send, H: Host> Drop for Leftovers<I, O, H> {
    fn drop(&mut self) {
        self.for_each(discard);
    }
}

impl<I: Send, O: Send, H: Host> fmt::Debug for Leftovers<I, O, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Leftovers").finish_non_exhaustive()
    }
}
