//! Reads and writes in all their forms: what is common to every kind of file.
//!
//! Each kind offers one attempt that never blocks. This module adds the waiting, the timeouts,
//! `SIGPIPE`, and the faults `short_io` and `full_pipe`.

use super::{Kind, System};
use crate::address::Address;
use crate::events::{ALWAYS, Events, READ_HANG_UP, READABLE, WRITABLE, WRITE_SHUT};
use crate::keys::FileId;
use crate::memory::Buffers;
use crate::outcome::{Outcome, Stop, Wait, fail, require};
use crate::request::Request;
use crate::{Context, Errno, Fault};
use Direction::{In, Out};
use libc::*;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    In,
    Out,
}

impl Direction {
    pub(crate) fn events(self) -> Events {
        if self == In { READABLE } else { WRITABLE | WRITE_SHUT }
    }
}

/// How a call of the `read` and `write` families lays out its arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Plain,
    PlainAt,
    Vectored,
    VectoredAt,
    /// `preadv2` and `pwritev2`.
    Flagged,
}

/// The arguments of a read or write, and its results other than the count.
pub(crate) struct Transfer {
    pub(crate) buffers: Buffers,
    /// `MSG_` flags.
    pub(crate) flags: c_int,
    /// Where in a file, if not at its own position.
    pub(crate) offset: Option<u64>,
    pub(crate) appends: bool,
    /// Where a message goes to, or came from.
    pub(crate) address: Option<Address>,
    /// The open files that go with a message. Those received are references for the caller to drop.
    pub(crate) rights: Vec<FileId>,
    /// The caller has asked for such files. Otherwise they are closed as they arrive.
    pub(crate) takes_rights: bool,
    /// The message was longer than the buffers.
    pub(crate) is_truncated: bool,
    /// It failed with `EAGAIN` for a reason that the file's readiness does not show.
    pub(crate) outwaits_readiness: bool,
}

impl Transfer {
    pub(crate) fn new(buffers: Buffers, flags: c_int) -> Self {
        Self {
            buffers,
            flags,
            offset: None,
            appends: false,
            address: None,
            rights: Vec::new(),
            takes_rights: false,
            is_truncated: false,
            outwaits_readiness: false,
        }
    }

    pub(crate) fn has(&self, flag: c_int) -> bool {
        self.flags & flag != 0
    }

    pub(crate) fn peeks(&self) -> bool {
        self.has(MSG_PEEK)
    }

    /// Answers a read of an eventfd or a timerfd, which has to wait for a count above zero.
    pub(crate) fn give_count(&mut self, count: u64, context: &mut dyn Context) -> Outcome {
        require(self.buffers.remaining() >= size_of::<u64>(), EINVAL)?;
        require(count > 0, EAGAIN)?;
        let mut bytes = count.to_ne_bytes().into_iter();
        Ok(self.buffers.fill(bytes.len(), context, |piece, _| {
            piece.iter_mut().zip(&mut bytes).for_each(|(place, byte)| *place = byte);
        }))
    }
}

impl System {
    pub(crate) fn read_or_write(
        &mut self,
        request: &mut Request,
        direction: Direction,
        form: Form,
    ) -> Outcome {
        let offset = match form {
            Form::Plain | Form::Vectored => None,
            Form::Flagged if request.word(3) as i64 == -1 => None,
            _ => Some(request.offset(3)?),
        };
        let file = self.file(request, 0)?;
        let kind = self.files[file].kind;
        require(offset.is_none() || kind.is_seekable(), ESPIPE)?;
        self.require_access(file, direction)?;
        let is_plain = matches!(form, Form::Plain | Form::PlainAt);
        let buffers = match is_plain {
            true => Buffers::single(request.pointer(1), request.word(2))?,
            false => Buffers::vectored(request.pointer(1), request.word(2))?,
        };
        let is_socket_read = matches!(kind, Kind::Socket(_)) && direction == In;
        if buffers.remaining() == 0 && (!is_plain || is_socket_read) {
            return Ok(0);
        }
        let extra = if form == Form::Flagged { request.int(5) } else { 0 };
        let flags = if extra & RWF_NOWAIT == 0 { 0 } else { MSG_DONTWAIT };
        let appends = extra & RWF_APPEND != 0;
        let mut transfer = Transfer { offset, appends, ..Transfer::new(buffers, flags) };
        self.transfer(request, file, direction, &mut transfer)
    }

    pub(crate) fn require_access(&self, file: FileId, direction: Direction) -> Outcome<()> {
        let open = &self.files[file];
        require(if direction == In { open.is_readable() } else { open.is_writable() }, EBADF)
    }

    /// Reads or writes, and sleeps where the kernel would.
    pub(crate) fn transfer(
        &mut self,
        request: &mut Request,
        file: FileId,
        direction: Direction,
        transfer: &mut Transfer,
    ) -> Outcome {
        if !self.files[file].blocks() {
            transfer.flags |= MSG_DONTWAIT;
        }
        match self.keep_moving(request, file, direction, transfer) {
            Err(Stop::Failed(_)) if request.saved.moved > 0 => Ok(request.saved.moved),
            outcome => outcome,
        }
    }

    fn keep_moving(
        &mut self,
        request: &mut Request,
        file: FileId,
        direction: Direction,
        transfer: &mut Transfer,
    ) -> Outcome {
        let blocks = !transfer.has(MSG_DONTWAIT);
        let wants_all = direction == Out || transfer.has(MSG_WAITALL);
        let goes_on = blocks && wants_all && self.is_stream(file);
        if direction == Out && !request.saved.is_resumed {
            self.inject_full_pipe(request, file, transfer)?;
        }
        transfer.buffers.skip(request.saved.moved);
        let is_short =
            request.saved.moved == 0 && self.inject_short(request, file, direction, transfer);
        loop {
            if let (1.., Kind::Socket(socket)) = (request.saved.moved, self.files[file].kind) {
                // A socket that has moved anything reports that. Its error, and any signal, are
                // for the next call.
                let socket = &self.net.sockets[socket];
                if socket.error.is_some() && (direction == Out || socket.inbox.arrived() == 0) {
                    return Ok(request.saved.moved);
                }
                transfer.flags |= MSG_NOSIGNAL;
                transfer.rights.clear();
            }
            let count = match self.move_once(file, direction, transfer, request.context) {
                Err(Stop::Failed(Errno(EAGAIN))) if blocks => {
                    return self.sleep_on(request, file, direction, transfer);
                }
                outcome => outcome?,
            };
            if is_short {
                // Edge-triggered callers take a short count to mean that they must wait for an edge.
                self.wake(file, direction.events());
                return Ok(count);
            }
            let has_rights = direction == In && !transfer.rights.is_empty();
            if !goes_on || count == 0 || transfer.buffers.remaining() == 0 || has_rights {
                return Ok(request.saved.moved + count);
            }
            if transfer.peeks() {
                // A peek for all starts again each time, until enough has come or no more can.
                transfer.outwaits_readiness = true;
                let is_open = self.readiness(file) & READ_HANG_UP == 0;
                return match is_open.then(|| self.sleep_on(request, file, direction, transfer)) {
                    None | Some(Err(Stop::Failed(_))) => Ok(count),
                    Some(outcome) => outcome,
                };
            }
            request.saved.moved += count;
        }
    }

    /// Waits until a transfer that failed with `EAGAIN` is worth trying again.
    pub(crate) fn sleep_on(
        &self,
        request: &mut Request,
        file: FileId,
        direction: Direction,
        transfer: &Transfer,
    ) -> Outcome {
        let wait = match transfer.outwaits_readiness {
            true => Wait::Change(self.changes),
            false => Wait::ready(file, direction.events()),
        };
        request.sleep(wait, self.timeout(file, direction))
    }

    /// From `SO_RCVTIMEO` or `SO_SNDTIMEO`.
    pub(crate) fn timeout(&self, file: FileId, direction: Direction) -> Option<Duration> {
        let Kind::Socket(socket) = self.files[file].kind else { return None };
        self.net.sockets[socket].options.timeouts[direction as usize]
    }

    /// One attempt. It fails with `EAGAIN` where the kernel would sleep.
    pub(crate) fn move_once(
        &mut self,
        file: FileId,
        direction: Direction,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        let (kind, is_packet) = (self.files[file].kind, self.files[file].flags & O_DIRECT != 0);
        let outcome = match (kind, direction) {
            (Kind::Pipe(_), _) if transfer.buffers.remaining() == 0 => Ok(0),
            (Kind::Pipe(pipe), In) => self.read_pipe(pipe, transfer, context),
            (Kind::Pipe(pipe), Out) => self.write_pipe(pipe, is_packet, transfer, context),
            (Kind::EventFd(counter), In) => self.read_eventfd(file, counter, transfer, context),
            (Kind::EventFd(counter), Out) => self.write_eventfd(file, counter, transfer, context),
            (Kind::TimerFd(timer), In) => self.read_timerfd(file, timer, transfer, context),
            (Kind::Socket(socket), In) => self.receive(socket, transfer, context),
            (Kind::Socket(socket), Out) => self.send(socket, transfer, context),
            (Kind::File(node), In) => self.read_file(file, node, transfer, context),
            (Kind::File(node), Out) => self.write_file(file, node, transfer, context),
            (Kind::Device(device), In) => Ok(device.read(&mut transfer.buffers, context)),
            (Kind::Device(device), Out) => device.write(&mut transfer.buffers),
            (Kind::Output(fd), Out) => {
                let print = |text: &[u8], context: &mut dyn Context| context.print(fd, text);
                Ok(transfer.buffers.drain(usize::MAX, context, print))
            }
            (Kind::Directory(_), In) => fail(EISDIR),
            _ => fail(EINVAL),
        };
        let is_broken = matches!(outcome, Err(Stop::Failed(Errno(EPIPE)))) && direction == Out;
        if is_broken && self.is_stream(file) && !transfer.has(MSG_NOSIGNAL) {
            context.broken_pipe();
        }
        outcome
    }

    fn is_stream(&self, file: FileId) -> bool {
        match self.files[file].kind {
            Kind::Pipe(_) => true,
            Kind::Socket(socket) => self.net.sockets[socket].protocol.is_stream(),
            _ => false,
        }
    }

    /// Whether this is a pipe or a Unix socket whose reader is there, and has yet to catch up.
    pub(crate) fn has_backlog(&self, file: FileId) -> bool {
        match self.files[file].kind {
            Kind::Pipe(pipe) => self.pipes[pipe].unread() > 0 && self.pipes[pipe].has_reader(),
            Kind::Socket(socket) => self.is_unix_peer_behind(socket),
            _ => false,
        }
    }

    /// The `full_pipe` fault. A pipe that holds anything might be full, and an empty one never is.
    fn inject_full_pipe(
        &mut self,
        request: &mut Request,
        file: FileId,
        transfer: &Transfer,
    ) -> Outcome<()> {
        let could_be_full = request.context.may_fault(Fault::FullPipe)
            && transfer.buffers.remaining() > 0
            && self.has_backlog(file);
        if !(could_be_full && request.context.fault(Fault::FullPipe)) {
            return Ok(());
        }
        if transfer.has(MSG_DONTWAIT) {
            self.wake(file, WRITABLE);
            return fail(EAGAIN);
        }
        request.sleep(Wait::Drained(file), self.timeout(file, Out))
    }

    /// The `short_io` fault. Returns whether it cut the transfer down.
    fn inject_short(
        &self,
        request: &mut Request,
        file: FileId,
        direction: Direction,
        transfer: &mut Transfer,
    ) -> bool {
        if !request.context.may_fault(Fault::ShortIo) || transfer.has(MSG_WAITALL) {
            return false;
        }
        let asked = transfer.buffers.remaining();
        let has_room = || self.readiness(file) & (WRITABLE | ALWAYS) == WRITABLE;
        // Each pair is the least that may move, and what would move without the fault.
        let (least, most) = match (self.files[file].kind, direction) {
            (Kind::Pipe(pipe), In) => {
                (self.pipes[pipe].first_page(), asked.min(self.pipes[pipe].unread()))
            }
            (Kind::Pipe(_), Out) if has_room() => (PIPE_BUF, asked),
            (Kind::Socket(socket), In) if self.is_stream(file) => {
                (1, asked.min(self.net.sockets[socket].inbox.arrived()))
            }
            (Kind::Socket(_), Out) if self.is_stream(file) && has_room() => (1, asked),
            (Kind::File(_), Out) => (1, asked),
            _ => return false,
        };
        if least >= most || !request.context.fault(Fault::ShortIo) {
            return false;
        }
        transfer.buffers.limit(match self.files[file].kind {
            Kind::Pipe(_) => least,
            _ => [least, most / 2, most - 1][request.context.choose(3)],
        });
        true
    }
}
