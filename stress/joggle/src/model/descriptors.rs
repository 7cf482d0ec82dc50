//! Opening and closing descriptors, and what each one is.

use super::{readiness, timers};
use crate::Fault;
use crate::kernel::{Answer, Call, Errno, real};
use crate::run::{Baton, Object, Op};
use libc::c_int;
use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::os::fd::RawFd;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Pipe,
    /// An end of a socket pair that carries a stream.
    Stream,
    /// An end of a socket pair that keeps messages apart.
    Packets,
    /// An eventfd.
    Counter,
    Timer,
    Epoll,
    /// Anything else. Something outside the run may make it ready.
    Foreign,
}

/// Names a kernel object. Both ends of a pair, and all duplicates, share it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Identity(u32);

impl Identity {
    pub(crate) fn number(self) -> u32 {
        self.0
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Description {
    pub(crate) kind: Kind,
    pub(crate) identity: Identity,
}

/// The descriptors that were opened within the run.
#[derive(Default)]
pub(crate) struct Table {
    open: BTreeMap<RawFd, Description>,
    made: u32,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pipe => "pipe",
            Self::Stream | Self::Packets => "socket pair",
            Self::Counter => "eventfd",
            Self::Timer => "timerfd",
            Self::Epoll => "epoll",
            Self::Foreign => "descriptor",
        }
    }
}

impl Table {
    /// `None` for a descriptor that is not modelled.
    pub(crate) fn get(&self, fd: RawFd) -> Option<Description> {
        self.open.get(&fd).copied().filter(|found| found.kind != Kind::Foreign)
    }

    pub(crate) fn find(&self, identity: Identity) -> Option<RawFd> {
        self.open.iter().find(|(_, found)| found.identity == identity).map(|(&fd, _)| fd)
    }

    pub(crate) fn object(&self, fd: RawFd) -> Object {
        self.get(fd).map_or(Object::None, |found| Object::Kernel(found.kind, found.identity))
    }

    fn describe(&mut self, kind: Kind) -> Description {
        self.made += 1;
        Description { kind, identity: Identity(self.made) }
    }
}

fn adopt(baton: &mut Baton, fd: RawFd, description: Description) {
    let world = baton.world();
    world.descriptors.open.insert(fd, description);
    world.ledger.opened(fd, description.kind);
}

/// Makes a call that needs a free descriptor.
fn claim(baton: &mut Baton, call: &Call) -> Answer {
    if baton.fault(Fault::Descriptors) { Err(Errno(libc::EMFILE)) } else { call.make() }
}

/// A call that returns one new descriptor.
pub(crate) fn open(baton: &mut Baton, call: &Call, kind: Kind) -> Answer {
    let fd = claim(baton, call)?;
    let description = baton.world().descriptors.describe(kind);
    adopt(baton, fd as RawFd, description);
    Ok(fd)
}

/// A call that puts two new descriptors where argument `place` points.
pub(crate) fn pair(baton: &mut Baton, call: &Call, kind: Kind, place: usize) -> Answer {
    claim(baton, call)?;
    let description = baton.world().descriptors.describe(kind);
    // SAFETY: the kernel has just written two descriptors there.
    for fd in unsafe { call.read::<[RawFd; 2]>(place) }.into_iter().flatten() {
        adopt(baton, fd, description);
    }
    Ok(0)
}

pub(crate) fn socket_pair(baton: &mut Baton, call: &Call) -> Answer {
    let shape = call.int(1) & !(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC);
    pair(baton, call, if shape == libc::SOCK_STREAM { Kind::Stream } else { Kind::Packets }, 3)
}

pub(crate) fn accept(baton: &mut Baton, call: &Call) -> Answer {
    readiness::refuse_to_wait(baton, "accept", call.int(0), libc::POLLIN);
    open(baton, call, Kind::Foreign)
}

pub(crate) fn duplicate(baton: &mut Baton, call: &Call) -> Answer {
    let replaces = matches!(call.number(), libc::SYS_dup2 | libc::SYS_dup3);
    let copy = if replaces { call.make() } else { claim(baton, call) }? as RawFd;
    if copy != call.int(0) {
        let table = &mut baton.world().descriptors;
        let description = table.get(call.int(0)).unwrap_or_else(|| table.describe(Kind::Foreign));
        forget(baton, copy);
        adopt(baton, copy, description);
        readiness::changed(baton);
    }
    Ok(copy as usize)
}

/// `close` and `shutdown`.
pub(crate) fn close(baton: &mut Baton, call: &Call) -> Answer {
    let (fd, closes) = (call.int(0), call.number() == libc::SYS_close);
    let object = baton.world().descriptors.object(fd);
    if object != Object::None {
        baton.step(Op::write(if closes { "close" } else { "shut down" }, object));
    }
    let answer = call.make();
    if closes {
        forget(baton, fd);
    }
    if object != Object::None {
        readiness::changed(baton);
        baton.step(Op::after(object));
    }
    answer
}

fn forget(baton: &mut Baton, fd: RawFd) {
    baton.world().descriptors.open.remove(&fd);
    readiness::closed(baton, fd);
    timers::drop_closed(baton);
}

pub(crate) fn lock_file(baton: &mut Baton, call: &Call) -> Answer {
    // SAFETY: the call takes no pointer.
    match unsafe { call.with(1, call.word(1) | libc::LOCK_NB as usize) }.make() {
        Err(Errno(libc::EWOULDBLOCK)) if call.int(1) & libc::LOCK_NB == 0 => {
            baton.refuse("flock, on a file that is locked,")
        }
        answer => answer,
    }
}

/// The descriptor's status flags.
pub(crate) fn flags(fd: RawFd) -> Result<c_int, Errno> {
    // SAFETY: the call takes no pointer.
    unsafe { real!(SYS_fcntl, fd, libc::F_GETFL) }.map(|flags| flags as c_int)
}

pub(crate) fn blocks(fd: RawFd) -> bool {
    flags(fd).is_ok_and(|flags| flags & libc::O_NONBLOCK == 0)
}

/// Makes a call on `fd`, whose flags are `status`, without letting it block.
pub(crate) fn without_blocking(fd: RawFd, status: c_int, call: &Call) -> Answer {
    if status & libc::O_NONBLOCK != 0 {
        return call.make();
    }
    // SAFETY: these calls take no pointer. No other thread runs to see the flag change.
    let set = |status| unsafe { real!(SYS_fcntl, fd, libc::F_SETFL, status) };
    set(status | libc::O_NONBLOCK)?;
    let answer = call.make();
    set(status)?;
    answer
}

fn stat(fd: RawFd) -> libc::stat {
    let mut status = MaybeUninit::<libc::stat>::zeroed();
    // SAFETY: the kernel fills the structure, which is also valid while all zero.
    unsafe {
        let _ = real!(SYS_fstat, fd, status.as_mut_ptr());
        status.assume_init()
    }
}

/// Whether this is `/dev/random` or `/dev/urandom`.
pub(crate) fn is_random(fd: RawFd) -> bool {
    let libc::stat { st_mode, st_rdev, .. } = stat(fd);
    st_mode & libc::S_IFMT == libc::S_IFCHR
        && [8, 9].map(|it| libc::makedev(1, it)).contains(&st_rdev)
}

/// What to call a descriptor that is not modelled.
pub(crate) fn foreign_name(fd: RawFd) -> &'static str {
    match stat(fd).st_mode & libc::S_IFMT {
        libc::S_IFSOCK => "a socket that is not one of a pair",
        libc::S_IFIFO => "a pipe that the test did not make",
        libc::S_IFCHR => "a terminal or device",
        _ => "a descriptor of another kind",
    }
}
