//! TCP, UDP and Unix sockets.

use super::streams::{count_unread, new_epoll, watch};
use super::{Opened, Pass, Subject, digest};
use crate::driver::{Kernel, c_path, ip};
use joggle_system::{Errno, Fault};
use libc::*;

/// No script can fill a buffer with these. Just when one is full varies between kernels.
const LENGTHS: [usize; 5] = [0, 1, 7, 100, 900];

const TCP: Subject = Subject { prepare: |_| {}, begin: begin_tcp, step: step_tcp };
const UDP: Subject = Subject { prepare: |_| {}, begin: begin_udp, step: step_udp };
const UNIX: Subject = Subject { prepare: |_| {}, begin: new_epoll, step: step_unix };

#[test]
fn tcp_agrees() {
    TCP.assert_agreement();
}

#[test]
fn udp_agrees() {
    UDP.assert_agreement();
}

#[test]
fn unix_sockets_agree() {
    UNIX.assert_agreement();
}

#[test]
fn a_wrong_answer_about_a_socket_is_noticed() {
    TCP.assert_notices(Fault::Network);
    UDP.assert_notices(Fault::Network);
    UNIX.assert_notices(Fault::ShortIo);
}

/// An address as the log shows it. Ports are picked by the kernel, so they are left out.
fn shown(mut address: Vec<u8>) -> String {
    if address.len() > 4 && c_int::from(address[0]) != AF_UNIX {
        address.drain(2..4);
    }
    address.escape_ascii().to_string()
}

/// One of the loopback addresses of a family that this machine has.
fn loopback(pass: &mut Pass, is_v6: bool) -> Vec<u8> {
    let has_v6 = || std::net::UdpSocket::bind("[::1]:0").is_ok();
    ip(match is_v6 && has_v6() {
        true => pass.pick(&["[::1]:0", "[::1]:0", "[::ffff:127.0.0.1]:0"]),
        false => pass.pick(&["127.0.0.1:0", "127.0.0.9:0"]),
    })
}

fn send(pass: &mut Pass, it: Opened, to: Option<Opened>, rights: Option<Opened>) -> Option<()> {
    // Kernels differ on whether a close that loses only an empty packet resets the connection.
    let is_packet = pass.option(it.fd, SOL_SOCKET, SO_TYPE) == Ok(vec![SOCK_SEQPACKET]);
    let bytes = pass.data(&LENGTHS[is_packet.into()..]);
    let name = to.map_or(Ok(Vec::new()), |to| pass.name(SYS_getsockname, to.fd)).ok()?;
    let part = [bytes.as_ptr() as usize, bytes.len()];
    let kind = SOL_SOCKET as usize | (SCM_RIGHTS as usize) << 32;
    let control = [20, kind, rights.map_or(0, |it| it.fd)];
    let (name_at, control_length) =
        (to.map_or(0, |_| name.as_ptr() as usize), rights.map_or(0, |_| 24));
    let header = [
        name_at,
        name.len(),
        part.as_ptr() as usize,
        1,
        control.as_ptr() as usize,
        control_length,
        0,
    ];
    let mut answer = sys!(pass, SYS_sendmsg, it.fd, &raw const header, MSG_NOSIGNAL);
    // Kernels differ on what to tell a Unix datagram socket that is both shut down and unconnected.
    if answer == Err(Errno(ENOTCONN))
        && pass.option(it.fd, SOL_SOCKET, SO_TYPE) == Ok(vec![SOCK_DGRAM])
    {
        answer = Err(Errno(EPIPE));
    }
    pass.note("sendmsg", (it, bytes.len(), to, rights), answer);
    Some(())
}

fn receive(pass: &mut Pass, it: Opened) {
    let (flags, length) = (pass.pick(&[0, 0, 0, MSG_PEEK]), pass.pick(&[1, 7, 100, 2000]));
    // A peek that fills its buffer from a Unix stream is shown the files of a later write as well.
    // The model does not copy that quirk.
    let is_unix = pass.option(it.fd, SOL_SOCKET, SO_DOMAIN) == Ok(vec![AF_UNIX]);
    let mut bytes = vec![0_u8; if is_unix && flags != 0 { 100_000 } else { length }];
    let (mut name, mut control) = (vec![0_u8; 128], [0_usize; 3]);
    let part = [bytes.as_mut_ptr() as usize, bytes.len()];
    let (name_at, control_at) = (name.as_mut_ptr() as usize, control.as_mut_ptr() as usize);
    let mut header = [name_at, 128, part.as_ptr() as usize, 1, control_at, pass.pick(&[0, 24]), 0];
    let answer = sys!(pass, SYS_recvmsg, it.fd, &raw mut header, flags).map(|count| {
        name.truncate(header[1]);
        if header[5] > 0 {
            pass.keep("passed", control[2] as u32 as usize);
        }
        (digest(&bytes[..count]), shown(name), header[5], header[6])
    });
    pass.note("recvmsg", (it, bytes.len(), flags), answer);
}

fn connect(pass: &mut Pass, it: Opened, to: Opened) -> Option<()> {
    let name = pass.name(SYS_getsockname, to.fd).ok()?;
    let answer = pass.connect(it.fd, &name);
    pass.note("connect", (it, to), answer);
    Some(())
}

fn accept(pass: &mut Pass, it: Opened) {
    let answer = sys!(pass, SYS_accept4, it.fd, 0, 0, SOCK_NONBLOCK);
    pass.note_new("accept", it, "end", answer);
}

/// A call that any socket can take.
fn step_any(pass: &mut Pass, it: Opened) -> Option<()> {
    match pass.below(24) {
        0..5 => send(pass, it, None, None)?,
        5..10 => receive(pass, it),
        10 => {
            let how = pass.pick(&[SHUT_RD, SHUT_WR, SHUT_WR, SHUT_RDWR]);
            let answer = sys!(pass, SYS_shutdown, it.fd, how);
            pass.note("shutdown", (it, how), answer);
            if how != SHUT_RD
                && pass.option(it.fd, SOL_SOCKET, SO_PROTOCOL) == Ok(vec![IPPROTO_TCP])
            {
                // From here on it is watched by level only. See `watch`.
                pass.open.iter_mut().find(|other| other.fd == it.fd)?.role = "shut";
                let epoll = pass.any(&["epoll"])?;
                let answer = pass.epoll_ctl(epoll.fd, EPOLL_CTL_DEL, it.fd, 0, 0);
                pass.note("stop watching", it, answer);
            }
        }
        11 => {
            let name =
                pass.pick(&[SO_ERROR, SO_ERROR, SO_TYPE, SO_DOMAIN, SO_ACCEPTCONN, SO_RCVTIMEO]);
            let answer = pass.option(it.fd, SOL_SOCKET, name);
            pass.note("getsockopt", (it, name), answer);
        }
        12 => {
            let answer = pass.name(SYS_getpeername, it.fd).map(shown);
            pass.note("getpeername", it, answer);
        }
        13 => count_unread(pass, it),
        _ => watch(pass, it)?,
    }
    Some(())
}

fn begin_tcp(pass: &mut Pass) {
    new_epoll(pass);
    // The idle socket holds a port where nothing listens.
    for role in ["listener", "listener", "idle"] {
        let is_v6 = pass.pick(&[false, true]);
        let address = loopback(pass, is_v6);
        let fd = pass.bound(SOCK_STREAM | SOCK_NONBLOCK, &address).unwrap();
        // Otherwise a write may wait for the acknowledgement of the one before.
        pass.set_option(fd, SOL_TCP, TCP_NODELAY, &[1]).unwrap();
        if role == "listener" {
            sys!(pass, SYS_listen, fd, 128).unwrap();
        }
        let it = pass.keep(role, fd);
        pass.note("bind", shown(address), it);
    }
}

fn step_tcp(pass: &mut Pass) -> Option<()> {
    match pass.below(32) {
        0 | 1 => {
            let to = pass.any(&["listener", "idle"])?;
            let family = pass.name(SYS_getsockname, to.fd).ok()?[0];
            let fd = sys!(pass, SYS_socket, family, SOCK_STREAM | SOCK_NONBLOCK, 0).unwrap();
            pass.set_option(fd, SOL_TCP, TCP_NODELAY, &[1]).unwrap();
            let it = pass.keep("end", fd);
            for _ in 0..pass.pick(&[0, 1, 1, 1, 2, 3]) {
                connect(pass, it, to)?;
            }
        }
        2..6 => {
            let it = pass.any(&["listener", "idle"])?;
            accept(pass, it);
        }
        6 | 7 => {
            let roles = pass.pick(&[&["end", "shut"][..], &["end", "shut"], &["end", "listener"]]);
            let it = pass.any(roles)?;
            let linger = [pass.pick(&[0, 0, 0, 1]), 0];
            let answer = pass.set_option(it.fd, SOL_SOCKET, SO_LINGER, &linger);
            pass.note("linger", (it, linger), answer);
            pass.close_one(it);
        }
        8 => {
            let it = pass.any(&["listener", "idle"])?;
            watch(pass, it)?;
        }
        9 => {
            let it = pass.any(&["listener", "idle"])?;
            let (name, kind) = (pass.name(SYS_getsockname, it.fd).ok()?, SOCK_STREAM);
            let fd = sys!(pass, SYS_socket, name[0], kind, 0).unwrap();
            let answer = sys!(pass, SYS_bind, fd, name.as_ptr(), name.len());
            pass.close(fd);
            pass.note("bind again", it, answer);
        }
        _ => {
            let it = pass.any(&["end", "shut"])?;
            step_any(pass, it)?;
        }
    }
    Some(())
}

/// These stay open to the end, so that no datagram goes to a port that another process has got.
fn begin_udp(pass: &mut Pass) {
    new_epoll(pass);
    let is_v6 = pass.pick(&[false, true]);
    let address = loopback(pass, is_v6);
    for _ in 0..3 {
        let fd = pass.bound(SOCK_DGRAM | SOCK_NONBLOCK, &address).unwrap();
        let it = pass.keep("udp", fd);
        pass.note("bind", shown(address.clone()), it);
    }
}

fn step_udp(pass: &mut Pass) -> Option<()> {
    let (it, to) = (pass.any(&["udp"])?, pass.any(&["udp"])?);
    match pass.below(16) {
        0 => connect(pass, it, to),
        1..4 => send(pass, it, Some(to), None),
        _ => step_any(pass, it),
    }
}

fn step_unix(pass: &mut Pass) -> Option<()> {
    let kind = pass.pick(&[SOCK_STREAM, SOCK_STREAM, SOCK_SEQPACKET, SOCK_DGRAM]) | SOCK_NONBLOCK;
    match pass.below(40) {
        0 | 1 => {
            let ends = pass.socket_pair(kind).map(|fd| pass.keep("end", fd));
            pass.note("socketpair", kind, ends);
        }
        2 | 3 => {
            let path = c_path(pass.folder.join(pass.pick(&["a", "b", "c", "no/d"])));
            let start = pass.pick(&[&[AF_UNIX as u8, 0][..], &[AF_UNIX as u8, 0, 0]]);
            let name = [start, path.as_bytes()].concat();
            let fd = sys!(pass, SYS_socket, AF_UNIX, kind, 0).unwrap();
            let it = pass.keep("named", fd);
            let bound = sys!(pass, SYS_bind, fd, name.as_ptr(), name.len());
            let listens = (pass.below(4) > 0).then(|| sys!(pass, SYS_listen, fd, 1));
            pass.note("bind and listen", (it, kind, shown(name)), (bound, listens));
        }
        4..7 => {
            let to = pass.any(&["named"])?;
            let own = pass.option(to.fd, SOL_SOCKET, SO_TYPE).ok()?[0] | SOCK_NONBLOCK;
            let kind = pass.pick(&[own, own, kind]);
            let fd = sys!(pass, SYS_socket, AF_UNIX, kind, 0).unwrap();
            let it = pass.keep("end", fd);
            pass.note("socket", kind, it);
            connect(pass, it, to)?;
        }
        7..10 => {
            let it = pass.any(&["named"])?;
            accept(pass, it);
        }
        10 | 11 => {
            let it = pass.any(&["end", "named", "passed"])?;
            pass.close_one(it);
        }
        12 => {
            let (it, [reader, writer]) = (pass.any(&["end"])?, pass.pipe(O_NONBLOCK));
            // The reader sees a hang-up once the copy of the writer has closed, wherever it is.
            let (_, writer) = (pass.keep("passed", reader), pass.keep("passed", writer));
            send(pass, it, None, Some(writer));
            pass.close_one(writer);
        }
        13 => {
            let it = pass.any(&["passed"])?;
            let answer = pass.events(it.fd);
            pass.note("poll", it, answer);
        }
        _ => {
            let it = pass.any(&["end", "named"])?;
            step_any(pass, it)?;
        }
    }
    Some(())
}
