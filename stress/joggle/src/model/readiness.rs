//! Waiting for descriptors: `poll`, `epoll`, and the wait inside a blocking read or write.
//!
//! Only the run's own threads can change a modelled descriptor. So after each change the kernel is
//! asked, without blocking, which waiters could now go on.

use super::descriptors::{self, Identity, Kind};
use super::{clock, timers};
use crate::Fault;
use crate::kernel::{Answer, Call, Errno, real};
use crate::run::{Baton, Object, Op, ThreadId};
use libc::{c_short, epoll_event, pollfd};
use std::os::fd::RawFd;
use std::time::Duration;

/// What a blocked thread waits for.
pub(crate) enum Want {
    /// One of these events.
    Events(Vec<pollfd>),
    /// That all that was written to this descriptor has been read.
    Drained(RawFd, Kind),
}

/// A descriptor in an epoll set.
struct Registration {
    epoll: Identity,
    fd: RawFd,
    event: epoll_event,
}

#[derive(Default)]
pub(crate) struct Readiness {
    waiting: Vec<(ThreadId, Want)>,
    registered: Vec<Registration>,
}

impl Want {
    pub(crate) fn event(fd: RawFd, events: c_short) -> Self {
        Self::Events(vec![pollfd { fd, events, revents: 0 }])
    }

    fn is_met(&mut self) -> bool {
        match self {
            // SAFETY: the pointer and length are the vector's.
            Self::Events(fds) => unsafe {
                real!(SYS_poll, fds.as_mut_ptr(), fds.len(), 0) != Ok(0)
            },
            Self::Drained(fd, kind) => unsent(*fd, *kind) == 0 || is_ready(*fd, 0),
        }
    }
}

/// Whether the descriptor has one of these events, or has failed or been hung up.
pub(crate) fn is_ready(fd: RawFd, events: c_short) -> bool {
    Want::event(fd, events).is_met()
}

fn count(fd: RawFd, request: libc::Ioctl) -> usize {
    let mut bytes: libc::c_int = 0;
    // SAFETY: both requests write one `int`.
    let _ = unsafe { real!(SYS_ioctl, fd, request, &raw mut bytes) };
    bytes as usize
}

/// Bytes that can be read.
pub(crate) fn unread(fd: RawFd) -> usize {
    count(fd, libc::FIONREAD)
}

/// Above zero while something written here has not been read.
pub(crate) fn unsent(fd: RawFd, kind: Kind) -> usize {
    count(fd, if kind == Kind::Pipe { libc::FIONREAD } else { libc::TIOCOUTQ })
}

/// Wakes the threads that can go on, now that a descriptor has changed.
pub(crate) fn changed(baton: &mut Baton) {
    let waiting = &mut baton.world().readiness.waiting;
    let met: Vec<_> = waiting.extract_if(.., |(_, want)| want.is_met()).collect();
    met.into_iter().for_each(|(thread, _)| baton.unblock(thread));
}

/// Has every waiter work out afresh what it waits for, and until when.
pub(crate) fn look_again(baton: &mut Baton) {
    for (thread, _) in std::mem::take(&mut baton.world().readiness.waiting) {
        baton.unblock(thread);
    }
}

pub(crate) fn closed(baton: &mut Baton, fd: RawFd) {
    let world = baton.world();
    let live = |entry: &Registration| world.descriptors.find(entry.epoll).is_some();
    world.readiness.registered.retain(|entry| entry.fd != fd && live(entry));
}

/// Gives edge-triggered watchers a new edge. After an injected short or refused transfer they
/// believe the descriptor exhausted, while the kernel knows that it never stopped being ready.
pub(crate) fn renew_edges(baton: &mut Baton, fd: RawFd) {
    let world = baton.world();
    for entry in world.readiness.registered.iter().filter(|entry| entry.fd == fd) {
        let mode = entry.event.events as libc::c_int & (libc::EPOLLET | libc::EPOLLONESHOT);
        if let (libc::EPOLLET, Some(epoll)) = (mode, world.descriptors.find(entry.epoll)) {
            let event = entry.event;
            // SAFETY: the kernel only reads the event.
            let _ =
                unsafe { real!(SYS_epoll_ctl, epoll, libc::EPOLL_CTL_MOD, fd, &raw const event) };
        }
    }
}

/// Ends the run if a call on a descriptor that is not modelled would block.
pub(crate) fn refuse_to_wait(baton: &mut Baton, name: &str, fd: RawFd, events: c_short) {
    if !is_ready(fd, events) && descriptors::blocks(fd) {
        baton.refuse(&format!("{name}, on {},", descriptors::foreign_name(fd)));
    }
}

/// A descriptor, at or beneath this one, that something outside the run could make ready.
fn foreign(baton: &mut Baton, fd: RawFd) -> Option<RawFd> {
    let world = baton.world();
    let Some(found) = world.descriptors.get(fd) else { return Some(fd) };
    let entries = world.readiness.registered.iter().filter(|entry| entry.epoll == found.identity);
    let beneath: Vec<_> = entries.map(|entry| entry.fd).collect();
    beneath.into_iter().find_map(|fd| foreign(baton, fd))
}

/// Blocks until `want` may have been met, or the deadline. The caller tries again and sees.
pub(crate) fn wait(baton: &mut Baton, op: Op, want: Want, deadline: Option<Duration>) {
    if let Want::Events(fds) = &want
        && let Some(fd) = fds.iter().filter(|it| it.fd >= 0).find_map(|it| foreign(baton, it.fd))
    {
        baton.refuse(&format!("{}, on {},", op.name, descriptors::foreign_name(fd)));
    }
    let thread = baton.me();
    baton.world().readiness.waiting.push((thread, want));
    let until = deadline.into_iter().chain(timers::next(baton)).min();
    baton.block(op, until);
    baton.world().readiness.waiting.retain(|(waiter, _)| *waiter != thread);
    timers::fire(baton);
}

/// Repeats `look`, the program's call with no timeout, until it finds something or time is up.
fn watch(
    baton: &mut Baton,
    op: Op,
    look: &Call,
    timeout: Option<Duration>,
    want: impl Fn() -> Want,
) -> Answer {
    let deadline = timeout.map(|timeout| baton.now().saturating_add(timeout));
    baton.step(op);
    timers::fire(baton);
    if timeout != Some(Duration::ZERO) && baton.fault(Fault::Eintr) {
        return Err(Errno(libc::EINTR));
    }
    loop {
        let found = look.make()?;
        if found > 0 || deadline.is_some_and(|deadline| deadline <= baton.now()) {
            baton.step(Op::after(op.object));
            return Ok(found);
        }
        wait(baton, op, want(), deadline);
    }
}

/// The timeout in argument `index`: milliseconds, or for the newer calls a `timespec`.
fn timeout(call: &Call, index: usize) -> Result<Option<Duration>, Errno> {
    match call.number() {
        // SAFETY: these calls take a `timespec` there.
        libc::SYS_ppoll | libc::SYS_epoll_pwait2 => unsafe { clock::length(call, index) },
        _ => Ok(u64::try_from(call.int(index)).ok().map(Duration::from_millis)),
    }
}

pub(crate) fn poll(baton: &mut Baton, call: &Call) -> Answer {
    let (start, length) = (call.word(0), call.word(1));
    // SAFETY: the program's own array, with no timeout.
    let look = unsafe { Call::new(libc::SYS_poll, &[start, length, 0]) };
    // SAFETY: this runs only once the kernel has accepted the array.
    let entry = |index| unsafe { (start as *const pollfd).add(index).read() };
    let want = || Want::Events((0..length).map(entry).collect());
    watch(baton, Op::read("poll", Object::None), &look, timeout(call, 2)?, want)
}

pub(crate) fn epoll_wait(baton: &mut Baton, call: &Call) -> Answer {
    let fd = call.int(0);
    // SAFETY: the program's own buffer, with no timeout.
    let look =
        unsafe { Call::new(libc::SYS_epoll_wait, &[call.word(0), call.word(1), call.word(2), 0]) };
    let op = Op::read("epoll_wait", baton.world().descriptors.object(fd));
    watch(baton, op, &look, timeout(call, 3)?, || Want::event(fd, libc::POLLIN))
}

pub(crate) fn epoll_ctl(baton: &mut Baton, call: &Call) -> Answer {
    let (epoll, fd) = (call.int(0), call.int(2));
    let object = baton.world().descriptors.object(epoll);
    baton.step(Op::write("epoll_ctl", object));
    call.make()?;
    if let Object::Kernel(_, epoll) = object {
        let registered = &mut baton.world().readiness.registered;
        registered.retain(|entry| (entry.epoll, entry.fd) != (epoll, fd));
        if call.int(1) != libc::EPOLL_CTL_DEL {
            // SAFETY: the fourth argument is the event.
            let event = unsafe { call.read(3) };
            registered.extend(event.map(|event| Registration { epoll, fd, event }));
        }
    }
    match foreign(baton, fd) {
        Some(_) => look_again(baton),
        None => changed(baton),
    }
    Ok(0)
}
