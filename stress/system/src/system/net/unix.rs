//! Unix sockets, after the kernel's `net/unix/af_unix.c`.

use super::{Network, Protocol, State};
use crate::address::{self, Address};
use crate::events::{READABLE, WRITABLE};
use crate::keys::{FileId, SocketId};
use crate::outcome::{Outcome, Wait, fail, require};
use crate::request::Request;
use crate::system::System;
use crate::system::transfer::{Direction, Transfer};
use crate::{Context, Errno};
use libc::*;

/// The most of a stream that the kernel puts in one buffer.
const MAX_CHUNK: usize = 36544;

type Senders = smallvec::SmallVec<[SocketId; 2]>;

impl Network {
    pub(super) fn find_abstract(&self, protocol: Protocol, name: &Address) -> Option<SocketId> {
        let mut sockets = self.iter();
        Some(sockets.find(|(_, it)| it.protocol == protocol && it.bound.as_ref() == Some(name))?.0)
    }

    /// A datagram socket that is connected takes messages from its peer alone.
    fn may_send(&self, sender: SocketId, receiver: SocketId) -> bool {
        let receiver = &self.sockets[receiver];
        receiver.state != State::Connected || receiver.peer == Some(sender)
    }
}

impl System {
    fn find_unix(
        &mut self,
        id: SocketId,
        name: &Address,
        context: &mut dyn Context,
    ) -> Outcome<SocketId> {
        let protocol = self.net.sockets[id].protocol;
        let found = match name {
            Address::Abstract(_) => self.net.find_abstract(protocol, name),
            Address::Path(path) => {
                let node = self.find_socket_node(path, context)?;
                self.net.iter().find(|(_, socket)| socket.node == Some(node)).map(|(id, _)| id)
            }
            _ => return fail(EINVAL),
        };
        let found = found.ok_or(Errno(ECONNREFUSED))?;
        require(self.net.sockets[found].protocol == protocol, EPROTOTYPE).map(|()| found)
    }

    pub(super) fn connect_unix(
        &mut self,
        request: &mut Request,
        file: FileId,
        id: SocketId,
        bytes: &[u8],
    ) -> Outcome {
        let has_connections = self.net.sockets[id].protocol.has_connections();
        if !has_connections && address::family(bytes)? == AF_UNSPEC {
            self.aim(id, None);
            return Ok(0);
        }
        let other = self.find_unix(id, &address::parse_unix(bytes)?, request.context)?;
        if !has_connections {
            require(self.net.may_send(id, other), EPERM)?;
            self.aim(id, Some(other));
            return Ok(0);
        }
        let listener = &self.net.sockets[other];
        require(listener.state == State::Listening && !listener.is_read_shut, ECONNREFUSED)?;
        if listener.is_backlog_full() {
            require(self.files[file].blocks(), EAGAIN)?;
            return request.sleep(Wait::Change(self.changes), self.timeout(file, Direction::Out));
        }
        require(self.net.sockets[id].state != State::Connected, EISCONN)?;
        require(self.net.sockets[id].state == State::Unconnected, EINVAL)?;
        self.net.admit(other, id, listener.name());
        self.wake_socket(id, 0);
        self.wake_socket(other, READABLE);
        Ok(0)
    }

    /// Sets where a datagram socket sends. A change of peer drops what the old one had sent.
    fn aim(&mut self, id: SocketId, peer: Option<SocketId>) {
        let remote = peer.map(|peer| self.net.sockets[peer].name());
        let socket = &mut self.net.sockets[id];
        let changes = socket.state == State::Connected && (peer.is_none() || socket.peer != peer);
        socket.state = if peer.is_some() { State::Connected } else { State::Unconnected };
        (socket.peer, socket.remote) = (peer, remote);
        if changes {
            socket.inbox.clear().for_each(|file| self.release(file));
        }
        self.wake_socket(id, 0);
    }

    pub(super) fn close_unix(&mut self, id: SocketId) {
        let socket = &self.net.sockets[id];
        let has_loss = socket.inbox.next_length().is_some() || socket.error.is_some();
        if !socket.protocol.has_connections() {
            let waiting = self.awaiting_room(id, usize::MAX);
            for (_, sender) in self.net.sockets.iter_mut() {
                sender.peer.take_if(|peer| *peer == id);
            }
            self.offer_room(waiting);
        } else if let Some(peer) = socket.peer {
            let socket = &mut self.net.sockets[peer];
            (socket.peer, socket.error) = (None, has_loss.then_some(Errno(ECONNRESET)));
            self.shut(peer, true, true);
        }
    }

    /// The sockets that get an edge when this one's next `messages` are used up: their senders, and
    /// any that has no room to send to it.
    fn awaiting_room(&self, id: SocketId, messages: usize) -> Senders {
        let socket = &self.net.sockets[id];
        if socket.protocol.has_connections() {
            return socket.peer.into_iter().collect();
        }
        let stalled = self
            .net
            .iter()
            .filter(|&(other, it)| it.peer == Some(id) && !self.has_unix_room(other));
        socket.inbox.origins().take(messages).chain(stalled.map(|(other, _)| other)).collect()
    }

    fn offer_room(&mut self, senders: Senders) {
        for sender in senders {
            if self.net.sockets.contains(sender.0) && self.has_unix_room(sender) {
                self.wake_socket(sender, WRITABLE);
            }
        }
    }

    /// Linux calls a socket writable once three quarters of its send buffer are free.
    pub(super) fn has_unix_room(&self, id: SocketId) -> bool {
        let socket = &self.net.sockets[id];
        socket.peer.is_none_or(|peer| self.net.sockets[peer].inbox.cost * 4 < socket.send_buffer())
    }

    pub(crate) fn is_unix_peer_behind(&self, id: SocketId) -> bool {
        let socket = &self.net.sockets[id];
        let is_behind = |peer: SocketId| self.net.sockets[peer].inbox.next_length().is_some();
        !socket.is_write_shut && socket.peer.is_some_and(is_behind)
    }

    /// Queues a message, if the sender's buffer is not full.
    fn post(
        &mut self,
        (sender, receiver): (SocketId, SocketId),
        length: usize,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        let (name, room) =
            (self.net.sockets[sender].name(), self.net.sockets[sender].send_buffer());
        require(self.net.sockets[receiver].inbox.cost < room, EAGAIN)?;
        let rights = std::mem::take(&mut transfer.rights);
        rights.iter().for_each(|&file| self.retain(file));
        let inbox = &mut self.net.sockets[receiver].inbox;
        let count = transfer.buffers.drain_into(&mut inbox.bytes, length, context);
        inbox.end_message(count, name, Some(sender), rights);
        self.wake_socket(receiver, READABLE);
        Ok(count)
    }

    pub(super) fn send_unix_stream(
        &mut self,
        id: SocketId,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        let socket = &self.net.sockets[id];
        let is_connected = socket.state == State::Connected;
        require(transfer.address.is_none(), if is_connected { EISCONN } else { EOPNOTSUPP })?;
        require(is_connected, ENOTCONN)?;
        let peer = socket.peer.filter(|_| !socket.is_write_shut).ok_or(Errno(EPIPE))?;
        let (chunk, mut count) = (MAX_CHUNK.min(socket.send_buffer() / 2 - 64), 0);
        while transfer.buffers.remaining() > 0 {
            require(!self.net.sockets[peer].is_read_shut, EPIPE)?;
            match self.post((id, peer), chunk, transfer, context) {
                Err(_) if count > 0 => break,
                outcome => count += outcome?,
            }
        }
        Ok(count)
    }

    pub(super) fn send_unix_message(
        &mut self,
        id: SocketId,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        let (socket, length) = (&mut self.net.sockets[id], transfer.buffers.remaining());
        let has_connections = socket.protocol.has_connections();
        let target = transfer.address.clone().filter(|_| !has_connections);
        socket.take_error()?;
        require(socket.state == State::Connected || !has_connections, ENOTCONN)?;
        require(length <= socket.send_buffer() - 32, EMSGSIZE)?;
        require(!socket.is_write_shut, EPIPE)?;
        let receiver = self.addressee(id, target.as_ref(), context);
        if let Some(file) = self.net.sockets[id].file.filter(|_| receiver.is_err()) {
            // The kernel has made a buffer for the message by now, and freeing one is an edge.
            self.wake(file, WRITABLE);
        }
        transfer.outwaits_readiness = target.is_some();
        self.post((id, receiver?), length, transfer, context)
    }

    /// The socket that a message goes to, if that will take it.
    fn addressee(
        &mut self,
        id: SocketId,
        target: Option<&Address>,
        context: &mut dyn Context,
    ) -> Outcome<SocketId> {
        let receiver = match (target, self.net.sockets[id].peer) {
            (Some(target), _) => self.find_unix(id, target, context)?,
            (None, Some(peer)) => peer,
            (None, None) => {
                require(self.net.sockets[id].state == State::Connected, ENOTCONN)?;
                self.aim(id, None);
                return fail(ECONNREFUSED);
            }
        };
        require(self.net.may_send(id, receiver), EPERM)?;
        require(!self.net.sockets[receiver].is_read_shut, EPIPE).map(|()| receiver)
    }

    pub(super) fn receive_unix(
        &mut self,
        id: SocketId,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        let waiting = self.awaiting_room(id, 1);
        let socket = &mut self.net.sockets[id];
        let (is_connected, cost) = (socket.state == State::Connected, socket.inbox.cost);
        let count = if socket.protocol != Protocol::UnixStream {
            require(is_connected || !socket.protocol.has_connections(), ENOTCONN)?;
            socket.receive_datagram(transfer, context)?
        } else if socket.inbox.arrived() > 0 {
            socket.inbox.read_stream(transfer, context)
        } else {
            require(is_connected, EINVAL)?;
            socket.take_error()?;
            require(socket.is_read_shut, EAGAIN).map(|()| 0)?
        };
        if socket.inbox.cost < cost {
            self.offer_room(waiting);
        }
        Ok(count)
    }
}
