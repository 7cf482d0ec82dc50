//! The arguments of the `send` and `recv` families: addresses, flags and control messages.

use super::Protocol;
use crate::Errno;
use crate::address::{self, Address};
use crate::keys::{FileId, SocketId};
use crate::memory::{Buffers, Pointer};
use crate::outcome::{Outcome, Stop, require, unsupported};
use crate::request::Request;
use crate::system::System;
use crate::system::transfer::{Direction, Transfer};
use libc::*;
use std::mem::offset_of;

/// The kernel's `SCM_MAX_FD`.
const MAX_RIGHTS: usize = 253;
const CONTROL_HEADER: usize = size_of::<cmsghdr>();
const CONTROL_ALIGNMENT: usize = size_of::<usize>();

fn new_transfer(buffers: Buffers, flags: c_int) -> Outcome<Transfer> {
    if flags & (MSG_OOB | MSG_ERRQUEUE | MSG_FASTOPEN) != 0 {
        return unsupported("urgent data, the error queue or TCP Fast Open");
    }
    Ok(Transfer::new(buffers, flags))
}

impl System {
    pub(crate) fn sendto(&mut self, request: &mut Request) -> Outcome {
        let (file, id) = self.socket_argument(request)?;
        let buffers = Buffers::single(request.pointer(1), request.word(2))?;
        let mut transfer = new_transfer(buffers, request.int(3) & !MSG_PEEK)?;
        transfer.address = self.destination(id, request.pointer(4), request.int(5))?;
        self.transfer(request, file, Direction::Out, &mut transfer)
    }

    pub(crate) fn recvfrom(&mut self, request: &mut Request) -> Outcome {
        let (file, id) = self.socket_argument(request)?;
        let buffers = Buffers::single(request.pointer(1), request.word(2))?;
        let mut transfer = new_transfer(buffers, request.int(3))?;
        let count = self.transfer(request, file, Direction::In, &mut transfer)?;
        self.report_source(id, &transfer, request.pointer(4), request.pointer(5))?;
        Ok(count)
    }

    pub(crate) fn one_message(&mut self, request: &mut Request, direction: Direction) -> Outcome {
        self.message(request, request.pointer(1), request.int(2), direction)
    }

    pub(crate) fn many_messages(&mut self, request: &mut Request, direction: Direction) -> Outcome {
        let (_, id) = self.socket_argument(request)?;
        let has_timeout = direction == Direction::In && !request.pointer(4).is_null();
        if has_timeout || self.net.sockets[id].protocol.is_stream() {
            return unsupported("sendmmsg or recvmmsg, on a stream or with a timeout");
        }
        let mut flags = request.int(3);
        while request.saved.moved < (request.int(2) as usize).min(UIO_MAXIOV as usize) {
            // The field counts messages here, but bytes within each message's own transfer.
            let done = std::mem::take(&mut request.saved.moved);
            let header = request.pointer(1).element::<mmsghdr>(done);
            let outcome = self.message(request, header, flags, direction);
            request.saved.moved = done;
            match outcome {
                Err(Stop::Failed(_)) if done > 0 => break,
                outcome => header.plus(offset_of!(mmsghdr, msg_len)).write(outcome? as c_uint)?,
            };
            request.saved.moved += 1;
            flags |= if flags & MSG_WAITFORONE == 0 { 0 } else { MSG_DONTWAIT };
        }
        Ok(request.saved.moved)
    }

    fn message(
        &mut self,
        request: &mut Request,
        place: Pointer,
        flags: c_int,
        direction: Direction,
    ) -> Outcome {
        let (file, id) = self.socket_argument(request)?;
        let header: msghdr = place.read()?;
        require(header.msg_iovlen <= UIO_MAXIOV as usize, EMSGSIZE)?;
        let buffers = Buffers::vectored(Pointer(header.msg_iov as usize), header.msg_iovlen)?;
        let (name, control) =
            (Pointer(header.msg_name as usize), Pointer(header.msg_control as usize));
        let room = if control.is_null() { 0 } else { header.msg_controllen };
        let mut transfer = new_transfer(buffers, flags)?;
        if direction == Direction::Out {
            transfer.flags &= !MSG_PEEK;
            transfer.address = self.destination(id, name, header.msg_namelen as c_int)?;
            transfer.rights = self.read_rights(control, room)?;
            return self.transfer(request, file, direction, &mut transfer);
        }
        transfer.takes_rights = true;
        let count = self.transfer(request, file, direction, &mut transfer)?;
        self.report_source(id, &transfer, name, place.plus(offset_of!(msghdr, msg_namelen)))?;
        let (used, is_cut) = self.write_rights(&transfer, control, room);
        place.plus(offset_of!(msghdr, msg_controllen)).write(used)?;
        let results = [(transfer.is_truncated, MSG_TRUNC), (is_cut, MSG_CTRUNC)];
        let results = results.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag);
        let results = results.sum::<c_int>() | flags & MSG_CMSG_CLOEXEC;
        place.plus(offset_of!(msghdr, msg_flags)).write(results)?;
        Ok(count)
    }

    fn destination(&self, id: SocketId, name: Pointer, length: c_int) -> Outcome<Option<Address>> {
        if name.is_null() || length == 0 {
            return Ok(None);
        }
        let (socket, bytes) = (&self.net.sockets[id], address::bytes(name, length)?);
        Ok(match socket.protocol {
            Protocol::Tcp | Protocol::UnixSeqPacket | Protocol::Netlink => None,
            Protocol::Udp => Some(Address::Ip(socket.udp_target(bytes, "send")?)),
            Protocol::UnixStream | Protocol::UnixDatagram => Some(address::parse_unix(bytes)?),
        })
    }

    fn report_source(
        &self,
        id: SocketId,
        transfer: &Transfer,
        name: Pointer,
        length: Pointer,
    ) -> Outcome {
        match &transfer.address {
            _ if name.is_null() => Ok(0),
            None | Some(Address::Unnamed) => length.write::<socklen_t>(0),
            Some(address) => address.write(self.net.sockets[id].domain, name, length),
        }
    }

    /// The files that control messages ask to have sent along.
    fn read_rights(&self, control: Pointer, length: usize) -> Outcome<Vec<FileId>> {
        let (mut rights, mut at) = (Vec::new(), 0);
        while at + CONTROL_HEADER <= length {
            let header: cmsghdr = control.plus(at).read()?;
            require((CONTROL_HEADER..=length - at).contains(&header.cmsg_len), EINVAL)?;
            if (header.cmsg_level, header.cmsg_type) != (SOL_SOCKET, SCM_RIGHTS) {
                return unsupported("a control message other than SCM_RIGHTS");
            }
            for index in 0..(header.cmsg_len - CONTROL_HEADER) / size_of::<c_int>() {
                let fd = control.plus(at + CONTROL_HEADER).element::<c_int>(index).read()?;
                rights.push(self.table.get(fd).ok_or(Errno(EBADF))?);
            }
            at += header.cmsg_len.next_multiple_of(CONTROL_ALIGNMENT);
        }
        require(rights.len() <= MAX_RIGHTS, EINVAL).map(|()| rights)
    }

    /// Gives descriptors to the files that came with a message, as far as there is room. Returns
    /// the length of the control message, and whether any file had to be closed.
    fn write_rights(
        &mut self,
        transfer: &Transfer,
        control: Pointer,
        room: usize,
    ) -> (usize, bool) {
        let fitting = room.saturating_sub(CONTROL_HEADER) / size_of::<c_int>();
        let flags = if transfer.has(MSG_CMSG_CLOEXEC) { O_CLOEXEC } else { 0 };
        let mut count = 0;
        for &file in &transfer.rights {
            let free = self.table.free(0).next().filter(|_| count < fitting);
            if let Some(fd) = free {
                let fd = self.install(fd, file, flags) as c_int;
                control.plus(CONTROL_HEADER).element::<c_int>(count).write_optional(fd);
                count += 1;
            }
            self.release(file);
        }
        let cmsg_len = if count == 0 { 0 } else { CONTROL_HEADER + count * size_of::<c_int>() };
        if count > 0 {
            control.write_optional(cmsghdr {
                cmsg_len,
                cmsg_level: SOL_SOCKET,
                cmsg_type: SCM_RIGHTS,
            });
        }
        (cmsg_len.next_multiple_of(CONTROL_ALIGNMENT).min(room), count < transfer.rights.len())
    }
}
