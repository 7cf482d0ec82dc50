//! The wake pipe, which says only that something may have changed (A4 to A6).
//!
//! One atomic byte decides whether a change has to be written:
//!
//! | State | Meaning | A change then |
//! |---|---|---|
//! | `ARMED` | The reader may be asleep | writes a byte |
//! | `WATCHING` | The reader is awake, and will check this state before it sleeps | writes nothing |
//! | `CHANGED` | The reader has been told, or will find out when it checks | does nothing |
//!
//! The reader empties the pipe, then leaves `CHANGED`, then looks at its jobs. A transition that
//! takes the lifecycle's lock before that look is seen by it. One that takes the lock afterwards is
//! ordered after the reader left `CHANGED`, so it cannot read the old state and skip its wake.
//!
//! Only a [`Watch`] puts the pipe in `WATCHING`, and none is ever handed to a user. So a user's
//! event loop can wait on the descriptor at any time.

use crate::failpoint::{Site, attempt};
use crate::fork::HomeProcess;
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

/// The reader is an event loop, so its sockets and timers wait while it spins.
const LONGEST_SPIN: Duration = Duration::from_millis(1);

/// Both ends live here, and every writer holds this, so the read end outlives them all (A6).
pub(super) struct Channel<H: Host> {
    state: H::Atomic,
    home: HomeProcess,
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
        let home = HomeProcess::current::<H>();
        Ok(Arc::new(Self { state: H::atomic(ARMED), home, write_end, read_end }))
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

    /// Consumes any pending wake, and enters `state`.
    fn reset(&self, state: u8) {
        self.home.assert_not_forked::<H>();
        self.empty();
        H::swap(&self.state, state, AcqRel);
    }

    fn has_changed(&self) -> bool {
        H::load(&self.state, Relaxed) == CHANGED
    }

    /// Whether the pipe became readable within `timeout`.
    fn poll(&self, timeout: Option<Duration>) -> bool {
        self.home.assert_not_forked::<H>();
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
        if !self.has_changed() && H::swap(&self.state, CHANGED, AcqRel) == ARMED {
            self.write();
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
    pub(super) fn new(channel: Arc<Channel<H>>, spin: Duration) -> Self {
        Self { channel, spinner: Spinner::new(spin.min(LONGEST_SPIN)) }
    }

    /// Empties the pipe. A change that the caller does not see when it next asks makes the
    /// descriptor readable again. It is fine to ignore the [`Turn`].
    pub fn drain(&mut self) -> Turn<'_, H> {
        self.channel.reset(ARMED);
        Turn(self)
    }

    /// Empties the pipe, and keeps changes from writing to it until the [`Watch`] is dropped.
    pub(crate) fn watch(&mut self) -> Watch<'_, H> {
        self.channel.reset(WATCHING);
        Watch(self)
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

/// Lets a reader that has just drained the descriptor check for further changes without waiting
/// on it again.
pub struct Turn<'a, H: Host = Os>(&'a mut WakeReader<H>);

impl<H: Host> Turn<'_, H> {
    /// Whether something may have changed since the drain, or since this last said so. If it has,
    /// this drains the descriptor again.
    pub fn changed(&mut self) -> bool {
        let changed = self.0.channel.has_changed();
        if changed {
            self.0.channel.reset(ARMED);
        }
        changed
    }

    /// Like [`changed`](Self::changed), but first spins briefly for a change, unless recent spins
    /// found none. A loop with jobs in flight saves a sleep and three system calls this way.
    pub fn linger(&mut self) -> bool {
        if H::swap(&self.0.channel.state, WATCHING, AcqRel) == CHANGED {
            self.0.channel.reset(ARMED);
            return true;
        }
        Watch(self.0).linger()
    }
}

/// While this exists, changes cost no system call and do not make the descriptor readable. Dropping
/// it publishes a wake for any change that it has not reported.
pub(crate) struct Watch<'a, H: Host>(&'a mut WakeReader<H>);

impl<H: Host> Watch<'_, H> {
    /// Whether something may have changed since the watch began, or since this last said so.
    pub(crate) fn changed(&mut self) -> bool {
        let channel = &self.0.channel;
        channel.has_changed() && H::swap(&channel.state, WATCHING, AcqRel) == CHANGED
    }

    /// Like [`changed`](Self::changed), after a spin if one is due.
    pub(crate) fn linger(&mut self) -> bool {
        let WakeReader { channel, spinner } = &mut *self.0;
        if !channel.has_changed() && spinner.is_due() {
            spinner.spin::<H>(|| channel.has_changed());
        }
        self.changed()
    }
}

impl<H: Host> Drop for Watch<'_, H> {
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
