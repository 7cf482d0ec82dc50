//! The bounds on a wait for shutdown: a deadline and a cancellation token (A8).

use crate::host::{Host, Os};
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

/// How long to wait for the workers. With neither bound, the wait lasts as long as they take.
#[derive(Debug)]
pub struct Patience<H: Host = Os> {
    /// Give up at this moment.
    pub deadline: Option<Instant>,
    /// Give up when this is cancelled.
    pub token: Option<ShutdownToken<H>>,
}

impl<H: Host> Patience<H> {
    /// Waits as long as the workers take.
    pub const FOREVER: Self = Self { deadline: None, token: None };

    /// Waits until `deadline`.
    pub const fn until(deadline: Instant) -> Self {
        Self { deadline: Some(deadline), token: None }
    }
}

/// Why a wait for shutdown ended before the workers did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum GaveUpReason {
    /// The deadline passed.
    #[error("the deadline passed")]
    Deadline,
    /// The token was cancelled.
    #[error("the wait was cancelled")]
    Cancelled,
    /// The caller is one of the workers, and would wait for itself.
    #[error("the caller is one of the workers")]
    OwnWorker,
    /// The caller is a forked child, which has no workers.
    #[error("the workers belong to the parent process")]
    Forked,
}

struct Signal<H: Host> {
    cancelled: H::Mutex<bool>,
    waiters: H::Condvar,
}

/// Ends waits for shutdown from another thread. Clones share one state, and one token may serve
/// several pools at once.
pub struct ShutdownToken<H: Host = Os>(Arc<Signal<H>>);

impl ShutdownToken {
    /// A token that has not been cancelled.
    pub fn new() -> Self {
        Self::on_host()
    }
}

impl Default for ShutdownToken {
    fn default() -> Self {
        Self::new()
    }
}

impl<H: Host> ShutdownToken<H> {
    #[doc(hidden)]
    pub fn on_host() -> Self {
        let token = Self(Arc::new(Signal { cancelled: H::mutex(false), waiters: H::condvar() }));
        // On Darwin both primitives allocate on first use.
        token.wake_waiters();
        token
    }

    /// Ends every wait that uses this token, now and later.
    pub fn cancel(&self) {
        *H::lock(&self.0.cancelled) = true;
        H::notify_all(&self.0.waiters);
    }

    /// Has the waiters check their condition again. Taking the lock first means that a waiter is
    /// either yet to check or already asleep, so it cannot miss this.
    pub(super) fn wake_waiters(&self) {
        drop(H::lock(&self.0.cancelled));
        H::notify_all(&self.0.waiters);
    }

    /// Waits for `done`. Whoever makes that true must then call [`Self::wake_waiters`].
    pub(super) fn wait_until(
        &self,
        done: impl Fn() -> bool,
        deadline: Option<Instant>,
    ) -> Result<(), GaveUpReason> {
        let mut cancelled = H::lock(&self.0.cancelled);
        while !done() {
            if *cancelled {
                return Err(GaveUpReason::Cancelled);
            }
            let left = deadline.map(|deadline| deadline.saturating_duration_since(H::now()));
            if left.is_some_and(|left| left.is_zero()) {
                return Err(GaveUpReason::Deadline);
            }
            cancelled = H::wait(&self.0.waiters, cancelled, left);
        }
        Ok(())
    }
}

impl<H: Host> Clone for ShutdownToken<H> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<H: Host> fmt::Debug for ShutdownToken<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShutdownToken").finish_non_exhaustive()
    }
}
