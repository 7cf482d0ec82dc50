//! The [`Reactor`] for tokio.

use super::attachment::Attachment;
use super::driver::{Driver, Reactor};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Instant;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::time::{Sleep, sleep_until};

/// Watches a duplicate of an attachment's descriptor with tokio. See [`Driver::tokio`].
#[derive(Debug)]
pub struct Tokio {
    descriptor: AsyncFd<OwnedFd>,
    timer: Pin<Box<Sleep>>,
}

impl Driver<Tokio> {
    /// Registers `attachment` with the current tokio runtime.
    ///
    /// The stage keeps to one thread, so await its futures in `block_on` or `spawn_local`.
    ///
    /// # Panics
    /// Outside a runtime, or in one without I/O and time enabled.
    pub fn tokio(attachment: Attachment) -> io::Result<Self> {
        let reactor = Tokio::new(attachment.as_fd())?;
        Ok(Self::new(attachment, reactor))
    }
}

impl Tokio {
    #[doc(hidden)]
    pub fn new(descriptor: BorrowedFd<'_>) -> io::Result<Self> {
        let duplicate = descriptor.try_clone_to_owned()?;
        // SAFETY: the `AsyncFd` owns the duplicate, and nothing here replaces or closes it.
        let descriptor = unsafe { AsyncFd::register_with_interest(duplicate, Interest::READABLE) }?;
        let timer = Box::pin(sleep_until(tokio::time::Instant::now()));
        Ok(Self { descriptor, timer })
    }
}

impl Reactor for Tokio {
    fn poll_readable(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        // Cleared before the driver reads, so a byte that arrives after the read is a new event.
        ready!(self.descriptor.poll_read_ready(context))?.clear_ready();
        Poll::Ready(Ok(()))
    }

    fn poll_deadline(&mut self, context: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        if self.timer.deadline() != deadline.into() {
            self.timer.as_mut().reset(deadline.into());
        }
        self.timer.as_mut().poll(context)
    }
}
