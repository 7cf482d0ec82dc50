//! Each fault strikes where Linux could, and nowhere else.

use crate::driver::{Kernel, Model, c_path, error, ip};
use joggle_system::Fault;
use libc::*;

fn with(fault: Fault) -> Model {
    let mut model = Model::new();
    model.run.fault = Some(fault);
    model
}

#[test]
fn eintr_strikes_only_a_call_that_would_sleep() {
    let mut model = with(Fault::Eintr);
    let counter = sys!(model, SYS_eventfd2, 0, EFD_NONBLOCK).unwrap();
    assert_eq!(model.read(counter, 8), error(EAGAIN));
    assert_eq!(model.write(counter, &1_u64.to_ne_bytes()), Ok(8));
    assert_eq!(sys!(model, SYS_poll, 0, 0, 0), Ok(0));
    assert_eq!(sys!(model, SYS_poll, 0, 0, 1), error(EINTR));
    let [reader, writer] = model.pipe(0);
    assert_eq!(model.read(reader, 1), error(EINTR));
    assert_eq!(model.write(writer, b"x"), Ok(1));
    assert_eq!(model.read(reader, 1).unwrap(), b"x");
}

#[test]
fn short_io_keeps_a_small_pipe_write_whole() {
    let mut model = with(Fault::ShortIo);
    let [reader, writer] = model.pipe(0);
    assert_eq!(model.write(writer, &[1; PIPE_BUF]), Ok(PIPE_BUF));
    assert_eq!(model.write(writer, &[2; 3 * PIPE_BUF]), Ok(PIPE_BUF));
    assert_eq!(model.read(reader, 9 * PIPE_BUF).unwrap(), [1; PIPE_BUF]);
    assert_eq!(model.read(reader, 9 * PIPE_BUF).unwrap(), [2; PIPE_BUF]);
}

#[test]
fn a_short_transfer_is_followed_by_an_edge() {
    let mut model = Model::new();
    let ([client, server], epoll) =
        (model.connection(), sys!(model, SYS_epoll_create1, 0).unwrap());
    model.write(server, b"abc").unwrap();
    model.epoll_ctl(epoll, EPOLL_CTL_ADD, client, EPOLLIN | EPOLLOUT | EPOLLET, 1).unwrap();
    model.epoll_events(epoll).unwrap();
    model.run.fault = Some(Fault::ShortIo);
    assert_eq!(model.read(client, 9).unwrap(), b"a");
    assert_eq!(model.epoll_events(epoll), Ok(vec![(1, EPOLLIN | EPOLLOUT)]));
    assert_eq!(model.write(client, b"xyz"), Ok(1));
    assert_eq!(model.epoll_events(epoll), Ok(vec![(1, EPOLLIN | EPOLLOUT)]));
    assert_eq!(model.epoll_events(epoll), Ok(vec![]));
}

#[test]
fn only_a_pipe_that_holds_something_is_full() {
    let mut model = with(Fault::FullPipe);
    let [_, writer] = model.pipe(O_NONBLOCK);
    assert_eq!([b"a", b"b"].map(|byte| model.write(writer, byte)), [Ok(1), error(EAGAIN)]);
    for [reader, writer] in [model.pipe(0), model.socket_pair(SOCK_DGRAM)] {
        model.write(writer, b"a").unwrap();
        let write = model.block(call!(SYS_write, writer, c"b".as_ptr(), 1));
        model.read(reader, 1).unwrap();
        assert_eq!(model.finish(write), Ok(1));
    }
}

#[test]
fn a_lack_of_descriptors_leaves_nothing_behind() {
    let (mut model, folder) = (with(Fault::Descriptors), tempfile::tempdir().unwrap());
    let mut fds = [0_i32; 2];
    assert_eq!(sys!(model, SYS_pipe, &raw mut fds), error(EMFILE));
    assert_eq!(sys!(model, SYS_socket, AF_INET, SOCK_STREAM, 0), error(EMFILE));
    assert_eq!(sys!(model, SYS_dup, 1), error(EMFILE));
    assert_eq!(model.open(&folder.path().join("new"), O_CREAT), error(EMFILE));
    assert!(model.system.is_pristine());
    assert_eq!(sys!(model, SYS_dup2, 1, 9), Ok(9));
}

#[test]
fn the_network_refuses_or_delays_a_connection() {
    let mut model = with(Fault::Network);
    let (_, address) = model.listener(1);
    let client = sys!(model, SYS_socket, AF_INET, SOCK_STREAM, 0).unwrap();
    assert_eq!(model.connect(client, &address), error(ECONNREFUSED));
    model.run.choice = 1;
    let connect = model.block(call!(SYS_connect, client, address.as_ptr(), address.len()));
    model.await_deadline(&connect);
    assert_eq!(model.finish(connect), Ok(0));
}

#[test]
fn a_reset_reaches_both_ends() {
    let mut model = Model::new();
    let [client, server] = model.connection();
    model.run.fault = Some(Fault::Network);
    assert_eq!(model.write(client, b"x"), error(ECONNRESET));
    assert_eq!(model.read(server, 1), error(ECONNRESET));
}

#[test]
fn nothing_overtakes_delayed_bytes() {
    let (mut model, mut bytes) = (Model::new(), [0_u8; 9]);
    let [client, server] = model.connection();
    (model.run.fault, model.run.choice) = (Some(Fault::Network), 1);
    model.write(client, b"ab").unwrap();
    model.run.fault = None;
    model.write(client, b"c").unwrap();
    model.close(client);
    let read = model.block(call!(SYS_read, server, &raw mut bytes, 9));
    model.await_deadline(&read);
    assert_eq!((model.finish(read), &bytes[..3]), (Ok(3), &b"abc"[..]));
    assert_eq!(model.read(server, 1).unwrap(), b"");
}

#[test]
fn a_datagram_is_lost_or_overtaken() {
    let (mut model, address) = (Model::new(), ip("127.0.0.1:9000"));
    let socket = model.bound(SOCK_DGRAM | SOCK_NONBLOCK, &address).unwrap();
    model.connect(socket, &address).unwrap();
    let network = Some(Fault::Network);
    for (fault, choice, text) in [(network, 0, "lost"), (network, 1, "late"), (None, 0, "soon")] {
        (model.run.fault, model.run.choice) = (fault, choice);
        assert_eq!(model.write(socket, text.as_bytes()), Ok(4));
    }
    model.run.now += std::time::Duration::from_secs(60);
    let received = [0; 3].map(|_| model.read(socket, 9));
    assert_eq!(received, [Ok(b"soon".to_vec()), Ok(b"late".to_vec()), error(EAGAIN)]);
}

#[test]
fn the_disk_fails_changes_and_leaves_the_file_as_it_was() {
    let (mut model, folder) = (Model::new(), tempfile::tempdir().unwrap());
    let [old, new] = ["old", "new"].map(|name| folder.path().join(name));
    let file = model.open(&old, O_CREAT | O_RDWR).unwrap();
    model.write(file, b"kept").unwrap();
    model.run.fault = Some(Fault::Disk);
    for (choice, expected) in [(0, error(ENOSPC)), (1, error(EIO))] {
        model.run.choice = choice;
        let [from, to] = [&old, &new].map(c_path);
        assert_eq!(model.write(file, b"lost"), expected);
        assert_eq!(sys!(model, SYS_fsync, file), expected);
        assert_eq!(sys!(model, SYS_rename, from.as_ptr(), to.as_ptr()), expected);
        assert_eq!(model.open(&new, O_CREAT), expected);
    }
    let again = model.open(&old, O_CREAT).unwrap();
    assert_eq!(model.read(again, 99).unwrap(), b"kept");
}
