//! `getsockopt` and `setsockopt`.

use super::{Protocol, Socket, State};
use crate::memory::{Plain, Pointer};
use crate::outcome::{Outcome, fail, require, unsupported};
use crate::request::Request;
use crate::system::System;
use crate::system::poll::to_timeval;
use crate::system::transfer::Direction;
use libc::*;
use smallvec::SmallVec;
use std::ops::RangeInclusive;
use std::time::Duration;

/// The default of `net.core.wmem_default`, `rmem_default` and their maximums.
const DEFAULT_BUFFER: usize = 212_992;
/// What Linux grows a send buffer to as soon as a loopback connection is made.
const TCP_SEND_BUFFER: usize = 2_626_560;
const TCP_RECEIVE_BUFFER: usize = 131_072;
const MIN_SEND_BUFFER: usize = 4608;
const MIN_RECEIVE_BUFFER: usize = 2304;

/// The values that an integer option takes.
enum Values {
    /// Anything but zero means 1.
    Flag,
    Within(RangeInclusive<c_int>),
    /// The same, but -1 restores the default.
    OrDefault(RangeInclusive<c_int>),
}

/// The values and the default of each option that is a stored integer. Most change nothing on a
/// loopback interface.
fn stored(level: c_int, name: c_int) -> Option<(Values, c_int)> {
    use Values::{Flag, OrDefault, Within};
    Some(match (level, name) {
        (SOL_SOCKET, SO_REUSEADDR | SO_REUSEPORT | SO_KEEPALIVE | SO_BROADCAST) => (Flag, 0),
        (SOL_SOCKET, SO_OOBINLINE | SO_DONTROUTE) => (Flag, 0),
        (SOL_SOCKET, SO_PRIORITY) => (Within(0..=6), 0),
        (SOL_TCP, TCP_NODELAY | TCP_THIN_LINEAR_TIMEOUTS) => (Flag, 0),
        (SOL_TCP, TCP_QUICKACK) => (Flag, 1),
        (SOL_TCP, TCP_KEEPIDLE) => (Within(1..=32767), 7200),
        (SOL_TCP, TCP_KEEPINTVL) => (Within(1..=32767), 75),
        (SOL_TCP, TCP_KEEPCNT) => (Within(1..=127), 9),
        (SOL_TCP, TCP_MAXSEG) => (Within(88..=32767), 536),
        (SOL_TCP, TCP_USER_TIMEOUT | TCP_NOTSENT_LOWAT) => (Within(0..=c_int::MAX), 0),
        (SOL_IP, IP_TTL) => (OrDefault(1..=255), 64),
        (SOL_IP, IP_TOS) | (SOL_IPV6, IPV6_TCLASS) => (OrDefault(0..=255), 0),
        (SOL_IP, IP_MULTICAST_TTL) | (SOL_IPV6, IPV6_MULTICAST_HOPS) => (OrDefault(0..=255), 1),
        (SOL_IP, IP_MULTICAST_LOOP) | (SOL_IPV6, IPV6_MULTICAST_LOOP) => (Flag, 1),
        (SOL_IP, IP_FREEBIND | IP_BIND_ADDRESS_NO_PORT) | (SOL_IPV6, IPV6_V6ONLY) => (Flag, 0),
        (SOL_IP, IP_MTU_DISCOVER) | (SOL_IPV6, IPV6_MTU_DISCOVER) => (Within(0..=5), 1),
        (SOL_IPV6, IPV6_UNICAST_HOPS) => (OrDefault(0..=255), 64),
        _ => return None,
    })
}

#[derive(Clone, Default)]
pub(crate) struct Options {
    /// The stored integers that have been set, by level and name.
    set: SmallVec<[((c_int, c_int), c_int); 2]>,
    /// By `Direction`, as is the next.
    pub(crate) timeouts: [Option<Duration>; 2],
    buffers: [Option<usize>; 2],
    /// In seconds. Only zero has an effect, since nothing is ever left unsent.
    pub(super) linger: Option<c_int>,
}

impl Options {
    fn get(&self, level: c_int, name: c_int) -> Option<c_int> {
        self.set.iter().find(|(key, _)| *key == (level, name)).map(|&(_, value)| value)
    }

    pub(super) fn is_on(&self, level: c_int, name: c_int) -> bool {
        self.get(level, name) == Some(1)
    }

    pub(super) fn is_v6_only(&self) -> bool {
        self.is_on(SOL_IPV6, IPV6_V6ONLY)
    }
}

impl Socket {
    pub(super) fn send_buffer(&self) -> usize {
        let default = if self.protocol == Protocol::Tcp { TCP_SEND_BUFFER } else { DEFAULT_BUFFER };
        self.options.buffers[Direction::Out as usize].unwrap_or(default)
    }

    pub(super) fn receive_buffer(&self) -> usize {
        let default =
            if self.protocol == Protocol::Tcp { TCP_RECEIVE_BUFFER } else { DEFAULT_BUFFER };
        self.options.buffers[Direction::In as usize].unwrap_or(default)
    }

    fn require_level(&self, level: c_int) -> Outcome<()> {
        require(level == SOL_SOCKET || self.domain != AF_UNIX, EOPNOTSUPP)?;
        require(level != SOL_TCP || self.protocol == Protocol::Tcp, ENOPROTOOPT)?;
        require(level != SOL_IPV6 || self.domain == AF_INET6, ENOPROTOOPT)
    }

    fn set_option(
        &mut self,
        level: c_int,
        name: c_int,
        value: Pointer,
        length: usize,
    ) -> Outcome<()> {
        fn read<T: Plain>(value: Pointer, length: usize) -> Outcome<T> {
            require(length >= size_of::<T>(), EINVAL)?;
            value.read()
        }
        let integer = || match (level, length) {
            (SOL_IP, 1..4) => read::<u8>(value, length).map(c_int::from),
            _ => read::<c_int>(value, length),
        };
        let options = &mut self.options;
        match (level, name) {
            (SOL_SOCKET, SO_RCVTIMEO | SO_SNDTIMEO) => {
                let timeval { tv_sec, tv_usec } = read(value, length)?;
                require((0..1_000_000).contains(&tv_usec), EDOM)?;
                let direction = if name == SO_RCVTIMEO { Direction::In } else { Direction::Out };
                options.timeouts[direction as usize] = match (tv_sec, tv_usec) {
                    (0, 0) => None,
                    (..0, _) => Some(Duration::ZERO),
                    _ => Some(Duration::new(tv_sec as u64, tv_usec as u32 * 1000)),
                };
            }
            (SOL_SOCKET, SO_RCVBUF | SO_SNDBUF) => {
                let (direction, least) = match name {
                    SO_RCVBUF => (Direction::In, MIN_RECEIVE_BUFFER),
                    _ => (Direction::Out, MIN_SEND_BUFFER),
                };
                let doubled = 2 * (integer()? as usize).min(DEFAULT_BUFFER);
                options.buffers[direction as usize] = Some(doubled.max(least));
            }
            (SOL_SOCKET, SO_LINGER) => {
                let linger { l_onoff, l_linger } = read(value, length)?;
                options.linger = (l_onoff != 0).then_some(l_linger);
            }
            (SOL_IPV6, IPV6_V6ONLY) if self.local.is_some() => return fail(EINVAL),
            // glibc's resolver sets these just before it sends a query, which is the better cause.
            (SOL_IP, IP_RECVERR) | (SOL_IPV6, IPV6_RECVERR) => {
                return unsupported("a DNS query, or a socket's error queue");
            }
            _ => {
                let Some((values, default)) = stored(level, name) else {
                    return refuse(level, name);
                };
                let value = match (values, integer()?) {
                    (Values::Flag, value) => (value != 0).into(),
                    (Values::OrDefault(_), -1) => default,
                    (Values::Within(range) | Values::OrDefault(range), value) => {
                        require(range.contains(&value), EINVAL).map(|()| value)?
                    }
                };
                options.set.retain(|(key, _)| *key != (level, name));
                options.set.push(((level, name), value));
            }
        }
        Ok(())
    }

    fn integer_option(&mut self, level: c_int, name: c_int) -> Outcome<c_int> {
        Ok(match (level, name, self.protocol) {
            (SOL_SOCKET, SO_ERROR, _) => self.error.take().map_or(0, |error| error.0),
            (SOL_SOCKET, SO_TYPE, Protocol::Tcp | Protocol::UnixStream) => SOCK_STREAM,
            (SOL_SOCKET, SO_TYPE, Protocol::UnixSeqPacket) => SOCK_SEQPACKET,
            (SOL_SOCKET, SO_TYPE, _) => SOCK_DGRAM,
            (SOL_SOCKET, SO_PROTOCOL, Protocol::Tcp) => IPPROTO_TCP,
            (SOL_SOCKET, SO_PROTOCOL, Protocol::Udp) => IPPROTO_UDP,
            (SOL_SOCKET, SO_PROTOCOL, _) => 0,
            (SOL_SOCKET, SO_DOMAIN, _) => self.domain,
            (SOL_SOCKET, SO_ACCEPTCONN, _) => (self.state == State::Listening).into(),
            (SOL_SOCKET, SO_SNDBUF, _) => self.send_buffer() as c_int,
            (SOL_SOCKET, SO_RCVBUF, _) => self.receive_buffer() as c_int,
            _ => match stored(level, name) {
                Some((_, default)) => self.options.get(level, name).unwrap_or(default),
                None => return refuse(level, name),
            },
        })
    }
}

fn refuse<T>(level: c_int, name: c_int) -> Outcome<T> {
    unsupported(format!("socket option {name} of level {level}"))
}

impl System {
    pub(crate) fn setsockopt(&mut self, request: &mut Request) -> Outcome {
        let (_, id) = self.socket_argument(request)?;
        require(request.int(4) >= 0, EINVAL)?;
        let socket = &mut self.net.sockets[id];
        socket.require_level(request.int(1))?;
        let length = request.int(4) as usize;
        socket.set_option(request.int(1), request.int(2), request.pointer(3), length)?;
        self.changes += 1;
        Ok(0)
    }

    pub(crate) fn getsockopt(&mut self, request: &mut Request) -> Outcome {
        let (_, id) = self.socket_argument(request)?;
        let (level, name, room) =
            (request.int(1), request.int(2), request.pointer(4).read::<c_int>()?);
        require(room >= 0, EINVAL)?;
        let socket = &mut self.net.sockets[id];
        socket.require_level(level)?;
        let give = |fields: &[&[u8]]| {
            let bytes: SmallVec<[u8; 16]> = fields.iter().copied().flatten().copied().collect();
            let length =
                request.pointer(3).write_bytes(&bytes[..bytes.len().min(room as usize)])?;
            request.pointer(4).write(length as socklen_t)
        };
        match (level, name) {
            (SOL_SOCKET, SO_RCVTIMEO | SO_SNDTIMEO) => {
                let direction = if name == SO_RCVTIMEO { Direction::In } else { Direction::Out };
                let time =
                    to_timeval(socket.options.timeouts[direction as usize].unwrap_or_default());
                give(&[&time.tv_sec.to_ne_bytes(), &time.tv_usec.to_ne_bytes()])
            }
            (SOL_SOCKET, SO_LINGER) => {
                let linger = socket.options.linger.map_or([0, 0], |seconds| [1, seconds]);
                give(&[linger.map(c_int::to_ne_bytes).as_flattened()])
            }
            (SOL_SOCKET, SO_PEERCRED) => {
                let user = self.fs.user();
                let ids = match socket.domain == AF_UNIX && socket.state != State::Unconnected {
                    true => [self.machine.pid, user.id, user.group],
                    false => [0, u32::MAX, u32::MAX],
                };
                give(&[ids.map(u32::to_ne_bytes).as_flattened()])
            }
            _ => give(&[&socket.integer_option(level, name)?.to_ne_bytes()]),
        }
    }
}
