//! A real pipe, which is really filled, and which the kernel really refuses to make.

use super::Native;
use super::board::{Address, At, Sleep, Until};
use super::signals::Interrupt;
use super::watch::{self, Queue, Watch};
use super::world::{Me, after, left, me};
use crate::hosts::lock;
use crate::hosts::rules::{self, Flags, READ_FLAGS, WRITE_FLAGS};
use crate::note::note;
use crate::sites::LabSite;
use joggle_pool::host::{Errno, FdFlag, Host, Os};
use nix::fcntl::{self, FcntlArg, OFlag, fcntl};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::write;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

/// Held to make a descriptor, since the limit that refuses one is the whole process's.
static OPENING: Mutex<()> = Mutex::new(());

/// The standard streams use this limit up. With 0, `poll` would fail on every other thread.
const NO_ROOM: u64 = 3;

pub(crate) struct Fd {
    queue: Option<Arc<Queue>>,
    real: Arc<OwnedFd>,
    is_read_end: bool,
    flags: Mutex<Flags>,
    /// Shared by the two ends. It keeps the reader out from a fill until the write that follows.
    filling: Arc<Mutex<()>>,
}

pub(super) fn open(me: &Me) -> Result<(Fd, Fd), Errno> {
    let _opening = lock(&OPENING);
    if me.pending.take().is_some() {
        return Err(
            open_with_no_room().unwrap_or_else(|errno| me.give_up("use its descriptors up", errno))
        );
    }
    let (read_end, write_end) = Os::pipe().unwrap_or_else(|errno| me.give_up("make a pipe", errno));
    let queue = (me.world.watch.register(read_end.as_fd()))
        .unwrap_or_else(|errno| me.give_up("make an event queue", errno));
    resize(&write_end, me.world.pipe_capacity);
    me.state().descriptors += 2;
    let filling = Arc::default();
    let end = |real, is_read_end, queue: Option<Queue>| Fd {
        queue: queue.map(Arc::new),
        real: Arc::new(real),
        is_read_end,
        flags: Mutex::default(),
        filling: Arc::clone(&filling),
    };
    Ok((end(read_end, true, queue), end(write_end, false, None)))
}

/// Gives the error with which the kernel refused.
fn open_with_no_room() -> Result<Errno, Errno> {
    let (usual, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, NO_ROOM, hard)?;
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

impl Fd {
    /// A flag counts only when the kernel says that it is on.
    pub(super) fn set_flag(&self, me: &Me, flag: FdFlag) -> Result<(), Errno> {
        me.pending.take().map_or(Ok(()), Err)?;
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
    fn enter(&self, me: &Me) -> Result<(), Errno> {
        let fault = me.pending.take();
        rules::check_unlocked::<Native>("uses the pipe");
        let (name, needed) =
            if self.is_read_end { ("read", READ_FLAGS) } else { ("write", WRITE_FLAGS) };
        let flags = *lock(&self.flags);
        flags.require::<Native>(name, needed);
        me.point();
        fault.map_or(Ok(()), Err)
    }

    pub(super) fn read(&self, me: &Me, buffer: &mut [u8], at: At) -> Result<usize, Errno> {
        self.enter(me)?;
        let filling = lock(&self.filling);
        let result = Os::read(&self.real, buffer);
        drop(filling);
        match result {
            Ok(_) => me.step(note!(Primitive, "reads the pipe"), at),
            Err(_) => me.step(note!(Primitive, "finds the pipe empty"), at),
        }
        result
    }

    pub(super) fn write(&self, me: &Me, bytes: &[u8], at: At) -> Result<usize, Errno> {
        self.enter(me)?;
        let mut state = me.state();
        if state.swallow_wake && state.board.is_slept_on(self.pipe()) {
            state.swallow_wake = false;
            let step = note!(Fault, "writes a wake, and the host swallows it");
            state.journal.step(me.task, step, Some(at));
            return Ok(bytes.len());
        }
        drop(state);
        let is_full = me.fires(LabSite::FullPipe);
        // The step comes first, or the reader's could be ahead of it in the trace.
        me.step(note!(Primitive, "writes a wake"), at);
        let filling = is_full.then(|| self.fill());
        let result = Os::write(&self.real, bytes);
        drop(filling);
        if result == Err(Errno::EAGAIN) {
            me.step(note!(Primitive, "gets EAGAIN"), at);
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

    pub(super) fn poll(&self, me: &Me, timeout: Option<Duration>, at: At) -> Result<bool, Errno> {
        let timer = after(timeout);
        let entered = self.enter(me);
        if entered.is_ok() && me.fires(LabSite::EmptyWake) {
            return Ok(true);
        }
        // Taking an edge leaves nothing for the board to see. So the thread sleeps on the queue's
        // own descriptor, and takes the event only when the board knows that it is awake.
        let edges = self.queue.as_ref().filter(|_| me.world.watch == Watch::Edge);
        let fd: Arc<dyn AsFd + Send + Sync> = match edges {
            Some(queue) => queue.clone(),
            None => self.real.clone(),
        };
        let wait = || match (&self.queue, edges) {
            (_, Some(queue)) => watch::peek(queue, left(timer)),
            (Some(queue), None) => queue.wait(left(timer)),
            (None, None) => Os::poll(&self.real, left(timer)),
        };
        let interrupt = entered.is_err().then(|| Interrupt::within(left(timer)));
        let until = Until::Readable { pipe: self.pipe(), fd: Arc::clone(&fd), interrupt };
        me.step(me.world.watch.note(), at);
        let sleep = Sleep { what: "the wake descriptor", until, timer, at: Some(at) };
        let result = me.sleep_in(sleep, || {
            loop {
                let result = wait();
                // A stray signal, say, is no reason that the board could see.
                if timer.is_some() || interrupt.is_some() || watch::is_readable(fd.as_fd()) {
                    break result;
                }
            }
        });
        if result == Err(Errno::EINTR) {
            me.step(note!(Primitive, "is woken by a signal"), at);
        }
        // The fault stands even if the pipe was ready before the signal could come.
        let is_ready = entered.and(result)?;
        edges.filter(|_| is_ready).map_or(Ok(is_ready), |queue| queue.wait(Some(Duration::ZERO)))
    }

    pub(super) fn is_readable(&self) -> bool {
        watch::is_readable(self.real.as_fd())
    }

    fn pipe(&self) -> Address {
        Address::of(&*self.filling)
    }
}

impl Drop for Fd {
    fn drop(&mut self) {
        me(|me| me.state().descriptors -= 1);
    }
}
