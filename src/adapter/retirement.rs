//! The owner of the cleanup workers, and the ways that it ends (R4, R5).

use super::workers::Workers;
use crate::host::{Host, Os};
use crate::lifecycle::RetirementHandle;
use crate::not_clone::not_clone;
use std::fmt;
use std::ops::Deref;

/// Runs cleanup that may block on workers of its own. It can do all that its handle can.
///
/// ```
/// use joggle_pool::Builder;
/// use std::{fs::File, task::Poll};
///
/// let (files, mut wakes) = Builder::new().max_workers(1).start_retirement(drop::<File>)?;
/// let permit = files.reserve()?;
/// let file = permit.own(File::open("/dev/null")?);
///
/// let id = file.close(); // Dropping `file` would close it on the worker too.
/// while files.take_now(id)? == Poll::Pending {
///     wakes.wait(None);
/// }
/// files.shutdown()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Dropping it detaches every close waiter, finishes queued cleanup and joins the workers. If a
/// permit or owner is still held it does not wait: the workers stay until the last one has been
/// cleaned, and then end by themselves.
pub struct Retirement<R: Send, C: Send, H: Host = Os> {
    handle: RetirementHandle<R, C, H>,
    workers: Workers<H>,
}

impl<R: Send, C: Send, H: Host> Retirement<R, C, H> {
    pub(super) fn new(handle: RetirementHandle<R, C, H>, workers: Workers<H>) -> Self {
        Self { handle, workers }
    }

    not_clone!();

    /// A handle that can reserve, take and detach, but not shut down.
    pub fn handle(&self) -> RetirementHandle<R, C, H> {
        self.handle.clone()
    }

    /// Detaches every close waiter, finishes queued cleanup and joins the workers. While a permit
    /// or owner is held outside it refuses instead, and changes nothing.
    pub fn shutdown(mut self) -> Result<(), StillHeld<R, C, H>> {
        if self.jobs().is_forked() {
            return Ok(());
        }
        let held = self.handle.close_if_unheld();
        if held > 0 {
            return Err(StillHeld { retirement: self, held });
        }
        self.workers.join();
        Ok(())
    }
}

impl<R: Send, C: Send, H: Host> Drop for Retirement<R, C, H> {
    fn drop(&mut self) {
        if self.jobs().is_forked() {
            // The resources are the parent's, so their destructors must not run here.
            std::mem::forget(self.handle());
            self.workers.forget();
        } else if !self.workers.is_empty() && self.handle.close() == 0 {
            self.workers.join();
        }
    }
}

impl<R: Send, C: Send, H: Host> Deref for Retirement<R, C, H> {
    type Target = RetirementHandle<R, C, H>;

    fn deref(&self) -> &Self::Target {
        &self.handle
    }
}

/// A shutdown that was refused because resources are still in use.
#[derive(thiserror::Error)]
#[error("{held} permits or owners are still held")]
pub struct StillHeld<R: Send, C: Send, H: Host = Os> {
    /// The service, unchanged, for another try.
    pub retirement: Retirement<R, C, H>,
    /// How many permits and owners there were.
    pub held: usize,
}

impl<R: Send, C: Send, H: Host> fmt::Debug for Retirement<R, C, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Retirement").field(&self.handle).finish()
    }
}

impl<R: Send, C: Send, H: Host> fmt::Debug for StillHeld<R, C, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StillHeld").field("held", &self.held).finish_non_exhaustive()
    }
}
