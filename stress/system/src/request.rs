//! A call in progress, and the ways in which it can stop short of a result.
//!
//! A handler that would sleep returns [`Stop::Wait`]. When the wait is over, the same handler runs
//! again from the top, with the [`Saved`] state of the last attempt.

use crate::descriptors::FileId;
use crate::memory::Pointer;
use crate::readiness::{ALWAYS, Events};
use crate::{Call, Context, Errno};
use libc::c_int;
use smallvec::SmallVec;
use std::time::Duration;

#[derive(Debug)]
pub(crate) enum Stop {
    Failed(Errno),
    Wait(Box<Wait>),
    Unsupported(String),
}

impl From<Errno> for Stop {
    fn from(error: Errno) -> Self {
        Self::Failed(error)
    }
}

pub(crate) type Outcome<T = usize> = Result<T, Stop>;

pub(crate) fn fail<T>(error: c_int) -> Outcome<T> {
    Err(Stop::Failed(Errno(error)))
}

pub(crate) fn require(condition: bool, otherwise: c_int) -> Outcome<()> {
    if condition { Ok(()) } else { fail(otherwise) }
}

pub(crate) fn unsupported<T>(cause: impl Into<String>) -> Outcome<T> {
    Err(Stop::Unsupported(cause.into()))
}

/// What a sleeping call waits for.
#[derive(Debug)]
pub(crate) enum Wait {
    /// One of these files has one of its events. The files stay open meanwhile.
    Ready(SmallVec<[(FileId, Events); 2]>),
    /// The reader has taken all that was written to this file, or has gone.
    Drained(FileId),
    /// Some lock has been released since the count of releases was this.
    Unlock(u64),
    /// Anything has changed since the count of changes was this. For waits that are rare.
    Change(u64),
}

impl Wait {
    /// Until a file has one of `events`, an error or a hang-up.
    pub(crate) fn ready(file: FileId, events: Events) -> Self {
        Self::Ready(smallvec::smallvec![(file, events | ALWAYS)])
    }

    pub(crate) fn files(&self) -> &[(FileId, Events)] {
        if let Self::Ready(files) = self { files } else { &[] }
    }
}

/// What a call keeps from one attempt to the next.
#[derive(Debug, Default)]
pub(crate) struct Saved {
    /// The open files that its descriptors named at first. They stay open until it returns, which
    /// is why closing a descriptor wakes nobody.
    pub(crate) files: [Option<FileId>; 2],
    /// The count to return if it is cut short.
    pub(crate) moved: usize,
    pub(crate) deadline: Option<Duration>,
    pub(crate) is_resumed: bool,
    /// A signal handler ends it even with `SA_RESTART`.
    pub(crate) never_restarts: bool,
}

/// A call that sleeps. Hand it back to the [`System`](crate::System) that made it.
#[derive(Debug)]
pub struct Pending {
    pub(crate) call: Call,
    pub(crate) saved: Saved,
    pub(crate) wait: Box<Wait>,
}

/// One attempt at a call.
pub(crate) struct Request<'a> {
    pub(crate) call: Call,
    pub(crate) saved: Saved,
    pub(crate) context: &'a mut dyn Context,
}

impl Request<'_> {
    pub(crate) fn int(&self, index: usize) -> c_int {
        self.call.int(index)
    }

    pub(crate) fn word(&self, index: usize) -> usize {
        self.call.word(index)
    }

    pub(crate) fn pointer(&self, index: usize) -> Pointer {
        Pointer(self.word(index))
    }

    /// An argument that is a position or a length in a file.
    pub(crate) fn offset(&self, index: usize) -> Outcome<u64> {
        require(self.word(index) as i64 >= 0, libc::EINVAL)?;
        Ok(self.word(index) as u64)
    }

    /// Whether `timeout` has passed, counting from the first attempt.
    pub(crate) fn has_timed_out(&mut self, timeout: Option<Duration>) -> bool {
        let now = self.context.now();
        if !self.saved.is_resumed {
            self.saved.deadline = timeout.map(|timeout| now.saturating_add(timeout));
        }
        self.saved.deadline.is_some_and(|deadline| deadline <= now)
    }

    /// Sleeps, or fails with `EAGAIN` once a socket's timeout has passed.
    pub(crate) fn sleep<T>(&mut self, wait: Wait, timeout: Option<Duration>) -> Outcome<T> {
        require(!self.has_timed_out(timeout), libc::EAGAIN)?;
        self.saved.never_restarts |= timeout.is_some();
        Err(Stop::Wait(Box::new(wait)))
    }
}
