//! A real pipe. Its faults are real too: the lab fills it, or has the kernel refuse to make it.

use super::context::{Native, after, current, left};
use super::readiness;
use super::signals::Interrupt;
use super::table::{Address, Sleep, Until};
use crate::catalogue::LabSite;
use crate::hosts::lab_host::lock;
use crate::hosts::rules::{self, Flags, READ_FLAGS, WRITE_FLAGS};
use crate::note::{Shown, note};
use joggle_pool::host::{Errno, FdFlag, Host, Os};
use nix::fcntl::{self, FcntlArg, OFlag, fcntl};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::write;
use std::fs;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::panic::Location;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

/// Held while making a descriptor, because the fault lowers the limit for the whole process.
static OPENING: Mutex<()> = Mutex::new(());

/// A descriptor limit that the standard streams already use up. With 0, other threads' `poll` would fail.
const EXHAUSTED_LIMIT: u64 = 3;

pub(crate) struct Fd {
    /// The event queue that watches this end, and a duplicate of its descriptor.
    queue: Option<(polling::Poller, Arc<OwnedFd>)>,
    real: Arc<OwnedFd>,
    is_read_end: bool,
    flags: Mutex<Flags>,
    /// Shared by the two ends. It stops the reader draining between a fill and the pool's write,
    /// and lets [`Self::is_readable`] wait until a write has reached every event queue.
    filling: Arc<Mutex<()>>,
}

pub(super) fn open() -> Result<(Fd, Fd), Errno> {
    let cx = current();
    let _opening = lock(&OPENING);
    if cx.pending.take().is_some() {
        return Err(open_past_the_limit()
            .unwrap_or_else(|errno| cx.give_up("use its descriptors up", errno)));
    }
    let (read_end, write_end) = Os::pipe().unwrap_or_else(|errno| cx.give_up("make a pipe", errno));
    let duplicate =
        |queue: polling::Poller| queue.as_fd().try_clone_to_owned().map(|fd| (queue, fd.into()));
    let queue = (cx.run.readiness.register(read_end.as_fd()))
        .and_then(|queue| queue.map(duplicate).transpose())
        .unwrap_or_else(|error| cx.give_up("make an event queue", error));
    resize(&write_end, cx.run.pipe_capacity);
    cx.state().descriptors += 2;
    let filling = Arc::default();
    let end = |real, is_read_end, queue| Fd {
        queue,
        real: Arc::new(real),
        is_read_end,
        flags: Mutex::default(),
        filling: Arc::clone(&filling),
    };
    Ok((end(read_end, true, queue), end(write_end, false, None)))
}

/// Gives the error with which the kernel refused.
fn open_past_the_limit() -> Result<Errno, Errno> {
    let (usual, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, EXHAUSTED_LIMIT, hard)?;
    let refusal = Os::pipe().err();
    setrlimit(Resource::RLIMIT_NOFILE, usual, hard)?;
    refusal.ok_or(Errno::ENOTSUP)
}

/// Linux rounds up to whole pages. If it refuses, the usual size serves as well.
#[cfg(target_os = "linux")]
fn resize(pipe: &OwnedFd, bytes: usize) {
    let _ = fcntl(pipe, FcntlArg::F_SETPIPE_SZ(bytes as i32));
}

#[cfg(not(target_os = "linux"))]
fn resize(_: &OwnedFd, _: usize) {}

/// Whether any descriptor of the same pipe lacks close-on-exec. Without Linux's `/proc`, never.
fn inheritable_duplicate(fd: BorrowedFd<'_>) -> bool {
    let Ok(pipe) = fs::read_link(format!("/proc/self/fd/{}", fd.as_raw_fd())) else { return false };
    let flags = |entry: fs::DirEntry| {
        let info = fs::read_to_string(Path::new("/proc/self/fdinfo").join(entry.file_name()));
        let info = info.ok()?;
        let octal = info.lines().find_map(|line| line.strip_prefix("flags:"))?;
        i32::from_str_radix(octal.trim(), 8).ok()
    };
    (fs::read_dir("/proc/self/fd").into_iter().flatten().flatten())
        .filter(|entry| fs::read_link(entry.path()).is_ok_and(|target| target == pipe))
        .filter_map(flags)
        .any(|flags| flags & OFlag::O_CLOEXEC.bits() == 0)
}

impl Fd {
    /// A flag counts only when the kernel says that it is on.
    pub(super) fn set_flag(&self, flag: FdFlag) -> Result<(), Errno> {
        let cx = current();
        cx.pending.take().map_or(Ok(()), Err)?;
        Os::set_flag(&self.real, flag)?;
        let has = |query, bit| Ok::<_, Errno>(fcntl(&self.real, query)? & bit != 0);
        let is_on = match flag {
            FdFlag::NonBlocking => has(FcntlArg::F_GETFL, OFlag::O_NONBLOCK.bits())?,
            FdFlag::CloseOnExec => has(FcntlArg::F_GETFD, fcntl::FdFlag::FD_CLOEXEC.bits())?,
            FdFlag::NoSigPipe => true,
        };
        if is_on {
            lock(&self.flags).set(flag);
        }
        Ok(())
    }

    /// The start of every call: its checks, its scheduling point and the fault of its failpoint.
    fn enter(&self) -> Result<(), Errno> {
        let cx = current();
        let fault = cx.pending.take();
        rules::check_unlocked::<Native>("uses the pipe");
        let (name, needed) =
            if self.is_read_end { ("read", READ_FLAGS) } else { ("write", WRITE_FLAGS) };
        let flags = *lock(&self.flags);
        flags.require::<Native>(name, needed);
        cx.point();
        fault.map_or(Ok(()), Err)
    }

    #[track_caller]
    pub(super) fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        let cx = current();
        self.enter()?;
        let filling = lock(&self.filling);
        let result = Os::read(&self.real, buffer);
        drop(filling);
        match result {
            Ok(count) => {
                cx.step(note!(Primitive, "reads the pipe").with(Shown::Count(count, "bytes")))
            }
            Err(_) => cx.step(note!(Primitive, "finds the pipe empty")),
        }
        result
    }

    #[track_caller]
    pub(super) fn write(&self, bytes: &[u8]) -> Result<usize, Errno> {
        let cx = current();
        self.enter()?;
        let mut state = cx.state();
        if state.swallow_wake && state.table.is_slept_on(self.pipe()) {
            state.swallow_wake = false;
            let step = note!(Fault, "writes a wake, and the host swallows it");
            state.recorder.step(cx.task, step, Some(Location::caller()));
            return Ok(bytes.len());
        }
        drop(state);
        let is_full = cx.fires(LabSite::FullPipe);
        // The step comes first, or the reader's could be ahead of it in the trace.
        cx.step(note!(Primitive, "writes a wake"));
        let filling = if is_full { self.fill() } else { lock(&self.filling) };
        let result = Os::write(&self.real, bytes);
        drop(filling);
        if result == Err(Errno::EAGAIN) {
            cx.step(note!(Primitive, "gets EAGAIN"));
        }
        result
    }

    /// The pipe stays full for as long as the guard lives.
    fn fill(&self) -> MutexGuard<'_, ()> {
        let filling = lock(&self.filling);
        // A long write can be refused where a short one still fits.
        for size in [4096, 64, 1] {
            while let Ok(_) | Err(Errno::EINTR) = write(&self.real, &[1; 4096][..size]) {}
        }
        filling
    }

    #[track_caller]
    pub(super) fn poll(&self, timeout: Option<Duration>) -> Result<bool, Errno> {
        let cx = current();
        let timer = after(timeout);
        let entered = self.enter();
        if entered.is_ok() && cx.fires(LabSite::EmptyWake) {
            return Ok(true);
        }
        // Once an event is consumed, the table cannot see that the thread was woken. So the thread
        // polls the queue's descriptor, and consumes the event only when it is marked as running.
        let fd = self.queue.as_ref().map_or(&self.real, |queue| &queue.1);
        let interrupt = entered.is_err().then(|| Interrupt::within(left(timer)));
        let until = Until::Readable { pipe: self.pipe(), fd: Arc::clone(fd), interrupt };
        cx.step(cx.run.readiness.note().with(Shown::For(timeout)));
        let sleep = Sleep::new("the wake descriptor", until, timer);
        let result = cx.sleep_in(sleep, || {
            loop {
                let result = Os::poll(fd, left(timer));
                // The table cannot see a stray signal, so that must not end the wait.
                if timer.is_some() || interrupt.is_some() || readiness::is_readable(fd.as_fd()) {
                    break result;
                }
            }
        });
        if result == Ok(false) && left(timer) != Some(Duration::ZERO) {
            let message =
                "The pool's `poll` timed out early, so its caller loops without sleeping.";
            rules::broken::<Native>("A6", "early-timeout", message);
        }
        if result == Err(Errno::EINTR) {
            cx.step(note!(Primitive, "is woken by a signal"));
        }
        // If the pipe was ready before the signal came, the call fails as Darwin's `poll` can.
        let is_ready =
            result.and_then(|is_ready| entered.map(|()| is_ready).or(Err(Errno::EAGAIN)))?;
        let Some((queue, _)) = self.queue.as_ref().filter(|_| is_ready) else {
            return Ok(is_ready);
        };
        Ok(readiness::take_event(queue).unwrap_or_else(|error| cx.give_up("read an event", error)))
    }

    pub(super) fn with_real<R>(&self, action: impl FnOnce(BorrowedFd<'_>) -> R) -> R {
        let _opening = lock(&OPENING);
        let result = action(self.real.as_fd());
        if inheritable_duplicate(self.real.as_fd()) {
            let message = "A duplicate of the wake descriptor would stay open in a child program.";
            rules::broken::<Native>("A5", "inherited-descriptor", message);
        }
        result
    }

    pub(super) fn is_readable(&self) -> bool {
        let _no_write = lock(&self.filling);
        readiness::is_readable(self.real.as_fd())
    }

    fn pipe(&self) -> Address {
        Address::of(&*self.filling)
    }
}

impl Drop for Fd {
    fn drop(&mut self) {
        current().state().descriptors -= 1;
    }
}
