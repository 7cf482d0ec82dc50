//! What cannot be tried on the real kernel without reaching other processes' ports, or waiting.

use crate::driver::{Kernel, Model, error, ip};
use libc::*;
use std::time::Duration;

#[test]
fn an_address_beyond_loopback_has_no_verdict() {
    let mut model = Model::new();
    for address in ["192.0.2.1:80", "[2001:db8::1]:80", "[::ffff:192.0.2.1]:80"].map(ip) {
        let [stream, datagram] = [SOCK_STREAM, SOCK_DGRAM]
            .map(|kind| sys!(model, SYS_socket, address[0], kind, 0).unwrap());
        let (start, length) = (address.as_ptr(), address.len());
        for (action, call) in [
            ("connect", call!(SYS_connect, stream, start, length)),
            ("bind", call!(SYS_bind, stream, start, length)),
            ("send", call!(SYS_sendto, datagram, start, 1, 0, start, length)),
        ] {
            assert_eq!(model.refusal(call), format!("{action} to an address beyond loopback"));
        }
    }
}

#[test]
fn a_real_socket_is_out_of_reach() {
    let (mut model, folder) = (Model::new(), tempfile::tempdir().unwrap());
    let real = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let client = sys!(model, SYS_socket, AF_INET, SOCK_STREAM, 0).unwrap();
    let address = ip(&real.local_addr().unwrap().to_string());
    assert_eq!(model.connect(client, &address), error(ECONNREFUSED));

    let path = folder.path().join("socket");
    let _real = std::os::unix::net::UnixListener::bind(&path).unwrap();
    let address = [&[AF_UNIX as u8, 0], path.as_os_str().as_encoded_bytes()].concat();
    let client = sys!(model, SYS_socket, AF_UNIX, SOCK_STREAM, 0).unwrap();
    let cause = model.refusal(call!(SYS_connect, client, address.as_ptr(), address.len()));
    assert_eq!(cause, "a Unix socket of another process");
}

#[test]
fn the_ipv6_wildcard_takes_ipv4_unless_told_not_to() {
    for is_v6_only in [false, true] {
        let (mut model, any) = (Model::new(), ip("[::]:80"));
        let listener = sys!(model, SYS_socket, AF_INET6, SOCK_STREAM, 0).unwrap();
        model.set_option(listener, SOL_IPV6, IPV6_V6ONLY, &[is_v6_only.into()]).unwrap();
        sys!(model, SYS_bind, listener, any.as_ptr(), any.len()).unwrap();
        sys!(model, SYS_listen, listener, 1).unwrap();
        let client = model.bound(SOCK_STREAM, &ip("127.0.0.1:5000")).unwrap();
        let connected = model.connect(client, &ip("127.1.2.3:80"));
        let rival = model.bound(SOCK_STREAM, &ip("0.0.0.0:80"));
        if is_v6_only {
            assert_eq!((connected, rival.is_ok()), (error(ECONNREFUSED), true));
            continue;
        }
        assert_eq!((connected, rival), (Ok(0), error(EADDRINUSE)));
        let server = sys!(model, SYS_accept, listener, 0, 0).unwrap();
        assert_eq!(model.name(SYS_getpeername, server), Ok(ip("[::ffff:127.0.0.1]:5000")));
        assert_eq!(model.name(SYS_getsockname, server), Ok(ip("[::ffff:127.1.2.3]:80")));
    }
}

#[test]
fn a_connection_to_a_full_backlog_is_tried_again() {
    let mut model = Model::new();
    let (listener, address) = model.listener(0);
    let [first, second] = [0; 2].map(|_| sys!(model, SYS_socket, AF_INET, SOCK_STREAM, 0).unwrap());
    model.connect(first, &address).unwrap();
    let connect = model.block(call!(SYS_connect, second, address.as_ptr(), address.len()));
    sys!(model, SYS_accept, listener, 0, 0).unwrap();
    assert_eq!(model.await_deadline(&connect), Duration::from_secs(1));
    assert_eq!(model.finish(connect), Ok(0));
}

#[test]
fn shutting_a_listener_down_wakes_accept() {
    let mut model = Model::new();
    let (listener, _) = model.listener(1);
    let accept = model.block(call!(SYS_accept, listener, 0, 0));
    sys!(model, SYS_shutdown, listener, SHUT_RDWR).unwrap();
    assert_eq!(model.finish(accept), error(EINVAL));
}

#[test]
fn small_writes_fill_a_unix_socket_and_reading_them_is_an_edge() {
    let mut model = Model::new();
    let [reader, writer] = model.socket_pair(SOCK_STREAM | SOCK_NONBLOCK);
    let epoll = sys!(model, SYS_epoll_create1, 0).unwrap();
    model.epoll_ctl(epoll, EPOLL_CTL_ADD, writer, EPOLLOUT | EPOLLET, 1).unwrap();
    assert_eq!((0..1000).take_while(|_| model.write(writer, b"x").is_ok()).count(), 278);
    assert_eq!(model.epoll_events(epoll), Ok(vec![]));
    model.read(reader, 1000).unwrap();
    assert_eq!(model.epoll_events(epoll), Ok(vec![(1, EPOLLOUT)]));
    assert_eq!(model.option(reader, SOL_SOCKET, SO_PEERCRED).unwrap()[0], 77);
}

#[test]
fn several_datagrams_go_in_one_call() {
    let mut model = Model::new();
    let [reader, writer] = model.socket_pair(SOCK_DGRAM);
    let mut bytes = *b"abc";
    let start = bytes.as_mut_ptr() as usize;
    let parts = [[start, 1], [start + 1, 2]];
    let mut headers = parts.each_ref().map(|part| [0, 0, part.as_ptr() as usize, 1, 0, 0, 0, 0]);
    assert_eq!(sys!(model, SYS_sendmmsg, writer, &raw mut headers, 2, 0), Ok(2));
    assert_eq!(model.read(reader, 9).unwrap(), b"a");
    assert_eq!(sys!(model, SYS_recvmmsg, reader, &raw mut headers, 2, MSG_WAITFORONE, 0), Ok(1));
    assert_eq!((bytes[0], headers[0][6] as c_int, headers[0][7]), (b'b', MSG_TRUNC, 1));
}
