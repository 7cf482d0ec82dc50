//! The primitives that a host supplies.

use crate::site::Site;
use nix::errno::Errno;
use std::fmt;
use std::ops::DerefMut;
use std::sync::atomic::Ordering;
use std::task::Waker;
use std::time::{Duration, Instant};

/// A setting on a descriptor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum FdFlag {
    /// Calls fail with `EAGAIN` instead of waiting.
    NonBlocking,
    /// The descriptor does not survive `exec`.
    CloseOnExec,
    /// A write with no reader fails without raising `SIGPIPE`. Only Darwin has this.
    NoSigPipe,
}

/// Something that the stage does without calling a primitive.
#[derive(Debug, Clone, Copy)]
pub enum StageEvent<'a> {
    /// It makes the record of a waiter.
    Registers,
    /// It removes the record of a waiter.
    Unregisters,
    /// It keeps this waker.
    Stores(&'a Waker),
    /// It wakes this waker.
    Wakes(&'a Waker),
}

/// How to start a thread.
#[derive(Debug, Clone, Copy)]
pub struct ThreadOptions {
    /// The name that debuggers show.
    pub name: &'static str,
    /// The size of the stack in bytes.
    pub stack_size: usize,
}

/// Locks, threads, a clock and a pipe.
pub trait Host: Sized + Send + Sync + 'static {
    /// A lock that is never poisoned.
    type Mutex<T: Send>: Send + Sync;
    /// A held lock.
    type Guard<'a, T: Send + 'a>: DerefMut<Target = T>;
    /// A condition variable, which must keep to one mutex.
    type Condvar: Send + Sync;
    /// An atomic byte.
    type Atomic: Send + Sync;
    /// A join handle. Dropping it detaches the thread.
    type Thread: Send + Sync;
    /// An end of a pipe. Dropping it closes it.
    type Fd: Send + Sync;

    /// Makes a mutex, which may allocate on first use.
    fn mutex<T: Send>(value: T) -> Self::Mutex<T>;
    /// Takes a lock.
    #[track_caller]
    fn lock<T: Send>(mutex: &Self::Mutex<T>) -> Self::Guard<'_, T>;

    /// Makes a condition variable, which may allocate on first use.
    fn condvar() -> Self::Condvar;
    /// Sleeps until notified, until the timeout, or for no reason.
    #[track_caller]
    fn wait<'a, T: Send>(
        condvar: &Self::Condvar,
        guard: Self::Guard<'a, T>,
        timeout: Option<Duration>,
    ) -> Self::Guard<'a, T>;
    /// Wakes one sleeper, if there is one.
    #[track_caller]
    fn notify_one(condvar: &Self::Condvar);
    /// Wakes every sleeper.
    #[track_caller]
    fn notify_all(condvar: &Self::Condvar);

    /// Makes an atomic byte.
    fn atomic(value: u8) -> Self::Atomic;
    /// Reads an atomic byte.
    #[track_caller]
    fn load(atomic: &Self::Atomic, order: Ordering) -> u8;
    /// Writes an atomic byte.
    #[track_caller]
    fn store(atomic: &Self::Atomic, value: u8, order: Ordering);
    /// Writes an atomic byte and gives what it held.
    #[track_caller]
    fn swap(atomic: &Self::Atomic, value: u8, order: Ordering) -> u8;

    /// Starts a thread.
    #[track_caller]
    fn spawn(
        options: ThreadOptions,
        body: impl FnOnce() + Send + 'static,
    ) -> Result<Self::Thread, Errno>;
    /// Waits for a thread to end.
    #[track_caller]
    fn join(thread: Self::Thread);
    /// Whether the caller is that thread.
    fn is_current(thread: &Self::Thread) -> bool;
    /// Lets other threads run.
    #[track_caller]
    fn yield_now();
    /// One step of a spin-wait.
    #[track_caller]
    fn spin_once() {
        Self::yield_now();
    }
    /// Reads the monotonic clock.
    fn now() -> Instant;

    /// Makes a pipe: the read end, then the write end.
    #[track_caller]
    fn pipe() -> Result<(Self::Fd, Self::Fd), Errno>;
    /// Turns a flag on.
    fn set_flag(fd: &Self::Fd, flag: FdFlag) -> Result<(), Errno>;
    /// One `read` call.
    #[track_caller]
    fn read(fd: &Self::Fd, buffer: &mut [u8]) -> Result<usize, Errno>;
    /// One `write` call.
    #[track_caller]
    fn write(fd: &Self::Fd, bytes: &[u8]) -> Result<usize, Errno>;
    /// One wait for `fd` to be readable. `Ok(false)` means that it timed out.
    #[track_caller]
    fn poll(fd: &Self::Fd, timeout: Option<Duration>) -> Result<bool, Errno>;

    /// Ends the process with a message.
    #[track_caller]
    fn abort(message: fmt::Arguments<'_>) -> ! {
        use std::io::Write;
        // Not `eprintln!`: that panics if stderr is closed, and a test harness captures it.
        let _ = writeln!(std::io::stderr(), "joggle-pool: {message}");
        std::process::abort()
    }

    /// Tells a forked child from its parent. The pool asks before each transition.
    fn process_id() -> u32 {
        std::process::id()
    }

    /// Where a new service starts the counters that only grow. A test host uses it to give a
    /// service the numbers of one that has run for years.
    fn uptime() -> u64 {
        0
    }

    /// Tells a test host what the stage does at the caller's line, for its trace.
    #[inline]
    #[track_caller]
    fn observe(_event: StageEvent<'_>) {}

    /// Whether the failpoint at `site` should be evaluated on this pass.
    #[track_caller]
    fn armed(_site: Site) -> bool {
        true
    }

    /// Called when a failpoint fires. A host that makes the fault real, say by filling the pipe,
    /// answers `true` and the call goes ahead. Otherwise the pool acts as if the call had failed.
    #[track_caller]
    fn inject(_site: Site) -> bool {
        false
    }
}
