//! The main thread of a run, which audits the subject whenever every other thread is asleep.
//!
//! Nothing is in flight at such a moment, so anything that the pool still owes has been lost. After
//! the audit, the main thread does the least that lets the run continue: it advances the clock to
//! the next timer, or else releases a blocked job, or else lets the subject intervene.

use super::calls::judge;
use super::resources::Resources;
use crate::catalogue::Extent;
use crate::hosts::{FAR, FOREVER, LabHost, lock};
use crate::note::{Item, Shown, note};
use joggle_engine::TaskId;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// After the clock has jumped far this often, blocked jobs are released before it does so again.
const MOST_LONG_JUMPS: u32 = 2;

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
    let (began, mut subject, mut long_jumps) = (H::now(), start(&blocked), 0);
    loop {
        H::settle();
        let (timer, now) = (H::next_timer(), H::now());
        let wait = timer.map(|timer| timer - now);
        let is_far = wait.is_none_or(|wait| wait > FAR);
        if H::IS_SIMULATED {
            subject.audit(timer);
        } else if is_far {
            // With a nearer timer, a thread could wake in the middle of the audit. A real timer is
            // set a moment after its timeout is worked out, so it is allowed to be a little late.
            subject.audit(timer.map(|timer| timer - FAR / 2));
        }
        // A loop with a distant deadline wakes every day, and must not do so for centuries.
        if is_far && long_jumps >= MOST_LONG_JUMPS && blocked.release::<H>() {
            continue;
        }
        let will_end = !is_far || (H::IS_SIMULATED && wait.is_some_and(|wait| wait <= FOREVER));
        if let Some(moment) = timer.filter(|_| will_end) {
            H::note(note!(Action, "lets time pass").with(Shown::For(wait)));
            H::advance_to(moment);
            long_jumps += u32::from(is_far);
        } else if !blocked.release::<H>() && !subject.intervene() {
            break;
        }
    }
    H::measure(Extent::Clock, (H::now() - began).as_secs());
    subject.finish(H::resources().refusals - before.host.refusals);
    let leaks = Resources::now::<H>().check_same_as(before, leak_clause, "when all is dropped");
    judge::<H, _>(leaks);
}

/// The blocked jobs of a run and their threads, oldest first.
#[derive(Debug, Default)]
pub(crate) struct BlockedCalls(Mutex<VecDeque<(TaskId, Item)>>);

impl BlockedCalls {
    /// Blocks the calling thread, which is running `job`, until [`Self::release`] picks it.
    pub(crate) fn block<H: LabHost>(&self, job: Item) {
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
