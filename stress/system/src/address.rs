//! Socket addresses, and their form in C.

use crate::memory::Pointer;
use crate::outcome::{Outcome, fail, require, unsupported};
use libc::*;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::rc::Rc;

/// The size of a `sockaddr_in6` that has no scope, which Linux still accepts.
const SHORT_IN6: usize = 24;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Address {
    /// An IPv4 address is held as such, even by an IPv6 socket.
    Ip(SocketAddr),
    Unnamed,
    Path(Rc<[u8]>),
    /// With its leading NUL.
    Abstract(Rc<[u8]>),
}

/// The bytes of an address that a call takes.
pub(crate) fn bytes<'call>(start: Pointer, length: c_int) -> Outcome<&'call [u8]> {
    require(length as usize <= size_of::<sockaddr_storage>(), EINVAL)?;
    start.bytes(length as usize)
}

pub(crate) fn family(bytes: &[u8]) -> Outcome<c_int> {
    bytes.first_chunk().map_or(fail(EINVAL), |family| Ok(u16::from_ne_bytes(*family).into()))
}

/// Reads an address for a socket of `domain`. `action` names the call, in case the address is not
/// one that the run has.
pub(crate) fn parse_ip(domain: c_int, bytes: &[u8], action: &str) -> Outcome<SocketAddr> {
    let least = if domain == AF_INET { size_of::<sockaddr_in>() } else { SHORT_IN6 };
    require(bytes.len() >= least, EINVAL)?;
    require(family(bytes)? == domain, EAFNOSUPPORT)?;
    let ip = match domain {
        AF_INET => IpAddr::from(std::array::from_fn::<u8, 4, _>(|index| bytes[4 + index])),
        _ => Ipv6Addr::from(std::array::from_fn::<u8, 16, _>(|i| bytes[8 + i])).to_canonical(),
    };
    if !(ip.is_loopback() || ip.is_unspecified()) {
        return unsupported(format!("{action} to an address beyond loopback"));
    }
    Ok(SocketAddr::new(ip, u16::from_be_bytes([bytes[2], bytes[3]])))
}

pub(crate) fn parse_unix(bytes: &[u8]) -> Outcome<Address> {
    require(family(bytes)? == AF_UNIX && bytes.len() <= size_of::<sockaddr_un>(), EINVAL)?;
    Ok(match &bytes[2..] {
        [] => Address::Unnamed,
        name @ [0, ..] => Address::Abstract(name.into()),
        path => Address::Path(path.split(|&byte| byte == 0).next().unwrap_or(path).into()),
    })
}

/// The usual loopback address of the same family.
pub(crate) fn loopback(like: IpAddr) -> IpAddr {
    if like.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() }
}

pub(crate) fn wildcard(domain: c_int) -> IpAddr {
    if domain == AF_INET { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() }
}

impl Address {
    pub(crate) fn unbound(domain: c_int) -> Self {
        match domain {
            AF_INET | AF_INET6 => Self::Ip(SocketAddr::new(wildcard(domain), 0)),
            _ => Self::Unnamed,
        }
    }

    pub(crate) fn ip(&self) -> Option<SocketAddr> {
        if let Self::Ip(address) = self { Some(*address) } else { None }
    }

    /// Gives the address to the program as a socket of `domain` shows it. `length` points to the
    /// size of the buffer, and receives the size of the whole address.
    pub(crate) fn write(&self, domain: c_int, start: Pointer, length: Pointer) -> Outcome {
        let room = length.read::<c_int>()?;
        require(room >= 0, EINVAL)?;
        let mut bytes = [0; size_of::<sockaddr_storage>()];
        let mut put = |at: usize, part: &[u8]| {
            bytes[at..at + part.len()].copy_from_slice(part);
            at + part.len()
        };
        put(0, &(domain as sa_family_t).to_ne_bytes());
        let size = match self {
            Self::Ip(address) => {
                put(2, &address.port().to_be_bytes());
                match address.ip() {
                    IpAddr::V4(ip) if domain == AF_INET => put(4, &ip.octets()),
                    IpAddr::V4(ip) => put(8, &ip.to_ipv6_mapped().octets()),
                    IpAddr::V6(ip) => put(8, &ip.octets()),
                };
                if domain == AF_INET { size_of::<sockaddr_in>() } else { size_of::<sockaddr_in6>() }
            }
            Self::Unnamed if domain == AF_NETLINK => size_of::<sockaddr_nl>(),
            Self::Unnamed => size_of::<sa_family_t>(),
            Self::Path(path) => put(2, path) + 1,
            Self::Abstract(name) => put(2, name),
        };
        start.write_bytes(&bytes[..size.min(room as usize)])?;
        length.write(size as socklen_t)
    }
}
