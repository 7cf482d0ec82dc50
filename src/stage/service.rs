//! What a turn needs from a pool or a retirement service, with its types erased.

use crate::contain::discard;
use crate::host::Host;
use crate::lifecycle::{
    Cancelled, CapacityEpoch, Handle, JobId, Notice, RetirementHandle, RetirementId,
};
use std::time::Instant;

pub(super) trait Service {
    /// See [`Handle::collect_for_stage`].
    fn collect(&self, most: usize, record: &mut dyn FnMut(Notice)) -> Option<usize>;

    /// The current epoch, or `None` once admission has closed.
    fn epoch_after(&self, seen: CapacityEpoch) -> Option<CapacityEpoch>;

    /// Gives up on a job, and destroys what that gives back. Says whether a worker still runs it.
    fn abandon(&self, id: JobId) -> bool;

    fn next_deadline(&self) -> Option<Instant>;
}

pub(super) enum AnyService<I: Send, O: Send, H: Host> {
    Pool(Handle<I, O, H>),
    Retirement(RetirementHandle<I, O, H>),
}

impl<I: Send, O: Send, H: Host> AnyService<I, O, H> {
    fn jobs(&self) -> &Handle<I, O, H> {
        match self {
            Self::Pool(jobs) => jobs,
            Self::Retirement(cleanups) => cleanups.jobs(),
        }
    }
}

impl<I: Send, O: Send, H: Host> Service for AnyService<I, O, H> {
    fn collect(&self, most: usize, record: &mut dyn FnMut(Notice)) -> Option<usize> {
        self.jobs().collect_for_stage(most, record)
    }

    fn epoch_after(&self, seen: CapacityEpoch) -> Option<CapacityEpoch> {
        Some(if self.jobs().epoch_moved(seen).ok()? { self.jobs().epoch() } else { seen })
    }

    fn abandon(&self, id: JobId) -> bool {
        match self {
            // Destructors call this, and must do nothing in a forked child.
            _ if self.jobs().is_forked() => false,
            Self::Pool(jobs) => {
                let cancelled = jobs.cancel(id);
                let running = matches!(cancelled, Ok(Cancelled::Running));
                discard(cancelled);
                running
            }
            // A cleanup goes on without its waiter (R3), so it does not count as abandoned work.
            Self::Retirement(cleanups) => {
                // An error means that the service has already detached every waiter.
                let _ = cleanups.detach(RetirementId(id));
                false
            }
        }
    }

    fn next_deadline(&self) -> Option<Instant> {
        self.jobs().next_deadline()
    }
}
