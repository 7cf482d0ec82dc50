//! What a turn needs from a pool or a retirement service, with its types erased.

use crate::contain::discard;
use crate::host::Host;
use crate::lifecycle::{
    Cancelled, CapacityEpoch, Handle, JobId, Notice, RetirementHandle, RetirementId,
};
use std::time::Instant;

pub(super) trait Service {
    fn next_notice(&self) -> Option<Notice>;

    fn has_shut_down(&self) -> bool;

    /// The current epoch, or `None` once admission has closed.
    fn epoch_after(&self, seen: CapacityEpoch) -> Option<CapacityEpoch>;

    /// Gives up on a job, and destroys what that gives back. Says whether a worker still runs it.
    fn abandon(&self, id: JobId) -> bool;

    fn next_deadline(&self) -> Option<Instant> {
        None
    }

    fn expire(&self) {}
}

impl<I: Send, O: Send, H: Host> Service for Handle<I, O, H> {
    fn next_notice(&self) -> Option<Notice> {
        self.next_notice()
    }

    fn has_shut_down(&self) -> bool {
        self.has_shut_down()
    }

    fn epoch_after(&self, seen: CapacityEpoch) -> Option<CapacityEpoch> {
        Some(if self.epoch_moved(seen).ok()? { self.epoch() } else { seen })
    }

    fn abandon(&self, id: JobId) -> bool {
        let cancelled = self.cancel(id);
        let running = matches!(cancelled, Ok(Cancelled::Running));
        discard(cancelled);
        running
    }

    fn next_deadline(&self) -> Option<Instant> {
        self.next_deadline()
    }

    fn expire(&self) {
        self.expire();
    }
}

impl<R: Send, C: Send, H: Host> Service for RetirementHandle<R, C, H> {
    fn next_notice(&self) -> Option<Notice> {
        self.next_notice().map(|Notice { id, owner }| Notice { id: id.0, owner })
    }

    fn has_shut_down(&self) -> bool {
        self.has_shut_down()
    }

    fn epoch_after(&self, seen: CapacityEpoch) -> Option<CapacityEpoch> {
        Some(if self.epoch_moved(seen).ok()? { self.epoch() } else { seen })
    }

    /// A cleanup goes on without its waiter (R3), so it does not count as abandoned work.
    fn abandon(&self, id: JobId) -> bool {
        // An error means that the service has already detached every waiter.
        let _ = self.detach(RetirementId(id));
        false
    }
}
