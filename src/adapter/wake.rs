//! The wake pipe, which says only that something may have changed (A4 to A6).
//!
//! One atomic byte decides whether a change has to be written:
//!
//! | State | Meaning | A change then |
//! |---|---|---|
//! | `ARMED` | The reader may be asleep | writes a byte |
//! | `WATCHING` | The reader is in a [`Turn`], and will ask before it sleeps | writes nothing |
//! | `CHANGED` | The reader has been told, or will find out when it asks | does nothing |
//!
//! The reader empties the pipe, then leaves `CHANGED`, then looks. A transition that comes before
//! the look in the order of the lifecycle's lock is seen by it. One that comes after is ordered,
//! by that same lock, after the reader left `CHANGED`, so it cannot read the old state and skip.

use crate::failpoint::{Site, attempt};
use crate::host::{Errno, FdFlag, Host, Os};
use crate::lifecycle::Notify;
use crate::spin::Spinner;
use std::fmt;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::time::Duration;

const ARMED: u8 = 0;
const WATCHING: u8 = 1;
const CHANGED: u8 = 2;

/// Both ends live here, and every writer holds this, so the read end outlives them all (A6).
pub(super) struct Channel<H: Host> {
    state: H::Atomic,
    /// Whether completions are streaming in. Only a hint, for [`Turn::linger`].
    more: H::Atomic,
    write_end: H::Fd,
    read_end: H::Fd,
}

impl<H: Host> Channel<H> {
    pub(super) fn open() -> Result<Arc<Self>, Errno> {
        let (read_end, write_end) = attempt::<H, _>(Site::PipeCreate, || H::pipe())?;
        // Darwin has no `pipe2`, so the flags come afterwards.
        for (end, flag) in [
            (&read_end, FdFlag::CloseOnExec),
            (&write_end, FdFlag::CloseOnExec),
            (&read_end, FdFlag::NonBlocking),
            (&write_end, FdFlag::NonBlocking),
            (&write_end, FdFlag::NoSigPipe),
        ] {
            attempt::<H, _>(Site::PipeConfigure, || H::set_flag(end, flag))?;
        }
        Ok(Arc::new(Self { state: H::atomic(ARMED), more: H::atomic(0), write_end, read_end }))
    }

    fn write(&self) {
        loop {
            match attempt::<H, _>(Site::WakeWrite, || H::write(&self.write_end, &[1])) {
                // A full pipe is readable, which is all that a wake has to achieve.
                Ok(_) | Err(Errno::EAGAIN) => return,
                Err(Errno::EINTR) => {}
                // Going on would leave waiters asleep for ever, with no way to tell them.
                Err(errno) => H::abort(format_args!("the wake write failed with {errno}")),
            }
        }
    }

    fn empty(&self) {
        let mut buffer = [0; 512];
        loop {
            match attempt::<H, _>(Site::WakeRead, || H::read(&self.read_end, &mut buffer)) {
                Ok(0) => H::abort(format_args!("the wake pipe's write end was closed")),
                Ok(count) if count == buffer.len() => {}
                Ok(_) | Err(Errno::EAGAIN) => return,
                Err(Errno::EINTR) => {}
                Err(errno) => H::abort(format_args!("the wake read failed with {errno}")),
            }
        }
    }

    /// Whether the pipe became readable within `timeout`.
    fn poll(&self, timeout: Option<Duration>) -> bool {
        let deadline = timeout.and_then(|timeout| H::now().checked_add(timeout));
        loop {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(H::now()));
            match attempt::<H, _>(Site::WakeWait, || H::poll(&self.read_end, left)) {
                Ok(true) => return true,
                // Darwin's `poll` gives EAGAIN when the kernel is short of memory.
                Ok(false) | Err(Errno::EINTR | Errno::EAGAIN) => {}
                Err(errno) => H::abort(format_args!("the wake wait failed with {errno}")),
            }
            if left.is_some_and(|left| left.is_zero()) {
                return false;
            }
        }
    }
}

impl<H: Host> Notify for Channel<H> {
    #[inline]
    fn notify(&self) {
        if H::load(&self.state, Relaxed) != CHANGED
            && H::swap(&self.state, CHANGED, AcqRel) == ARMED
        {
            self.write();
        }
    }

    #[inline]
    fn expect_more(&self, more: bool) {
        // A store of the same value would still take the line away from the reader.
        if H::load(&self.more, Relaxed) != u8::from(more) {
            H::store(&self.more, more.into(), Relaxed);
        }
    }
}

/// The one reader of a service's wake pipe (A5).
///
/// Register its descriptor for reading, level- or edge-triggered. When it is ready, call
/// [`drain`](Self::drain), and then let each waiter ask about its own identity or epoch.
pub struct WakeReader<H: Host = Os> {
    channel: Arc<Channel<H>>,
    spinner: Spinner,
}

impl<H: Host> WakeReader<H> {
    pub(super) fn new(channel: Arc<Channel<H>>, spinner: Spinner) -> Self {
        Self { channel, spinner }
    }

    /// Empties the pipe. Every change from here on makes the descriptor readable again, at the
    /// latest when the [`Turn`] is dropped. It is fine to drop the turn at once.
    pub fn drain(&mut self) -> Turn<'_, H> {
        self.channel.empty();
        H::swap(&self.channel.state, WATCHING, AcqRel);
        Turn(self)
    }

    /// Blocks until the descriptor is readable and drains it, for a thread with nothing else to
    /// wait for. Gives `None` if `timeout` passed first.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Option<Turn<'_, H>> {
        self.channel.poll(timeout).then(|| self.drain())
    }

    #[doc(hidden)]
    pub fn host_fd(&self) -> &H::Fd {
        &self.channel.read_end
    }

    /// The descriptor of any host, for a reactor, which cannot borrow it from its driver.
    pub(crate) fn share_host_fd(&self) -> Arc<dyn AsRef<H::Fd>> {
        self.channel.clone()
    }
}

impl<H: Host> AsRef<H::Fd> for Channel<H> {
    fn as_ref(&self) -> &H::Fd {
        &self.read_end
    }
}

/// A stretch in which the reader is awake, so that changes need no system call to reach it.
///
/// Drop it before waiting on the descriptor: until then the descriptor stays silent.
pub struct Turn<'a, H: Host = Os>(&'a mut WakeReader<H>);

impl<H: Host> Turn<'_, H> {
    /// Whether something may have changed since the drain, or since this last said so.
    pub fn changed(&mut self) -> bool {
        let state = &self.0.channel.state;
        H::load(state, Relaxed) == CHANGED && H::swap(state, WATCHING, AcqRel) == CHANGED
    }

    /// Like [`changed`](Self::changed), after spinning briefly for a change if that has been
    /// paying off. A loop with jobs in flight saves a sleep and three system calls this way.
    ///
    /// While many very brief jobs are queued it also lets their completions gather, as taking each
    /// as it comes would fight the worker for the lock. One spin window bounds the whole call.
    pub fn linger(&mut self) -> bool {
        let WakeReader { channel, spinner } = &mut *self.0;
        let changed = || H::load(&channel.state, Relaxed) == CHANGED;
        let ripe = || changed() && H::load(&channel.more, Relaxed) == 0;
        if !ripe() && spinner.is_due() {
            spinner.spin::<H>(ripe, changed);
            // The lead may have blocked. If it has not, its next claim renews the hint.
            channel.expect_more(false);
        }
        self.changed()
    }
}

impl<H: Host> Drop for Turn<'_, H> {
    fn drop(&mut self) {
        let channel = &self.0.channel;
        if H::swap(&channel.state, ARMED, AcqRel) == CHANGED {
            channel.notify();
        }
    }
}

impl AsFd for WakeReader {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.channel.read_end.as_fd()
    }
}

impl AsRawFd for WakeReader {
    fn as_raw_fd(&self) -> RawFd {
        self.as_fd().as_raw_fd()
    }
}

impl<H: Host> fmt::Debug for WakeReader<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WakeReader").finish_non_exhaustive()
    }
}

impl<H: Host> fmt::Debug for Turn<'_, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn").finish_non_exhaustive()
    }
}
