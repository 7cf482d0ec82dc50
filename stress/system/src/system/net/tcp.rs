//! TCP, after the kernel's `net/ipv4/tcp.c` and `tcp_input.c`.
//!
//! A closed port is free at once: there is no `TIME_WAIT`.

use super::{Protocol, State, delay};
use crate::address::{self, Address};
use crate::events::{ANY, READABLE, WRITABLE, when};
use crate::keys::{FileId, SocketId};
use crate::outcome::{Outcome, Wait, fail, require, unsupported};
use crate::request::Request;
use crate::system::transfer::{Direction, Transfer};
use crate::system::{System, Timed};
use crate::{Context, Errno, Fault};
use libc::*;
use std::time::Duration;

/// The default of `/proc/sys/net/ipv4/tcp_syn_retries`.
const HANDSHAKE_RETRIES: u32 = 6;

/// How far a connection has come, beyond what its `State` says.
#[derive(Default)]
pub(super) struct Progress {
    /// `connect` has begun, and no call of it has yet returned the result.
    is_unreported: bool,
    /// The peer has ended its stream.
    has_end: bool,
    /// The `network` fault is holding back what the peer sends.
    is_delaying: bool,
    /// The end of the stream is among what is held back.
    is_end_delayed: bool,
}

impl System {
    pub(super) fn connect_tcp(
        &mut self,
        request: &mut Request,
        file: FileId,
        id: SocketId,
        bytes: &[u8],
    ) -> Outcome {
        if address::family(bytes)? == AF_UNSPEC {
            return unsupported("connect with AF_UNSPEC on a TCP socket");
        }
        let (socket, blocks) = (&self.net.sockets[id], self.files[file].blocks());
        match socket.state {
            _ if request.saved.is_resumed => {}
            State::Unconnected => {
                self.begin_connection(id, bytes, request.context)?;
                require(blocks, EINPROGRESS)?;
            }
            State::Connecting => require(blocks, EALREADY)?,
            _ => require(socket.tcp.is_unreported, EISCONN)?,
        }
        let timeout = self.timeout(file, Direction::Out);
        let socket = &mut self.net.sockets[id];
        if socket.state == State::Connecting {
            require(!request.has_timed_out(timeout), EINPROGRESS)?;
            return request.sleep(Wait::ready(file, WRITABLE), timeout);
        }
        socket.tcp.is_unreported = false;
        if socket.state == State::Connected {
            return Ok(0);
        }
        let error = socket.error.unwrap_or(Errno(ECONNABORTED));
        self.disconnect(id);
        Err(error.into())
    }

    fn begin_connection(
        &mut self,
        id: SocketId,
        bytes: &[u8],
        context: &mut dyn Context,
    ) -> Outcome<()> {
        let target = address::parse_ip(self.net.sockets[id].domain, bytes, "connect")?;
        let (source, target) = self.net.route(id, target)?;
        let socket = &mut self.net.sockets[id];
        (socket.local, socket.remote) = (Some(Address::Ip(source)), Some(Address::Ip(target)));
        (socket.state, socket.error) = (State::Connecting, None);
        (socket.is_read_shut, socket.is_write_shut) = (false, false);
        socket.tcp.is_unreported = true;
        self.wake_socket(id, 0);
        let could_succeed = self.net.receiver(Protocol::Tcp, source, target).is_some();
        if !(could_succeed && context.fault(Fault::Network)) {
            self.handshake(id, 0);
        } else if context.choose(2) == 0 {
            self.end_connection(id, Some(ECONNREFUSED));
        } else {
            self.schedule(self.now.saturating_add(delay(context)), Timed::Handshake(id, 0));
        }
        Ok(())
    }

    pub(crate) fn handshake(&mut self, id: SocketId, tries: u32) {
        let socket = &self.net.sockets[id];
        let Some((source, target)) = socket.local_ip().zip(socket.remote_ip()) else { return };
        match self.net.receiver(Protocol::Tcp, source, target) {
            None => {
                if !self.net.refused_ports.contains(&target.port()) {
                    self.net.refused_ports.push(target.port());
                }
                self.end_connection(id, Some(ECONNREFUSED));
            }
            Some(listener) if !self.net.sockets[listener].is_backlog_full() => {
                self.net.admit(listener, id, Address::Ip(target));
                self.wake_socket(id, ANY);
                self.wake_socket(listener, READABLE);
            }
            Some(_) if tries > HANDSHAKE_RETRIES => self.end_connection(id, Some(ETIMEDOUT)),
            Some(_) => {
                let retry = self.now.saturating_add(Duration::from_secs(1 << tries));
                self.schedule(retry, Timed::Handshake(id, tries + 1));
            }
        }
    }

    /// Makes a socket that is not connected as good as new.
    fn disconnect(&mut self, id: SocketId) {
        self.timed.retain(|(_, timed)| timed.socket() != Some(id));
        self.drop_backlog(id);
        self.part(id);
        let socket = &mut self.net.sockets[id];
        (socket.state, socket.local, socket.remote) =
            (State::Unconnected, socket.bound.clone(), None);
        (socket.is_read_shut, socket.is_write_shut, socket.error) = (false, false, None);
        (socket.tcp, socket.inbox) = Default::default();
        self.wake_socket(id, ANY);
    }

    /// Has a socket and its peer forget each other. Returns the peer.
    fn part(&mut self, id: SocketId) -> Option<SocketId> {
        let peer = self.net.sockets[id].peer.take()?;
        self.net.sockets[peer].peer = None;
        Some(peer)
    }

    fn end_connection(&mut self, id: SocketId, error: Option<c_int>) {
        let socket = &mut self.net.sockets[id];
        (socket.state, socket.error) = (State::Closed, error.map(Errno));
        self.shut(id, true, true);
    }

    /// The socket gets an RST. What has arrived can still be read.
    fn reset(&mut self, id: SocketId) {
        self.land_delayed(id);
        let socket = &self.net.sockets[id];
        if socket.state == State::Connected {
            self.end_connection(id, Some(if socket.tcp.has_end { EPIPE } else { ECONNRESET }));
        }
    }

    fn reset_both(&mut self, id: SocketId) {
        self.part(id).into_iter().chain([id]).for_each(|end| self.reset(end));
    }

    /// The socket gets a FIN.
    fn end_stream(&mut self, id: SocketId) {
        let socket = &mut self.net.sockets[id];
        if socket.tcp.is_delaying {
            socket.tcp.is_end_delayed = true;
            self.wake_socket(id, 0);
        } else if socket.state == State::Connected && !socket.tcp.has_end {
            socket.tcp.has_end = true;
            match socket.is_write_shut {
                true => self.end_connection(id, None),
                false => self.shut(id, true, false),
            }
        }
    }

    /// Lets what the `network` fault held back arrive.
    pub(crate) fn land_delayed(&mut self, id: SocketId) {
        let socket = &mut self.net.sockets[id];
        if std::mem::take(&mut socket.tcp.is_delaying) {
            socket.inbox.delayed = 0;
            if std::mem::take(&mut socket.tcp.is_end_delayed) {
                self.end_stream(id);
            }
            self.wake_socket(id, READABLE);
        }
    }

    pub(super) fn shut_down_tcp(&mut self, id: SocketId, reads: bool, writes: bool) -> Outcome {
        let socket = &mut self.net.sockets[id];
        match socket.state {
            State::Unconnected | State::Closed => {
                self.shut(id, reads, writes);
                return fail(ENOTCONN);
            }
            State::Listening if !reads => {}
            State::Listening | State::Connecting => self.disconnect(id),
            State::Connected => {
                socket.tcp.is_unreported = false;
                let (peer, has_end) = (socket.peer, socket.tcp.has_end);
                self.shut(id, reads, writes);
                if writes {
                    peer.into_iter().for_each(|peer| self.end_stream(peer));
                    if has_end {
                        self.end_connection(id, None);
                    }
                }
            }
        }
        Ok(0)
    }

    pub(super) fn close_tcp(&mut self, id: SocketId) {
        let socket = &self.net.sockets[id];
        let aborts = !socket.inbox.bytes.is_empty() || socket.options.linger == Some(0);
        let (is_open, has_sent_end) = (socket.state == State::Connected, socket.is_write_shut);
        match self.part(id) {
            Some(peer) if is_open && aborts => self.reset(peer),
            Some(peer) if !has_sent_end => self.end_stream(peer),
            _ => {}
        }
    }

    /// How many more bytes the connection can hold.
    fn tcp_room(&self, id: SocketId) -> usize {
        let socket = &self.net.sockets[id];
        let peer = socket.peer.map(|peer| &self.net.sockets[peer]);
        let capacity = socket.send_buffer() + peer.map_or(0, |peer| peer.receive_buffer());
        capacity.saturating_sub(peer.map_or(0, |peer| peer.inbox.bytes.len()))
    }

    /// Linux calls a socket writable once a third of its send buffer is free.
    pub(super) fn has_tcp_room(&self, id: SocketId) -> bool {
        self.tcp_room(id) >= self.net.sockets[id].send_buffer() / 3
    }

    pub(super) fn send_tcp(
        &mut self,
        id: SocketId,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        let room = self.tcp_room(id);
        let socket = &mut self.net.sockets[id];
        socket.take_error()?;
        require(socket.state != State::Connecting, EAGAIN)?;
        require(socket.state == State::Connected && !socket.is_write_shut, EPIPE)?;
        if transfer.buffers.remaining() == 0 {
            return Ok(0);
        }
        require(room > 0, EAGAIN)?;
        // A peer that has closed, or has shut down both ways, answers data with a reset. The write
        // itself succeeds.
        let is_deaf = |peer: &super::Socket| peer.is_read_shut && peer.is_write_shut;
        let Some(peer) = socket.peer.filter(|&peer| !is_deaf(&self.net.sockets[peer])) else {
            self.reset_both(id);
            return Ok(transfer.buffers.drain(room, context, |_, _| {}));
        };
        if context.fault(Fault::Network) {
            if context.choose(2) == 0 {
                self.reset_both(id);
                self.net.sockets[id].take_error()?;
                return fail(EPIPE);
            }
            if !std::mem::replace(&mut self.net.sockets[peer].tcp.is_delaying, true) {
                self.schedule(self.now.saturating_add(delay(context)), Timed::Arrival(peer));
            }
        }
        let receiver = &mut self.net.sockets[peer];
        let count = transfer.buffers.drain_into(&mut receiver.inbox.bytes, room, context);
        let is_delaying = receiver.tcp.is_delaying;
        receiver.inbox.delayed += if is_delaying { count } else { 0 };
        self.wake_socket(peer, when(!is_delaying, READABLE));
        Ok(count)
    }

    pub(super) fn receive_tcp(
        &mut self,
        id: SocketId,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        let stalled = self.net.sockets[id].peer.filter(|&peer| !self.has_tcp_room(peer));
        let socket = &mut self.net.sockets[id];
        require(socket.state != State::Listening, ENOTCONN)?;
        let arrived = socket.inbox.arrived();
        if arrived == 0 {
            if !socket.tcp.has_end {
                socket.take_error()?;
                require(socket.is_read_shut || socket.state != State::Unconnected, ENOTCONN)?;
                require(socket.is_read_shut, EAGAIN)?;
            }
            return Ok(0);
        }
        let count = match transfer.has(MSG_TRUNC) {
            true => transfer.buffers.skip(arrived),
            false => transfer.buffers.fill_from(&socket.inbox.bytes, arrived, context),
        };
        if !transfer.peeks() {
            socket.inbox.bytes.drain(..count);
        }
        if let Some(peer) = stalled.filter(|&peer| self.has_tcp_room(peer)) {
            self.wake_socket(peer, WRITABLE);
        }
        Ok(count)
    }
}
