//! The event loop's end of a service: turns, the drain and the release (S2, S5, S7).

use super::notice::{Delivery, Notice};
use super::registry::{Phase, Released};
use super::router::Router;
use crate::adapter::WakeReader;
use crate::host::{Host, Os};
use std::fmt;
use std::num::NonZeroUsize;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Joins one service to one event loop, whose reactor sees only a readable descriptor.
///
/// A loop waits for the descriptor for no longer than [`timeout`](Self::timeout), and then calls
/// [`turn`](Self::turn). An async executor leaves that to a [`Driver`](super::Driver).
///
/// Dropping it is the same as [`release`](Self::release).
pub struct Attachment<H: Host = Os> {
    pub(super) router: Rc<Router<H>>,
    pub(super) wakes: WakeReader<H>,
    pub(super) quota: NonZeroUsize,
}

impl<H: Host> Attachment<H> {
    /// The quota of a new attachment.
    pub const DEFAULT_QUOTA: NonZeroUsize = NonZeroUsize::new(64).unwrap();

    /// Sets how many notices one turn routes, and how many futures it wakes for freed slots.
    pub fn set_quota(&mut self, quota: NonZeroUsize) {
        self.quota = quota;
    }

    /// Drains the descriptor, expires overdue jobs and routes up to a quota of notices, whose
    /// number it gives. Futures are woken; an actor's notice is offered to `deliver`, which may use
    /// the stage's handles. It never blocks, and calling it for no reason does no harm.
    pub fn turn(&mut self, deliver: impl FnMut(Notice) -> Delivery) -> usize {
        let _watch = self.wakes.watch();
        self.router.turn(self.quota.get(), deliver)
    }

    /// How long the loop may wait for the descriptor: zero if a turn is due now, and `None` for as
    /// long as it likes. Ask last thing before waiting, since using a handle can shorten it.
    pub fn timeout(&self) -> Option<Duration> {
        if self.router.with(|registry| registry.is_due()) {
            return Some(Duration::ZERO);
        }
        Some(self.router.next_deadline()?.saturating_duration_since(H::now()))
    }

    /// Blocks until a turn is due or `at_most` has passed, for a loop that has no reactor. Call
    /// [`turn`](Self::turn) next.
    pub fn wait(&mut self, at_most: Option<Duration>) {
        let timeout = [self.timeout(), at_most].into_iter().flatten().min();
        self.wakes.wait(timeout);
    }

    /// Begins a graceful end. Everything goes on as before, new jobs included, until no
    /// [`JobOwner`](super::JobOwner) and no job is left or `deadline` has passed. Then a turn
    /// releases the stage. A second call can only bring the deadline forward.
    pub fn begin_drain(&mut self, deadline: Instant) {
        self.router.with(|registry| match &mut registry.phase {
            Phase::Attached => registry.phase = Phase::Draining { deadline },
            Phase::Draining { deadline: earlier } => *earlier = deadline.min(*earlier),
            Phase::Released(_) => {}
        });
    }

    /// How the drain ended, once it has.
    pub fn drained(&self) -> Option<Released> {
        self.router.released()
    }

    /// Cuts routing, retires every owner and cancels every job. It joins nothing: the pool lives
    /// on, and its workers, which hold no pointer into the stage, finish by themselves.
    pub fn release(self) -> Released {
        self.router.release()
    }

    #[doc(hidden)]
    pub fn share_host_fd(&self) -> Arc<dyn AsRef<H::Fd>> {
        self.wakes.share_host_fd()
    }
}

impl<H: Host> Drop for Attachment<H> {
    fn drop(&mut self) {
        self.router.release();
    }
}

impl AsFd for Attachment {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.wakes.as_fd()
    }
}

impl AsRawFd for Attachment {
    fn as_raw_fd(&self) -> RawFd {
        self.wakes.as_raw_fd()
    }
}

impl<H: Host> fmt::Debug for Attachment<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attachment").field("quota", &self.quota).finish_non_exhaustive()
    }
}
