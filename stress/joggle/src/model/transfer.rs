//! Reads and writes, in all their forms.

use super::descriptors::{self, Kind};
use super::readiness::{self, Want};
use super::{machine, timers};
use crate::Fault;
use crate::kernel::{Answer, Call, Errno, real};
use crate::run::{Baton, Op};
use libc::{c_int, c_short};
use std::os::fd::RawFd;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    In,
    Out,
}

struct Transfer {
    call: Call,
    fd: RawFd,
    kind: Kind,
    direction: Direction,
    op: Op,
    /// The descriptor's status flags.
    status: c_int,
    blocks: bool,
    /// From `SO_RCVTIMEO` or `SO_SNDTIMEO`.
    deadline: Option<Duration>,
}

impl Direction {
    fn name(self) -> &'static str {
        if self == Self::In { "read" } else { "write" }
    }

    fn event(self) -> c_short {
        if self == Self::In { libc::POLLIN } else { libc::POLLOUT }
    }
}

/// The `MSG_` flags of a call that has them.
fn message_flags(call: &Call) -> c_int {
    match call.number() {
        libc::SYS_recvfrom | libc::SYS_sendto => call.int(3),
        libc::SYS_recvmsg | libc::SYS_sendmsg => call.int(2),
        _ => 0,
    }
}

pub(crate) fn transfer(baton: &mut Baton, call: &Call, direction: Direction) -> Option<Answer> {
    let fd = call.int(0);
    let may_wait = message_flags(call) & libc::MSG_DONTWAIT == 0;
    let object = baton.world().descriptors.object(fd);
    let Some(description) = baton.world().descriptors.get(fd) else {
        let prints = direction == Direction::Out && matches!(fd, 1 | 2) && call.word(1) != 0;
        if prints && call.number() == libc::SYS_write {
            // SAFETY: the arguments of a write are a buffer and its length.
            let text = unsafe { std::slice::from_raw_parts(call.word(1) as _, call.word(2)) };
            return baton.world().journal.swallow(fd, text).then_some(Ok(text.len()));
        }
        if call.number() == libc::SYS_read && descriptors::is_random(fd) {
            return Some(machine::fill(baton, call, 1));
        }
        if may_wait && !prints {
            readiness::refuse_to_wait(baton, direction.name(), fd, direction.event());
        }
        return None;
    };
    let op = Op::write(direction.name(), object);
    baton.step(op);
    timers::fire(baton);
    let status = descriptors::flags(fd).ok()?;
    let blocks = may_wait && status & libc::O_NONBLOCK == 0;
    let kind = description.kind;
    let timeout = (blocks && matches!(kind, Kind::Stream | Kind::Packets))
        .then(|| socket_timeout(fd, direction))
        .flatten();
    let deadline = timeout.map(|timeout| baton.now().saturating_add(timeout));
    let answer =
        Transfer { call: *call, fd, kind, direction, op, status, blocks, deadline }.run(baton);
    baton.step(Op::after(object));
    Some(answer)
}

fn socket_timeout(fd: RawFd, direction: Direction) -> Option<Duration> {
    let option = if direction == Direction::In { libc::SO_RCVTIMEO } else { libc::SO_SNDTIMEO };
    let mut time = libc::timeval { tv_sec: 0, tv_usec: 0 };
    let mut size = size_of_val(&time) as libc::socklen_t;
    // SAFETY: the option's value is a `timeval`, and `size` is its size.
    unsafe { real!(SYS_getsockopt, fd, libc::SOL_SOCKET, option, &raw mut time, &raw mut size) }
        .ok()?;
    let timeout = Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    (!timeout.is_zero()).then_some(timeout)
}

impl Transfer {
    fn run(mut self, baton: &mut Baton) -> Answer {
        if baton.fault(Fault::Eintr) {
            return Err(Errno(libc::EINTR));
        }
        self.fill(baton)?;
        let mut moved = 0;
        loop {
            let (call, shortened) = self.shorten(baton);
            let answer = self.attempt(&call);
            if shortened {
                readiness::renew_edges(baton, self.fd);
            }
            if answer.is_ok() {
                readiness::changed(baton);
            }
            match answer {
                Ok(bytes) if bytes > 0 && !shortened && self.goes_on(bytes) => moved += bytes,
                Ok(bytes) => return Ok(moved + bytes),
                Err(Errno(libc::EAGAIN)) if self.may_wait(baton) => {
                    let want = Want::event(self.fd, self.direction.event());
                    readiness::wait(baton, self.op, want, self.deadline);
                }
                Err(_) if moved > 0 => return Ok(moved),
                Err(error) => return Err(error),
            }
        }
    }

    fn may_wait(&self, baton: &mut Baton) -> bool {
        self.blocks && self.deadline.is_none_or(|deadline| baton.now() < deadline)
    }

    /// Whether the second and third arguments are a buffer and its length.
    fn has_one_buffer(&self) -> bool {
        use libc::{SYS_read, SYS_recvfrom, SYS_sendto, SYS_write};
        [SYS_read, SYS_write, SYS_recvfrom, SYS_sendto].contains(&self.call.number())
    }

    /// Steps past `bytes`, if the kernel would keep the caller until the rest had gone too.
    fn goes_on(&mut self, bytes: usize) -> bool {
        let flags = message_flags(&self.call) & (libc::MSG_WAITALL | libc::MSG_PEEK);
        let wants_all = self.direction == Direction::Out || flags == libc::MSG_WAITALL;
        let (start, length) = (self.call.word(1), self.call.word(2));
        let goes_on =
            self.blocks && wants_all && self.is_stream() && self.has_one_buffer() && bytes < length;
        if goes_on {
            // SAFETY: the rest of the same buffer.
            self.call = unsafe { self.call.with(1, start + bytes).with(2, length - bytes) };
        }
        goes_on
    }

    fn is_stream(&self) -> bool {
        matches!(self.kind, Kind::Pipe | Kind::Stream)
    }

    /// Makes the call without letting it block.
    fn attempt(&self, call: &Call) -> Answer {
        descriptors::without_blocking(self.fd, self.status, call)
    }

    /// The `full_pipe` fault. A pipe that holds anything might be full, and an empty one never is.
    fn fill(&self, baton: &mut Baton) -> Result<(), Errno> {
        let holds_something = || readiness::unsent(self.fd, self.kind) > 0;
        let has_reader = || !readiness::is_ready(self.fd, 0);
        let can_fill = self.direction == Direction::Out
            && (self.is_stream() || self.kind == Kind::Packets)
            && baton.may_fault(Fault::FullPipe)
            && holds_something()
            && has_reader();
        if can_fill && baton.fault(Fault::FullPipe) {
            while holds_something() && has_reader() {
                if !self.may_wait(baton) {
                    readiness::renew_edges(baton, self.fd);
                    readiness::changed(baton);
                    return Err(Errno(libc::EAGAIN));
                }
                readiness::wait(baton, self.op, Want::Drained(self.fd, self.kind), self.deadline);
            }
        }
        Ok(())
    }

    /// The `short_io` fault: the call to make, and whether it moves less than it could.
    fn shorten(&self, baton: &mut Baton) -> (Call, bool) {
        let whole = (self.call, false);
        if !(self.is_stream() && baton.may_fault(Fault::ShortIo)) {
            return whole;
        }
        let Some(plain) = self.first_buffer() else { return whole };
        let could = match self.direction {
            Direction::In => plain.word(2).min(readiness::unread(self.fd)),
            Direction::Out if readiness::is_ready(self.fd, libc::POLLOUT) => plain.word(2),
            Direction::Out => 0,
        };
        if could < 2 || !baton.fault(Fault::ShortIo) {
            return whole;
        }
        let length = [1, could / 2, could - 1][baton.choose(3)];
        // SAFETY: a part of the same buffer.
        (unsafe { plain.with(2, length) }, true)
    }

    /// The call cut down to one buffer, unless that would lose a message's other parts.
    fn first_buffer(&self) -> Option<Call> {
        let plain = match self.call.number() {
            libc::SYS_readv => libc::SYS_read,
            libc::SYS_writev => libc::SYS_write,
            _ => return self.has_one_buffer().then_some(self.call),
        };
        // SAFETY: the second argument is an array of that many buffers, each fit for the plain call.
        unsafe {
            let first: libc::iovec = (self.call.int(2) > 0).then(|| self.call.read(1))??;
            Some(Call::new(plain, &[self.call.word(0), first.iov_base.addr(), first.iov_len]))
        }
    }
}
