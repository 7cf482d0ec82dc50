//! The owner of a pool's workers, and the ways that it ends (A7 to A9).

use super::patience::{GaveUpReason, Patience};
use super::workers::Workers;
use crate::host::{Host, Os};
use crate::lifecycle::{Handle, Leftovers, Lifecycle};
use crate::not_clone::not_clone;
use std::fmt;
use std::ops::Deref;

/// What becomes of admitted jobs at shutdown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ShutdownMode {
    /// They run to the end, and their outcomes can be taken.
    Drain,
    /// Running ones are abandoned and the rest are given back.
    Cancel,
}

/// A bounded set of jobs and the workers that run them. Start one with [`Builder`](crate::Builder).
/// It can do all that its [`Handle`] can.
///
/// Dropping it cancels everything and joins the workers, so the drop lasts as long as a call that
/// ignores its token does. [`shutdown`](Self::shutdown) can bound the wait. Dropped on one of its
/// own workers, it joins the others and leaves that one to finish by itself.
pub struct Pool<I: Send, O: Send, H: Host = Os> {
    jobs: Lifecycle<I, O, H>,
    workers: Workers<H>,
}

impl<I: Send, O: Send, H: Host> Pool<I, O, H> {
    pub(super) fn new(jobs: Lifecycle<I, O, H>, workers: Workers<H>) -> Self {
        Self { jobs, workers }
    }

    not_clone!();

    /// A handle that can submit, take and cancel, but not close or shut down.
    pub fn handle(&self) -> Handle<I, O, H> {
        self.jobs.handle()
    }

    /// Refuses new jobs from now on. Those already admitted run and can be taken. Never blocks.
    pub fn close(&self) {
        self.jobs.close();
    }

    /// Refuses new jobs, abandons running ones, and gives back everything else (L12). Never blocks.
    pub fn cancel_all(&self) -> Leftovers<I, O, H> {
        self.jobs.cancel_all()
    }

    /// Lets the stress lab race its own claims and shutdowns against the workers.
    #[doc(hidden)]
    pub fn lifecycle(&self) -> &Lifecycle<I, O, H> {
        &self.jobs
    }

    /// Closes admission, wakes the workers and joins them.
    ///
    /// Inputs and outcomes stay in the pool throughout, so giving up loses none. If a running call
    /// can end only when a queued input is destroyed, call [`Pool::cancel_all`] first.
    pub fn shutdown(
        mut self,
        mode: ShutdownMode,
        patience: &Patience<H>,
    ) -> Result<Stopped<I, O, H>, GaveUp<I, O, H>> {
        if self.is_forked() {
            return Err(GaveUp { pool: self, reason: GaveUpReason::Forked });
        }
        match mode {
            ShutdownMode::Drain => self.jobs.close(),
            ShutdownMode::Cancel => self.jobs.halt(),
        }
        if let Err(reason) = self.workers.wait(patience) {
            return Err(GaveUp { pool: self, reason });
        }
        self.workers.join();
        Ok(Stopped(self))
    }
}

impl<I: Send, O: Send, H: Host> Drop for Pool<I, O, H> {
    fn drop(&mut self) {
        if self.is_forked() {
            // The jobs are the parent's, so their destructors must not run a second time here.
            std::mem::forget(self.jobs.clone());
            return self.workers.forget();
        }
        // Leftovers go first: a running call may be waiting for something that one of them holds.
        drop(self.jobs.cancel_all());
        self.workers.join();
    }
}

impl<I: Send, O: Send, H: Host> Deref for Pool<I, O, H> {
    type Target = Handle<I, O, H>;

    fn deref(&self) -> &Self::Target {
        &self.jobs
    }
}

/// A pool whose workers have been joined.
///
/// After a drain, outcomes can still be taken. In either mode [`Pool::cancel_all`] gives back
/// what is left, and dropping this destroys it.
pub struct Stopped<I: Send, O: Send, H: Host = Os>(Pool<I, O, H>);

impl<I: Send, O: Send, H: Host> Deref for Stopped<I, O, H> {
    type Target = Pool<I, O, H>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A shutdown that ended before the workers did. Admission stays closed.
#[derive(thiserror::Error)]
#[error("the pool's workers are still running: {reason}")]
pub struct GaveUp<I: Send, O: Send, H: Host = Os> {
    /// The pool, for another try. Dropping it waits without a bound.
    pub pool: Pool<I, O, H>,
    /// Why the wait ended.
    pub reason: GaveUpReason,
}

impl<I: Send, O: Send, H: Host> fmt::Debug for Pool<I, O, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("limits", &self.limits()).finish_non_exhaustive()
    }
}

impl<I: Send, O: Send, H: Host> fmt::Debug for Stopped<I, O, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stopped").field(&self.0).finish()
    }
}

impl<I: Send, O: Send, H: Host> fmt::Debug for GaveUp<I, O, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GaveUp").field("reason", &self.reason).finish_non_exhaustive()
    }
}
