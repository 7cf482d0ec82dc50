//! A call in progress.
//!
//! A handler that would sleep returns [`Stop::Wait`]. When the wait is over, the same handler runs
//! again from the top, with the [`Saved`] state of the last attempt.

use crate::keys::FileId;
use crate::memory::Pointer;
use crate::outcome::{Outcome, Stop, Wait, require};
use crate::{Answer, Call, Context};
use libc::c_int;

use std::time::Duration;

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

/// How far a call got.
#[derive(Debug)]
pub enum Progress {
    /// It returned.
    Done(Answer),
    /// Its thread sleeps until [`System::can_resume`](crate::System::can_resume).
    Blocked(Pending),
    /// The model cannot answer it, for this short cause. The run has no verdict.
    Unsupported(String),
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
