//! Jobs that block, ignoring their cancellation tokens, until the workload or the auditor lets them go.

use crate::hosts::{LabHost, lock};
use crate::note::{Item, note};
use joggle_engine::TaskId;
use std::collections::VecDeque;
use std::fmt::Debug;
use std::sync::Mutex;

/// The blocked jobs of a run and their threads, oldest first.
#[derive(Debug, Default)]
pub(crate) struct BlockedCalls(Mutex<VecDeque<(TaskId, Item)>>);

impl BlockedCalls {
    /// Blocks the calling thread, which is running `job`, until [`Self::release`] picks it.
    pub(super) fn block<H: LabHost>(&self, job: Item) {
        let thread = H::current();
        H::note(note!(Wait, "blocks in {}", job));
        lock(&self.0).push_back((thread, job));
        while lock(&self.0).contains(&(thread, job)) {
            H::park("its call to be released");
        }
    }

    /// Releases the job that has been blocked longest, and says whether there was one.
    pub(crate) fn release<H: LabHost>(&self) -> bool {
        let Some((thread, job)) = lock(&self.0).pop_front() else { return false };
        H::note(note!(Action, "releases {}", job));
        H::unpark(thread);
        true
    }
}
