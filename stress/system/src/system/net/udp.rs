//! UDP.

use super::{Protocol, Socket, State, delay};
use crate::address::{self, Address};
use crate::events::{ERROR, READABLE, WRITABLE};
use crate::keys::SocketId;
use crate::outcome::{Outcome, require, unsupported};
use crate::system::transfer::Transfer;
use crate::system::{System, Timed};
use crate::{Context, Errno, Fault};
use libc::*;
use std::collections::VecDeque;
use std::net::SocketAddr;

const MAX_IPV4_PAYLOAD: usize = 65507;
const MAX_IPV6_PAYLOAD: usize = 65527;
const DNS_PORT: u16 = 53;

pub(crate) struct Datagram {
    source: SocketAddr,
    bytes: VecDeque<u8>,
}

impl Socket {
    /// Reads a destination. Unlike TCP, an IPv6 socket takes a plain IPv4 address too.
    pub(super) fn udp_target(&self, bytes: &[u8], action: &str) -> Outcome<SocketAddr> {
        let domain = if address::family(bytes)? == AF_INET { AF_INET } else { self.domain };
        address::parse_ip(domain, bytes, action)
    }
}

impl System {
    pub(super) fn connect_udp(&mut self, id: SocketId, bytes: &[u8]) -> Outcome {
        let (state, local, remote) = if address::family(bytes)? == AF_UNSPEC {
            (State::Unconnected, self.net.sockets[id].bound.clone(), None)
        } else {
            let target = self.net.sockets[id].udp_target(bytes, "connect")?;
            let (source, target) = self.net.route(id, target)?;
            (State::Connected, Some(Address::Ip(source)), Some(Address::Ip(target)))
        };
        let socket = &mut self.net.sockets[id];
        (socket.state, socket.local, socket.remote) = (state, local, remote);
        self.wake_socket(id, 0);
        Ok(0)
    }

    pub(super) fn send_udp(
        &mut self,
        id: SocketId,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        if transfer.has(MSG_MORE) {
            return unsupported("MSG_MORE on a UDP socket");
        }
        self.net.ensure_port(id)?;
        let (length, remote) = (transfer.buffers.remaining(), self.net.sockets[id].remote_ip());
        require(length <= usize::from(u16::MAX), EMSGSIZE)?;
        let given = transfer.address.as_ref().and_then(Address::ip);
        let target = given.or(remote).ok_or(Errno(EDESTADDRREQ))?;
        require(target.port() != 0, EINVAL)?;
        let (source, target) = self.net.route(id, target)?;
        let most = if target.is_ipv4() { MAX_IPV4_PAYLOAD } else { MAX_IPV6_PAYLOAD };
        require(length <= most, EMSGSIZE)?;
        self.net.sockets[id].take_error()?;
        require(!self.net.sockets[id].is_write_shut, EPIPE)?;

        let mut datagram = Datagram { source, bytes: VecDeque::with_capacity(length) };
        transfer.buffers.drain_into(&mut datagram.bytes, length, context);
        self.wake_socket(id, WRITABLE);
        match self.net.receiver(Protocol::Udp, source, target) {
            // The machine's resolver would have answered, so a refusal would mislead.
            None if target.port() == DNS_PORT => return unsupported("a DNS query"),
            // Only a connected socket hears that the port is closed.
            None if remote == Some(target) => {
                self.net.sockets[id].error = Some(Errno(ECONNREFUSED));
                self.wake_socket(id, ERROR);
            }
            None => {}
            Some(receiver) if !context.fault(Fault::Network) => {
                self.deliver_datagram(receiver, datagram);
            }
            Some(receiver) => {
                let is_lost = context.choose(2) == 0;
                if !is_lost {
                    let arrival = self.now.saturating_add(delay(context));
                    self.schedule(arrival, Timed::Datagram(receiver, datagram));
                    self.wake_socket(receiver, 0);
                }
            }
        }
        Ok(length)
    }

    /// A full buffer drops the datagram.
    pub(crate) fn deliver_datagram(&mut self, id: SocketId, mut datagram: Datagram) {
        let socket = &mut self.net.sockets[id];
        if socket.inbox.cost <= socket.receive_buffer() {
            let length = datagram.bytes.len();
            socket.inbox.bytes.append(&mut datagram.bytes);
            socket.inbox.end_message(length, Address::Ip(datagram.source), None, Vec::new());
            self.wake_socket(id, READABLE);
        }
    }
}
