//! The ways that a reader can watch the wake descriptor. Each run draws one.

use crate::note::{Note, note};
use joggle_pool::host::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::fmt::Debug;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

pub(super) use queue::Queue;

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

    /// The event queue that watches `pipe`, if this way has one.
    pub(super) fn register(self, pipe: BorrowedFd<'_>) -> Result<Option<Queue>, Errno> {
        (self != Self::Poll).then(|| Queue::new(pipe, self == Self::Edge)).transpose()
    }
}

/// Rounded up, so that no wait ends early.
fn in_milliseconds(timeout: Option<Duration>) -> PollTimeout {
    timeout.map_or(PollTimeout::NONE, |time| {
        time.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(PollTimeout::MAX)
    })
}

/// Waits for a pipe's bytes or a queue's events, and takes none.
pub(super) fn peek(fd: &impl AsFd, timeout: Option<Duration>) -> Result<bool, Errno> {
    Ok(poll(&mut [PollFd::new(fd.as_fd(), PollFlags::POLLIN)], in_milliseconds(timeout))? > 0)
}

/// Asks the kernel, and not the pool's host, which is under test.
pub(super) fn is_readable(fd: BorrowedFd<'_>) -> bool {
    loop {
        match peek(&fd, Some(Duration::ZERO)) {
            Err(Errno::EINTR | Errno::EAGAIN) => {}
            // A sleeper would be woken by any other error too.
            answer => return answer.unwrap_or(true),
        }
    }
}

#[cfg(not(target_vendor = "apple"))]
mod queue {
    use super::{AsFd, BorrowedFd, Duration, Errno, in_milliseconds};
    use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};

    pub(crate) struct Queue(Epoll);

    impl Queue {
        pub(super) fn new(pipe: BorrowedFd<'_>, is_edge: bool) -> Result<Self, Errno> {
            let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
            let trigger = if is_edge { EpollFlags::EPOLLET } else { EpollFlags::empty() };
            epoll.add(pipe, EpollEvent::new(EpollFlags::EPOLLIN | trigger, 0))?;
            Ok(Self(epoll))
        }

        /// Takes an event, and says whether one came in time.
        pub(crate) fn wait(&self, timeout: Option<Duration>) -> Result<bool, Errno> {
            Ok(self.0.wait(&mut [EpollEvent::empty()], in_milliseconds(timeout))? > 0)
        }
    }

    impl AsFd for Queue {
        fn as_fd(&self) -> BorrowedFd<'_> {
            self.0.0.as_fd()
        }
    }
}

#[cfg(target_vendor = "apple")]
mod queue {
    use super::{AsFd, BorrowedFd, Duration, Errno};
    use nix::sys::event::{EvFlags, EventFilter, FilterFlag, KEvent, Kqueue};
    use nix::sys::time::TimeSpec;
    use std::os::fd::AsRawFd;

    /// `kevent` refuses a timeout of years. A wait that is cut short is made again.
    const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

    pub(crate) struct Queue(Kqueue);

    fn reading(fd: usize, flags: EvFlags) -> KEvent {
        KEvent::new(fd, EventFilter::EVFILT_READ, flags, FilterFlag::empty(), 0, 0)
    }

    impl Queue {
        pub(super) fn new(pipe: BorrowedFd<'_>, is_edge: bool) -> Result<Self, Errno> {
            let kqueue = Kqueue::new()?;
            let trigger = if is_edge { EvFlags::EV_CLEAR } else { EvFlags::empty() };
            let change = reading(pipe.as_raw_fd() as usize, EvFlags::EV_ADD | trigger);
            kqueue.kevent(&[change], &mut [], None)?;
            Ok(Self(kqueue))
        }

        /// Takes an event, and says whether one came in time.
        pub(crate) fn wait(&self, timeout: Option<Duration>) -> Result<bool, Errno> {
            let timeout = timeout.map(|time| *TimeSpec::from(time.min(LONGEST_WAIT)).as_ref());
            Ok(self.0.kevent(&[], &mut [reading(0, EvFlags::empty())], timeout)? > 0)
        }
    }

    impl AsFd for Queue {
        fn as_fd(&self) -> BorrowedFd<'_> {
            self.0.as_fd()
        }
    }
}
