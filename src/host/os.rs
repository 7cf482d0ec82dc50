//! The real operating system, through only the calls that Darwin has, so that Linux runs the path
//! that a Mac runs.

use super::interface::{FdFlag, Host, ThreadOptions};
use nix::errno::Errno;
use nix::fcntl::{self, FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError, TryLockError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// The default host.
#[derive(Debug, Clone, Copy)]
pub enum Os {}

impl Host for Os {
    type Mutex<T: Send> = Mutex<T>;
    type Guard<'a, T: Send + 'a> = MutexGuard<'a, T>;
    type Condvar = Condvar;
    type Atomic = AtomicU8;
    type Thread = JoinHandle<()>;
    type Fd = OwnedFd;

    fn mutex<T: Send>(value: T) -> Mutex<T> {
        Mutex::new(value)
    }

    #[inline]
    fn lock<T: Send>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        try_lock(mutex).unwrap_or_else(|| lock_contended(mutex))
    }

    fn condvar() -> Condvar {
        Condvar::new()
    }

    fn wait<'a, T: Send>(
        condvar: &Condvar,
        guard: Self::Guard<'a, T>,
        timeout: Option<Duration>,
    ) -> Self::Guard<'a, T> {
        match timeout {
            Some(time) => {
                condvar.wait_timeout(guard, time).unwrap_or_else(PoisonError::into_inner).0
            }
            None => condvar.wait(guard).unwrap_or_else(PoisonError::into_inner),
        }
    }

    fn notify_one(condvar: &Condvar) {
        condvar.notify_one();
    }

    fn notify_all(condvar: &Condvar) {
        condvar.notify_all();
    }

    #[inline]
    fn atomic(value: u8) -> AtomicU8 {
        AtomicU8::new(value)
    }

    #[inline]
    fn load(atomic: &AtomicU8, order: Ordering) -> u8 {
        atomic.load(order)
    }

    #[inline]
    fn store(atomic: &AtomicU8, value: u8, order: Ordering) {
        atomic.store(value, order);
    }

    #[inline]
    fn swap(atomic: &AtomicU8, value: u8, order: Ordering) -> u8 {
        atomic.swap(value, order)
    }

    fn spawn(
        options: ThreadOptions,
        body: impl FnOnce() + Send + 'static,
    ) -> Result<JoinHandle<()>, Errno> {
        thread::Builder::new()
            .name(options.name.to_owned())
            .stack_size(options.stack_size)
            .spawn(body)
            .map_err(|error| error.raw_os_error().map_or(Errno::EINVAL, Errno::from_raw))
    }

    fn join(thread: JoinHandle<()>) {
        // A worker contains the user's panics. Any other has been reported by the panic hook.
        let _ = thread.join();
    }

    #[allow(clippy::unnecessary_cast, reason = "`pthread_t` is `usize` only on Darwin")]
    fn is_current(thread: &JoinHandle<()>) -> bool {
        // `thread::current()` would allocate on a thread that std did not start.
        // SAFETY: `pthread_self` has no preconditions.
        thread.as_pthread_t() as usize == unsafe { libc::pthread_self() } as usize
    }

    fn yield_now() {
        thread::yield_now();
    }

    /// On Linux a yield lets the awaited thread run if it shares this core. On Darwin it would
    /// lower the caller's priority for up to 10 ms.
    fn spin_once() {
        if cfg!(target_vendor = "apple") { std::hint::spin_loop() } else { thread::yield_now() }
    }

    #[inline]
    fn now() -> Instant {
        Instant::now()
    }

    fn pipe() -> Result<(OwnedFd, OwnedFd), Errno> {
        nix::unistd::pipe()
    }

    fn set_flag(fd: &OwnedFd, flag: FdFlag) -> Result<(), Errno> {
        match flag {
            FdFlag::NonBlocking => fcntl(fd, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).map(drop),
            FdFlag::CloseOnExec => {
                fcntl(fd, FcntlArg::F_SETFD(fcntl::FdFlag::FD_CLOEXEC)).map(drop)
            }
            FdFlag::NoSigPipe => suppress_sigpipe(fd),
        }
    }

    fn read(fd: &OwnedFd, buffer: &mut [u8]) -> Result<usize, Errno> {
        nix::unistd::read(fd, buffer)
    }

    fn write(fd: &OwnedFd, bytes: &[u8]) -> Result<usize, Errno> {
        nix::unistd::write(fd, bytes)
    }

    fn poll(fd: &OwnedFd, timeout: Option<Duration>) -> Result<bool, Errno> {
        // Rounded up, or the last millisecond of every wait would be a busy loop.
        let timeout = timeout.map_or(PollTimeout::NONE, |time| {
            PollTimeout::try_from(time.as_nanos().div_ceil(1_000_000)).unwrap_or(PollTimeout::MAX)
        });
        let ready = nix::poll::poll(&mut [PollFd::new(fd.as_fd(), PollFlags::POLLIN)], timeout)?;
        Ok(ready > 0)
    }

    #[inline]
    fn process_id() -> u32 {
        match PROCESS_ID.load(Ordering::Relaxed) {
            0 => cache_process_id(),
            id => id,
        }
    }
}

#[inline]
fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(error)) => Some(error.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

/// Retries with exponential backoff before it sleeps. The pool holds its lock for far less time than
/// a sleep takes, and std's mutex stops spinning as soon as one thread sleeps on it.
#[cold]
fn lock_contended<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let guard = (2..10).find_map(|power| {
        (0..1 << power).for_each(|_| std::hint::spin_loop());
        try_lock(mutex)
    });
    guard.unwrap_or_else(|| mutex.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Saves a system call in each transition. Zero until first use.
static PROCESS_ID: AtomicU32 = AtomicU32::new(0);

#[cold]
fn cache_process_id() -> u32 {
    extern "C" fn refresh() {
        PROCESS_ID.store(std::process::id(), Ordering::Relaxed);
    }
    // SAFETY: the handler only calls `getpid` and stores an atomic, as a forked child may.
    if unsafe { libc::pthread_atfork(None, None, Some(refresh)) } == 0 {
        refresh();
    }
    std::process::id()
}

#[cfg(target_vendor = "apple")]
fn suppress_sigpipe(fd: &OwnedFd) -> Result<(), Errno> {
    use std::os::fd::AsRawFd;
    /// From xnu's `bsd/sys/fcntl.h`.
    const F_SETNOSIGPIPE: libc::c_int = 73;
    // SAFETY: the descriptor is open, and this command takes one integer.
    Errno::result(unsafe { libc::fcntl(fd.as_raw_fd(), F_SETNOSIGPIPE, 1) }).map(drop)
}

#[cfg(not(target_vendor = "apple"))]
fn suppress_sigpipe(_: &OwnedFd) -> Result<(), Errno> {
    Ok(())
}
