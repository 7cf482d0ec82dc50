//! Interrupts a thread's wait with a real signal.

use crate::hosts::clock::FAR;
use joggle_pool::host::Errno;
use nix::sys::pthread::{Pthread, pthread_kill, pthread_self};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use std::ffi::c_int;
use std::time::{Duration, Instant};

/// Ignored by default, and passed over in silence by debuggers.
const SIGNAL: Signal = Signal::SIGURG;

/// A signal that comes just before the call interrupts nothing, so it is sent again this often.
const REPEAT: Duration = Duration::from_micros(100);

/// Has the signal interrupt the waits of this thread, and of those that it starts.
pub(super) fn prepare() -> Result<(), Errno> {
    extern "C" fn do_nothing(_: c_int) {}
    // `poll`, `epoll_wait` and `kevent` fail in spite of `SA_RESTART`, and most other calls go on.
    let action =
        SigAction::new(SigHandler::Handler(do_nothing), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the handler does nothing, so it is safe at any moment.
    unsafe { sigaction(SIGNAL, &action) }?;
    SigSet::from(SIGNAL).thread_unblock()
}

/// A sleeping thread's request for a signal. It is in the table only while that thread is alive.
#[derive(Debug, Clone, Copy)]
pub(super) struct Interrupt {
    /// A `Pthread`, which is not `Send` on every platform.
    thread: usize,
    due: Instant,
}

#[allow(clippy::unnecessary_cast, reason = "`pthread_t` is `usize` only on Darwin")]
impl Interrupt {
    /// Asks for a signal halfway through the calling thread's timeout. A caller that then restarts
    /// its timeout wakes late, which the oracle sees.
    pub(super) fn within(timeout: Option<Duration>) -> Self {
        let delay = timeout.filter(|timeout| *timeout < FAR).unwrap_or_default() / 2;
        Self { thread: pthread_self() as usize, due: Instant::now() + delay }
    }

    /// Sends the signal if it is due, and says how soon to call again.
    pub(super) fn send(self, now: Instant) -> Duration {
        if now < self.due {
            return self.due - now;
        }
        // If this failed for good, the watchdog would report the thread as stuck.
        let _ = pthread_kill(self.thread as Pthread, SIGNAL);
        REPEAT
    }
}
