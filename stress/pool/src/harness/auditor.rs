//! The main thread of a run, which audits the subject whenever every other thread is asleep.
//!
//! Nothing is in flight at such a moment, so anything that the pool still owes has been lost. After
//! the audit, the main thread does the least that lets the run continue: it advances the clock to
//! the next timer, or else releases a blocked job, or else lets the subject intervene.

use super::calls::judge;
use super::resources::Resources;
use crate::hosts::{LabHost, lock};
use crate::note::{Item, note};
use joggle_engine::TaskId;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// What the auditor needs from a subject whose threads have been started.
pub(crate) trait Audited {
    /// Runs the oracle's checks for a sleeping system. `timer` is the earliest pending timeout.
    fn audit(&self, timer: Option<Instant>);

    /// Starts a thread that frees a slot or tears a service down. `false` means that the run is over.
    fn intervene(&mut self) -> bool;

    /// Runs the last checks. The host has refused `refusals` allocations, threads and descriptors.
    fn finish(&self, refusals: usize);
}

/// Runs the subject that `start` gives to its end. A leak is reported under `leak_clause`.
pub(crate) fn audit_to_end<H: LabHost, S: Audited>(
    leak_clause: &str,
    start: impl FnOnce(&Arc<BlockedCalls>) -> S,
) {
    let (before, blocked) = (Resources::now::<H>(), Arc::default());
    let mut subject = start(&blocked);
    loop {
        H::settle();
        let timer = H::next_timer();
        // On a real clock, a thread with a timer could wake in the middle of an audit.
        if H::IS_SIMULATED || timer.is_none() {
            subject.audit(timer);
        }
        if let Some(moment) = timer {
            H::note(note!(Action, "lets time pass"));
            H::advance_to(moment);
        } else if !blocked.release::<H>() && !subject.intervene() {
            break;
        }
    }
    subject.finish(H::resources().refusals - before.host.refusals);
    let leaks = Resources::now::<H>().check_same_as(before, leak_clause, "when all is dropped");
    judge::<H, _>(leaks);
}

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
