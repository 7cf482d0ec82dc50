//! Sockets: what all protocols share, and the calls that only pick a protocol.
//!
//! As on a real loopback interface, a send puts its data in the receiver's queue before it returns.

mod bind;
mod inbox;
mod message;
mod options;
mod tcp;
mod udp;
mod unix;

pub(crate) use udp::Datagram;

use crate::address::{self, Address};
use crate::events::{
    ANY, ERROR, Events, HANG_UP, READ_HANG_UP, READABLE, WRITABLE, WRITE_SHUT, when,
};
use crate::keys::{FileId, NodeId, ObjectId, SocketId, indexes};
use crate::outcome::{Outcome, fail, require, unsupported};
use crate::request::Request;
use crate::system::transfer::Transfer;
use crate::system::{Kind, System};
use crate::{Context, Errno};
use inbox::Inbox;
use libc::*;
use options::Options;
use slab::Slab;
use std::collections::VecDeque;
use std::time::Duration;

indexes!(SocketId => Socket);

/// The delays that the `network` fault picks from.
const DELAYS: [Duration; 3] =
    [Duration::from_millis(1), Duration::from_millis(200), Duration::from_secs(3)];

fn delay(context: &mut dyn Context) -> Duration {
    DELAYS[context.choose(DELAYS.len())]
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protocol {
    Tcp,
    Udp,
    UnixStream,
    UnixDatagram,
    UnixSeqPacket,
    /// Only enough for `getaddrinfo`. See [`refuse_netlink`].
    Netlink,
}

impl Protocol {
    pub(crate) fn is_stream(self) -> bool {
        matches!(self, Self::Tcp | Self::UnixStream)
    }

    fn has_connections(self) -> bool {
        self.is_stream() || self == Self::UnixSeqPacket
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Unconnected,
    Listening,
    Connecting,
    Connected,
    /// A TCP connection that was refused, was reset, or has ended in both directions.
    Closed,
}

pub(crate) struct Socket {
    object: ObjectId,
    /// `AF_INET` or the like.
    domain: c_int,
    pub(crate) protocol: Protocol,
    /// `None` until a connection is accepted.
    pub(crate) file: Option<FileId>,
    state: State,
    /// The address that the program bound, which outlasts a failed connection.
    bound: Option<Address>,
    local: Option<Address>,
    remote: Option<Address>,
    /// The other end, until that closes. A UDP socket has none.
    peer: Option<SocketId>,
    /// The inode that a Unix socket made when it was bound to a path.
    node: Option<NodeId>,
    /// A listener's connections that are yet to be accepted.
    backlog: VecDeque<SocketId>,
    max_backlog: usize,
    pub(crate) inbox: Inbox,
    /// What `SO_ERROR` gives. Reporting it clears it.
    pub(crate) error: Option<Errno>,
    is_read_shut: bool,
    is_write_shut: bool,
    tcp: tcp::Progress,
    pub(crate) options: Options,
}

#[derive(Default)]
pub(crate) struct Network {
    pub(crate) sockets: Slab<Socket>,
    /// How many ports and abstract names have been picked automatically.
    picked: u32,
    /// The ports at which a TCP connection has found no listener.
    pub(crate) refused_ports: Vec<u16>,
}

impl Network {
    fn iter(&self) -> impl Iterator<Item = (SocketId, &Socket)> {
        self.sockets.iter().map(|(key, socket)| (SocketId(key), socket))
    }

    fn add(&mut self, object: ObjectId, domain: c_int, protocol: Protocol) -> SocketId {
        SocketId(self.sockets.insert(Socket {
            object,
            domain,
            protocol,
            file: None,
            state: State::Unconnected,
            bound: None,
            local: None,
            remote: None,
            peer: None,
            node: None,
            backlog: VecDeque::new(),
            max_backlog: 0,
            inbox: Inbox::default(),
            error: None,
            is_read_shut: false,
            is_write_shut: false,
            tcp: tcp::Progress::default(),
            options: Options::default(),
        }))
    }

    /// Makes two sockets each other's peers.
    fn join(&mut self, one: SocketId, other: SocketId) {
        for (id, peer) in [(one, other), (other, one)] {
            let remote = self.sockets[peer].name();
            let socket = &mut self.sockets[id];
            (socket.state, socket.peer, socket.remote) =
                (State::Connected, Some(peer), Some(remote));
        }
    }
}

impl Socket {
    fn name(&self) -> Address {
        self.local.clone().unwrap_or_else(|| Address::unbound(self.domain))
    }

    fn take_error(&mut self) -> Outcome<()> {
        self.error.take().map_or(Ok(()), |error| Err(error.into()))
    }

    fn is_backlog_full(&self) -> bool {
        self.backlog.len() > self.max_backlog
    }

    /// What `FIONREAD` gives.
    pub(crate) fn unread(&self) -> Outcome {
        require(self.state != State::Listening, EINVAL)?;
        Ok(match self.protocol.has_connections() {
            true => self.inbox.arrived(),
            false => self.inbox.next_length().unwrap_or(0),
        })
    }
}

/// Picks the protocol for the arguments of `socket` or `socketpair`.
fn protocol(request: &Request) -> Outcome<Protocol> {
    let (domain, shape) = (request.int(0), request.int(1) & !(SOCK_NONBLOCK | SOCK_CLOEXEC));
    require(shape & !0xf == 0, EINVAL)?;
    Ok(match (domain, shape, request.int(2)) {
        (AF_INET | AF_INET6, SOCK_STREAM, 0 | IPPROTO_TCP) => Protocol::Tcp,
        (AF_INET | AF_INET6, SOCK_DGRAM, 0 | IPPROTO_UDP) => Protocol::Udp,
        (AF_UNIX, SOCK_STREAM, 0 | PF_UNIX) => Protocol::UnixStream,
        (AF_UNIX, SOCK_DGRAM | SOCK_RAW, 0 | PF_UNIX) => Protocol::UnixDatagram,
        (AF_UNIX, SOCK_SEQPACKET, 0 | PF_UNIX) => Protocol::UnixSeqPacket,
        (AF_NETLINK, SOCK_RAW, NETLINK_ROUTE) => Protocol::Netlink,
        _ => return unsupported("a socket that is not TCP, UDP or Unix"),
    })
}

/// `getaddrinfo` asks netlink for the machine's addresses when a name has several, and sorts them
/// well enough when it is refused, as it is in a sandbox. Any other request is beyond the model.
fn refuse_netlink(transfer: &mut Transfer, context: &mut dyn Context) -> Outcome {
    let mut header = VecDeque::new();
    transfer.buffers.drain_into(&mut header, size_of::<nlmsghdr>(), context);
    let kind = header.iter().skip(std::mem::offset_of!(nlmsghdr, nlmsg_type)).take(2);
    require(!kind.eq(&RTM_GETADDR.to_ne_bytes()), EACCES)?;
    unsupported("netlink")
}

impl System {
    pub(crate) fn socket(&mut self, request: &mut Request) -> Outcome {
        let protocol = protocol(request)?;
        let [fd] = self.table.reserve(request, 0)?;
        let object = self.new_object();
        let id = self.net.add(object, request.int(0), protocol);
        Ok(self.install_socket(fd, id, request.int(1)))
    }

    pub(crate) fn socketpair(&mut self, request: &mut Request) -> Outcome {
        let protocol = protocol(request)?;
        require(request.int(0) == AF_UNIX, EOPNOTSUPP)?;
        let fds = self.table.reserve::<2>(request, 0)?;
        request.pointer(3).write(fds.map(|fd| fd as c_int))?;
        let object = self.new_object();
        let [one, other] = fds.map(|fd| {
            let id = self.net.add(object, AF_UNIX, protocol);
            self.install_socket(fd, id, request.int(1));
            id
        });
        self.net.join(one, other);
        Ok(0)
    }

    fn install_socket(&mut self, fd: usize, id: SocketId, flags: c_int) -> usize {
        let object = self.net.sockets[id].object;
        let file = self.new_file(Kind::Socket(id), object, O_RDWR | flags & SOCK_NONBLOCK);
        self.net.sockets[id].file = Some(file);
        self.install(fd, file, flags)
    }

    /// The socket that a call's first argument names.
    fn socket_argument(&mut self, request: &mut Request) -> Outcome<(FileId, SocketId)> {
        let file = self.file(request, 0)?;
        let Kind::Socket(id) = self.files[file].kind else { return fail(ENOTSOCK) };
        Ok((file, id))
    }

    /// Notes a change to a socket, and gives an edge to those that watch it for `events`.
    fn wake_socket(&mut self, id: SocketId, events: Events) {
        self.mark_changed(self.net.sockets[id].object);
        if let Some(file) = self.net.sockets[id].file {
            self.wake(file, events);
        }
    }

    pub(crate) fn connect(&mut self, request: &mut Request) -> Outcome {
        let (file, id) = self.socket_argument(request)?;
        let bytes = address::bytes(request.pointer(1), request.int(2))?;
        match self.net.sockets[id].protocol {
            Protocol::Tcp => self.connect_tcp(request, file, id, bytes),
            Protocol::Udp => self.connect_udp(id, bytes),
            Protocol::Netlink => unsupported("netlink"),
            _ => self.connect_unix(request, file, id, bytes),
        }
    }

    pub(crate) fn shutdown(&mut self, request: &mut Request) -> Outcome {
        let (_, id) = self.socket_argument(request)?;
        require((SHUT_RD..=SHUT_RDWR).contains(&request.int(1)), EINVAL)?;
        let (reads, writes) = (request.int(1) != SHUT_WR, request.int(1) != SHUT_RD);
        let socket = &self.net.sockets[id];
        let (protocol, state, peer) = (socket.protocol, socket.state, socket.peer);
        if protocol == Protocol::Tcp {
            return self.shut_down_tcp(id, reads, writes);
        }
        self.shut(id, reads, writes);
        if let Some(peer) = peer.filter(|_| protocol.has_connections()) {
            self.shut(peer, writes, reads);
        }
        require(protocol != Protocol::Udp || state == State::Connected, ENOTCONN).map(|()| 0)
    }

    fn shut(&mut self, id: SocketId, reads: bool, writes: bool) {
        self.net.sockets[id].is_read_shut |= reads;
        self.net.sockets[id].is_write_shut |= writes;
        self.wake_socket(id, ANY);
    }

    pub(crate) fn close_socket(&mut self, id: SocketId) {
        self.net.sockets[id].file = None;
        self.timed.retain(|(_, timed)| timed.socket() != Some(id));
        self.drop_backlog(id);
        match self.net.sockets[id].protocol {
            Protocol::Tcp => self.close_tcp(id),
            Protocol::Udp | Protocol::Netlink => {}
            _ => self.close_unix(id),
        }
        let mut socket = self.net.sockets.remove(id.0);
        self.mark_changed(socket.object);
        socket.inbox.clear().for_each(|file| self.release(file));
    }

    /// Resets the connections that a listener has not accepted.
    fn drop_backlog(&mut self, id: SocketId) {
        while let Some(unaccepted) = self.net.sockets[id].backlog.pop_front() {
            self.net.sockets[unaccepted].options.linger = Some(0);
            self.net.sockets[unaccepted].error = Some(Errno(ECONNRESET));
            self.close_socket(unaccepted);
        }
    }

    pub(crate) fn receive(
        &mut self,
        id: SocketId,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        let count = match self.net.sockets[id].protocol {
            Protocol::Tcp => self.receive_tcp(id, transfer, context),
            Protocol::Udp => self.net.sockets[id].receive_datagram(transfer, context),
            Protocol::Netlink => unsupported("netlink"),
            _ => self.receive_unix(id, transfer, context),
        }?;
        if transfer.peeks() {
            transfer.rights.iter().for_each(|&file| self.retain(file));
        } else if count > 0 || transfer.address.is_some() {
            self.mark_changed(self.net.sockets[id].object);
        }
        if !transfer.takes_rights {
            transfer.rights.drain(..).for_each(|file| self.release(file));
        }
        Ok(count)
    }

    pub(crate) fn send(
        &mut self,
        id: SocketId,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        match self.net.sockets[id].protocol {
            Protocol::Tcp => self.send_tcp(id, transfer, context),
            Protocol::Udp => self.send_udp(id, transfer, context),
            Protocol::UnixStream => self.send_unix_stream(id, transfer, context),
            Protocol::Netlink => refuse_netlink(transfer, context),
            _ => self.send_unix_message(id, transfer, context),
        }
    }

    pub(crate) fn socket_readiness(&self, id: SocketId) -> Events {
        let socket = &self.net.sockets[id];
        let has_input = socket.inbox.arrived() > 0 || socket.inbox.next_length().is_some();
        let is_idle = matches!(socket.state, State::Unconnected | State::Closed);
        let hung_up = socket.is_read_shut && socket.is_write_shut
            || is_idle && socket.protocol.has_connections();
        let writable = match (socket.protocol, socket.state) {
            (_, State::Listening | State::Connecting) => 0,
            (Protocol::Tcp, _) => when(socket.is_write_shut || self.has_tcp_room(id), WRITABLE),
            _ => when(self.has_unix_room(id), WRITABLE | EPOLLWRBAND as Events),
        };
        writable
            | when(has_input || !socket.backlog.is_empty(), READABLE)
            | when(socket.is_read_shut, READABLE | READ_HANG_UP)
            | when(socket.is_write_shut, WRITE_SHUT)
            | when(hung_up, HANG_UP)
            | when(socket.error.is_some(), ERROR)
    }
}
