//! Names and ports: `bind`, `listen`, `accept`, and finding the socket that has an address.

use super::{Network, Protocol, Socket, State};
use crate::address::{self, Address};
use crate::events::READABLE;
use crate::keys::SocketId;
use crate::outcome::{Outcome, Wait, fail, require};
use crate::request::Request;
use crate::system::System;
use crate::system::transfer::Direction;
use crate::{Context, Errno};
use libc::*;
use smallvec::SmallVec;
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;

/// The default of `/proc/sys/net/ipv4/ip_local_port_range`.
const EPHEMERAL: Range<u32> = 32768..61000;
/// Far from the round numbers that tests like to bind.
const FIRST_PICK: u32 = 47211;
/// The default of `/proc/sys/net/core/somaxconn`.
const MAX_BACKLOG: usize = 4096;

impl Socket {
    pub(super) fn local_ip(&self) -> Option<SocketAddr> {
        self.local.as_ref()?.ip()
    }

    pub(super) fn remote_ip(&self) -> Option<SocketAddr> {
        self.remote.as_ref()?.ip()
    }

    /// Whether this socket, bound to `own`, would get what is sent to `target`.
    fn covers(&self, own: IpAddr, target: IpAddr) -> bool {
        let takes_family = match own {
            IpAddr::V4(_) => target.is_ipv4(),
            IpAddr::V6(_) => target.is_ipv6() || !self.options.is_v6_only(),
        };
        own == target || own.is_unspecified() && takes_family
    }

    fn may_share_port(&self, other: &Self) -> bool {
        let both = |name| [self, other].iter().all(|it| it.options.is_on(SOL_SOCKET, name));
        both(SO_REUSEPORT) || both(SO_REUSEADDR) && other.state != State::Listening
    }
}

impl Network {
    /// The sockets of a protocol that are bound to a port, each with its address.
    fn on_port(
        &self,
        protocol: Protocol,
        port: u16,
    ) -> impl Iterator<Item = (SocketId, &Socket, IpAddr)> {
        self.iter().filter_map(move |(id, socket)| {
            let local = socket.local_ip().filter(|local| local.port() == port)?;
            let has_let_go = socket.state == State::Closed && socket.bound.is_none();
            (socket.protocol == protocol && !has_let_go).then_some((id, socket, local.ip()))
        })
    }

    fn require_free(&self, id: SocketId, address: SocketAddr) -> Outcome<()> {
        let (socket, own) = (&self.sockets[id], address.ip());
        let clashes = self.on_port(socket.protocol, address.port()).any(|(other_id, other, ip)| {
            let overlaps = socket.covers(own, ip) || other.covers(ip, own);
            other_id != id && overlaps && !socket.may_share_port(other)
        });
        require(!clashes, EADDRINUSE)
    }

    /// Picks ports in turn, so that one that has been closed stays free for a long time.
    fn pick_port(&mut self, protocol: Protocol) -> Outcome<u16> {
        for _ in EPHEMERAL {
            let index = (FIRST_PICK - EPHEMERAL.start + self.picked) % EPHEMERAL.len() as u32;
            self.picked += 1;
            let port = (EPHEMERAL.start + index) as u16;
            if self.on_port(protocol, port).next().is_none() {
                return Ok(port);
            }
        }
        fail(EADDRINUSE)
    }

    /// The socket's address. If it has none, it gets the wildcard and a free port.
    pub(super) fn ensure_port(&mut self, id: SocketId) -> Outcome<SocketAddr> {
        let Socket { domain, protocol, .. } = self.sockets[id];
        let unbound = SocketAddr::new(address::wildcard(domain), 0);
        let mut local = self.sockets[id].local_ip().unwrap_or(unbound);
        if local.port() == 0 {
            local.set_port(self.pick_port(protocol)?);
            self.sockets[id].local = Some(Address::Ip(local));
        }
        Ok(local)
    }

    /// The source and the destination of what a socket sends to `target`.
    pub(super) fn route(
        &mut self,
        id: SocketId,
        mut target: SocketAddr,
    ) -> Outcome<(SocketAddr, SocketAddr)> {
        require(target.is_ipv6() || !self.sockets[id].options.is_v6_only(), ENETUNREACH)?;
        let mut source = self.ensure_port(id)?;
        if source.ip().is_unspecified() {
            source.set_ip(address::loopback(target.ip()));
        }
        require(source.is_ipv4() == target.is_ipv4(), ENETUNREACH)?;
        if target.ip().is_unspecified() {
            target.set_ip(source.ip());
        }
        Ok((source, target))
    }

    /// The socket that gets what `source` sends to `target`: a TCP listener, or a UDP socket.
    pub(super) fn receiver(
        &self,
        protocol: Protocol,
        source: SocketAddr,
        target: SocketAddr,
    ) -> Option<SocketId> {
        let mut found = SmallVec::<[_; 4]>::new();
        for (id, socket, ip) in self.on_port(protocol, target.port()) {
            let is_open = match protocol {
                Protocol::Tcp => socket.state == State::Listening,
                _ => socket.remote_ip().is_none_or(|remote| remote == source),
            };
            if is_open && socket.covers(ip, target.ip()) {
                let fit = (!ip.is_unspecified(), socket.remote.is_some(), ip.is_ipv4());
                found.push((fit, id));
            }
        }
        let (best, latest) = *found.iter().max()?;
        if !self.sockets[latest].options.is_on(SOL_SOCKET, SO_REUSEPORT) {
            return Some(latest);
        }
        // As in the kernel, the source decides which of those that share the port gets it.
        found.retain(|(fit, _)| *fit == best);
        Some(found[usize::from(source.port()) % found.len()].1)
    }

    /// The listener's end of a new connection from `client`.
    pub(super) fn admit(&mut self, listener: SocketId, client: SocketId, local: Address) {
        let Socket { domain, protocol, .. } = self.sockets[listener];
        let accepted = self.add(self.sockets[client].object, domain, protocol);
        if protocol == Protocol::Tcp {
            self.sockets[accepted].options = self.sockets[listener].options.clone();
        }
        self.sockets[accepted].local = Some(local);
        self.join(client, accepted);
        self.sockets[listener].backlog.push_back(accepted);
    }
}

impl System {
    pub(crate) fn bind(&mut self, request: &mut Request) -> Outcome {
        let (_, id) = self.socket_argument(request)?;
        let bytes = address::bytes(request.pointer(1), request.int(2))?;
        let address = match self.net.sockets[id].domain {
            AF_NETLINK => return Ok(0),
            AF_UNIX => self.bind_unix(id, bytes, request.context)?,
            domain => self.bind_ip(id, address::parse_ip(domain, bytes, "bind")?)?,
        };
        let socket = &mut self.net.sockets[id];
        (socket.bound, socket.local) = (Some(address.clone()), Some(address));
        self.mark_changed(self.net.sockets[id].object);
        Ok(0)
    }

    fn bind_ip(&mut self, id: SocketId, mut address: SocketAddr) -> Outcome<Address> {
        let socket = &self.net.sockets[id];
        require(socket.local_ip().is_none_or(|local| local.port() == 0), EINVAL)?;
        require(address.is_ipv6() || !socket.options.is_v6_only(), EINVAL)?;
        match address.port() {
            0 => address.set_port(self.net.pick_port(socket.protocol)?),
            _ => self.net.require_free(id, address)?,
        }
        Ok(Address::Ip(address))
    }

    fn bind_unix(
        &mut self,
        id: SocketId,
        bytes: &[u8],
        context: &mut dyn Context,
    ) -> Outcome<Address> {
        let (address, socket) = (address::parse_unix(bytes)?, &self.net.sockets[id]);
        match (&address, socket.local.clone()) {
            (Address::Unnamed, Some(local)) => return Ok(local),
            (Address::Unnamed, None) => {
                self.net.picked += 1;
                return Ok(Address::Abstract(
                    format!("\0{:05x}", self.net.picked).as_bytes().into(),
                ));
            }
            (Address::Path(path), local) => {
                let node = self.create_socket_node(path, local.is_some(), context)?;
                self.net.sockets[id].node = Some(node);
            }
            (_, local) => {
                require(local.is_none(), EINVAL)?;
                require(self.net.find_abstract(socket.protocol, &address).is_none(), EADDRINUSE)?;
            }
        }
        Ok(address)
    }

    pub(crate) fn listen(&mut self, request: &mut Request) -> Outcome {
        let (_, id) = self.socket_argument(request)?;
        let socket = &self.net.sockets[id];
        require(socket.protocol.has_connections(), EOPNOTSUPP)?;
        require(matches!(socket.state, State::Unconnected | State::Listening), EINVAL)?;
        if socket.protocol == Protocol::Tcp {
            let local = self.net.ensure_port(id)?;
            self.net.require_free(id, local)?;
            let socket = &mut self.net.sockets[id];
            (socket.is_read_shut, socket.is_write_shut) = (false, false);
        }
        let socket = &mut self.net.sockets[id];
        require(socket.local.is_some(), EINVAL)?;
        socket.state = State::Listening;
        socket.max_backlog = (request.int(1) as usize).min(MAX_BACKLOG);
        self.wake_socket(id, 0);
        Ok(0)
    }

    pub(crate) fn accept(&mut self, request: &mut Request, flags: c_int) -> Outcome {
        require(flags & !(SOCK_CLOEXEC | SOCK_NONBLOCK) == 0, EINVAL)?;
        let (file, id) = self.socket_argument(request)?;
        let [fd] = self.table.reserve(request, 0)?;
        let listener = &mut self.net.sockets[id];
        require(listener.protocol.has_connections(), EOPNOTSUPP)?;
        require(listener.state == State::Listening, EINVAL)?;
        let Some(accepted) = listener.backlog.pop_front() else {
            require(self.files[file].blocks(), EAGAIN)?;
            require(!listener.is_read_shut, EINVAL)?;
            return request.sleep(Wait::ready(file, READABLE), self.timeout(file, Direction::In));
        };
        self.wake_socket(id, 0);
        self.install_socket(fd, accepted, flags);
        let Socket { remote, domain, .. } = &self.net.sockets[accepted];
        if let Some(remote) = remote.as_ref().filter(|_| !request.pointer(1).is_null()) {
            remote.write(*domain, request.pointer(1), request.pointer(2))?;
        }
        Ok(fd)
    }

    pub(crate) fn getsockname(&mut self, request: &mut Request) -> Outcome {
        let (_, id) = self.socket_argument(request)?;
        let socket = &self.net.sockets[id];
        socket.name().write(socket.domain, request.pointer(1), request.pointer(2))
    }

    pub(crate) fn getpeername(&mut self, request: &mut Request) -> Outcome {
        let (_, id) = self.socket_argument(request)?;
        let socket = &self.net.sockets[id];
        let remote = match socket.peer.filter(|_| socket.domain == AF_UNIX) {
            // A Unix socket can be bound after it has connected.
            Some(peer) => Some(self.net.sockets[peer].name()),
            None => socket.remote.clone().filter(|_| socket.state == State::Connected),
        };
        remote.ok_or(Errno(ENOTCONN))?.write(socket.domain, request.pointer(1), request.pointer(2))
    }
}
