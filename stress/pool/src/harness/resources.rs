//! Counts the threads, descriptors and bytes that the pool holds, to find leaks.

use crate::check::{Checked, require};
use crate::hosts::{HostResources, LabHost};
use joggle_baselines::alloc;
use joggle_engine::Violation;
use joggle_pool::StartError;

/// What the pool holds at one moment.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Resources {
    pub(crate) host: HostResources,
    bytes: usize,
}

impl Resources {
    pub(crate) fn now<H: LabHost>() -> Self {
        Self { host: H::resources(), bytes: alloc::counts().live_bytes }
    }

    /// Fails unless everything acquired since `earlier` has been released. `when` ends the message.
    pub(crate) fn check_same_as(self, earlier: Self, clause: &str, when: &str) -> Checked {
        let threads = self.host.workers.saturating_sub(earlier.host.workers);
        let files = self.host.descriptors.saturating_sub(earlier.host.descriptors);
        require!(threads == 0, clause, "leaked-thread", "Threads remain {when}: {threads}.");
        require!(files == 0, clause, "leaked-descriptor", "Descriptors remain {when}: {files}.");
        require!(self.bytes == earlier.bytes, clause, "leaked-memory", "Memory remains {when}.");
        Ok(())
    }
}

/// The violation for a service that failed to start although no fault was injected (A1).
pub(crate) fn failed_without_fault(error: &StartError) -> Box<Violation> {
    let message = format!("The service did not start, though no fault was injected: {error}.");
    Box::new(Violation::new("A1", "failed-for-nothing", message))
}
