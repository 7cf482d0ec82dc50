//! The ways in which a handler can stop short of a result.

use crate::Errno;
use crate::events::{ALWAYS, Events};
use crate::keys::FileId;
use libc::c_int;
use smallvec::SmallVec;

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
