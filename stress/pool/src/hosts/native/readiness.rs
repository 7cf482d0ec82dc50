//! The ways in which a reader can watch the wake descriptor. Each run draws one.

use crate::note::{Note, note};
use joggle_pool::host::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Readiness {
    /// The pool's own call.
    Poll,
    /// epoll or kqueue, which reports the pipe for as long as it is readable.
    Level,
    /// The same, reporting it once for each write.
    Edge,
}

impl Readiness {
    pub(super) const ALL: [Self; 3] = [Self::Poll, Self::Level, Self::Edge];

    /// The step of going to sleep.
    pub(super) fn note(self) -> Note {
        match self {
            Self::Poll => note!(Wait, "waits for the pipe, in poll"),
            Self::Level => note!(Wait, "waits for the pipe, level-triggered"),
            Self::Edge => note!(Wait, "waits for the pipe, edge-triggered"),
        }
    }

    /// An epoll or kqueue instance that watches `pipe`, unless the pool's own `poll` is to do so.
    /// The caller must drop it before it closes `pipe`.
    pub(super) fn register(self, pipe: BorrowedFd<'_>) -> io::Result<Option<polling::Poller>> {
        let mode = match self {
            Self::Poll => return Ok(None),
            Self::Level => polling::PollMode::Level,
            Self::Edge => polling::PollMode::Edge,
        };
        let queue = polling::Poller::new()?;
        // SAFETY: the queue is closed before the pipe is, which removes the pipe from it.
        unsafe { queue.add_with_mode(&pipe, polling::Event::readable(0), mode) }?;
        // A new queue may hold an event of its own, which must not be taken for the pipe's.
        take_event(&queue).map(|_| Some(queue))
    }
}

/// Consumes the queue's event, and says whether there was one.
pub(super) fn take_event(queue: &polling::Poller) -> io::Result<bool> {
    Ok(queue.wait(&mut polling::Events::new(), Some(Duration::ZERO))? > 0)
}

/// Asks the kernel, and not the pool's host, which is under test.
pub(super) fn is_readable(fd: BorrowedFd<'_>) -> bool {
    loop {
        match poll(&mut [PollFd::new(fd, PollFlags::POLLIN)], PollTimeout::ZERO) {
            Err(Errno::EINTR | Errno::EAGAIN) => {}
            // A sleeper would be woken by any other error too.
            answer => return answer != Ok(0),
        }
    }
}
