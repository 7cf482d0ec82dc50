//! Calls that sleep: what wakes them, and what does not.

use crate::driver::{Kernel, Model, c_path, done, error};
use joggle_system::Progress;
use libc::*;
use std::time::Duration;

#[test]
fn closing_a_descriptor_does_not_wake_its_reader() {
    let (mut model, mut byte) = (Model::new(), 0_u8);
    let [reader, writer] = model.pipe(0);
    let read = model.block(call!(SYS_read, reader, &raw mut byte, 1));
    model.close(reader);
    assert!(!model.can_resume(&read));
    assert_eq!(model.write(writer, b"x"), Ok(1));
    assert_eq!((model.finish(read), byte), (Ok(1), b'x'));
    // The call held the last reference.
    assert_eq!((model.write(writer, b"x"), model.run.broken_pipes), (error(EPIPE), 1));
}

#[test]
fn closing_a_descriptor_does_not_wake_a_poll() {
    let mut model = Model::new();
    let [reader, writer] = model.pipe(0);
    let mut entry = pollfd { fd: reader as c_int, events: POLLIN, revents: 0 };
    let poll = model.block(call!(SYS_poll, &raw mut entry, 1, -1_isize));
    model.close(reader);
    assert!(!model.can_resume(&poll));
    model.write(writer, b"x").unwrap();
    assert_eq!((model.finish(poll), entry.revents), (Ok(1), POLLNVAL));
}

#[test]
fn a_blocking_write_waits_until_all_has_gone() {
    let sent: Vec<u8> = (0..=250).collect::<Vec<_>>().repeat(12_000);
    let makers: [fn(&mut Model) -> [usize; 2]; 3] =
        [|it| it.pipe(0), |it| it.socket_pair(SOCK_STREAM), Model::connection];
    for make in makers {
        let (mut model, mut received) = (Model::new(), Vec::new());
        let [reader, writer] = make(&mut model);
        let mut write = model.block(call!(SYS_write, writer, sent.as_ptr(), sent.len()));
        let answer = loop {
            received.extend(model.read(reader, sent.len()).unwrap());
            assert!(model.can_resume(&write));
            match model.system.resume(write, &mut model.run) {
                Progress::Blocked(again) => write = again,
                progress => break done(progress),
            }
        };
        received.extend(model.read(reader, sent.len()).unwrap());
        assert_eq!(answer, Ok(sent.len()));
        assert!(received == sent);
    }
}

#[test]
fn a_shutdown_ends_a_sleeping_write() {
    let (mut model, bytes) = (Model::new(), vec![0_u8; 1 << 20]);
    let [reader, writer] = model.socket_pair(SOCK_STREAM);
    sys!(model, SYS_sendto, writer, bytes.as_ptr(), bytes.len(), MSG_DONTWAIT).unwrap();
    let write = model.block(call!(SYS_write, writer, bytes.as_ptr(), 1));
    sys!(model, SYS_shutdown, reader, SHUT_RD).unwrap();
    assert_eq!(model.finish(write), error(EPIPE));
}

#[test]
fn a_read_for_all_waits_for_all() {
    for peek in [0, MSG_PEEK] {
        let (mut model, mut bytes) = (Model::new(), [0_u8; 4]);
        let [client, server] = model.connection();
        model.write(client, b"ab").unwrap();
        let read = model.block(call!(SYS_recvfrom, server, &raw mut bytes, 4, MSG_WAITALL | peek));
        model.write(client, b"cde").unwrap();
        assert_eq!((model.finish(read), &bytes), (Ok(4), b"abcd"));
    }
}

#[test]
fn a_signal_interrupts_or_restarts_as_on_linux() {
    let (mut model, mut bytes) = (Model::new(), vec![0_u8; 100_000]);
    let [reader, writer] = model.pipe(0);
    let read = model.block(call!(SYS_read, reader, bytes.as_mut_ptr(), 1));
    let Progress::Blocked(read) = model.system.interrupt(read, true) else { panic!() };
    assert_eq!(done(model.system.interrupt(read, false)), error(EINTR));

    let poll = model.block(call!(SYS_poll, 0, 0, -1_isize));
    assert_eq!(done(model.system.interrupt(poll, true)), error(EINTR));

    let write = model.block(call!(SYS_write, writer, bytes.as_ptr(), bytes.len()));
    assert_eq!(done(model.system.interrupt(write, true)), Ok(65536));
}

#[test]
fn timeouts_follow_the_virtual_clock() {
    let (mut model, mut byte) = (Model::new(), 0_u8);
    let [client, _] = model.connection();
    model.set_option(client, SOL_SOCKET, SO_RCVTIMEO, &[2, 0, 0, 0]).unwrap();
    let read = model.block(call!(SYS_read, client, &raw mut byte, 1));
    assert_eq!(model.await_deadline(&read), Duration::from_secs(2));
    assert_eq!(model.finish(read), error(EAGAIN));

    let (mut set, mut timeout) = (1_u64 << client, [3_i64, 0]);
    let select = model.block(call!(SYS_select, 64, &raw mut set, 0, 0, &raw mut timeout));
    assert_eq!(model.await_deadline(&select), Duration::from_secs(3));
    assert_eq!((model.finish(select), set, timeout), (Ok(0), 0, [0, 0]));
}

#[test]
fn a_timer_wakes_the_epolls_above_it_and_nobody_else() {
    let mut model = Model::new();
    let timer = sys!(model, SYS_timerfd_create, CLOCK_MONOTONIC, 0).unwrap();
    let [inner, outer] = [0; 2].map(|_| sys!(model, SYS_epoll_create1, 0).unwrap());
    model.epoll_ctl(inner, EPOLL_CTL_ADD, timer, EPOLLIN | EPOLLET, 1).unwrap();
    model.epoll_ctl(outer, EPOLL_CTL_ADD, inner, EPOLLIN, 2).unwrap();
    let mut event = epoll_event { events: 0, u64: 0 };
    let wait = model.block(call!(SYS_epoll_wait, outer, &raw mut event, 1, -1_isize));
    let other = model.block(call!(SYS_poll, 0, 0, -1_isize));

    // Every two seconds, from five seconds into the run.
    let mut setting = [2_i64, 0, 1005, 0];
    sys!(model, SYS_timerfd_settime, timer, TFD_TIMER_ABSTIME, &raw const setting, 0).unwrap();
    assert_eq!(model.system.deadline(&other), None);
    assert_eq!(model.await_deadline(&wait), Duration::from_secs(5));
    assert_eq!((model.finish(wait), event.u64), (Ok(1), 2));

    model.run.now = Duration::from_secs(10);
    assert_eq!(model.read(timer, 8), Ok(3_u64.to_ne_bytes().to_vec()));
    sys!(model, SYS_timerfd_gettime, timer, &raw mut setting).unwrap();
    assert_eq!(setting, [2, 0, 1, 0]);
    assert_eq!(model.epoll_events(inner), Ok(vec![]));
}

#[test]
fn a_lock_waits_for_its_holder() {
    let (mut model, folder) = (Model::new(), tempfile::tempdir().unwrap());
    let [one, two] =
        [0; 2].map(|_| model.open(&folder.path().join("f"), O_CREAT | O_RDWR).unwrap());
    let range = flock { l_type: F_WRLCK as c_short, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    sys!(model, SYS_flock, one, LOCK_EX).unwrap();
    sys!(model, SYS_fcntl, one, F_OFD_SETLK, &raw const range).unwrap();
    let whole = model.block(call!(SYS_flock, two, LOCK_SH));
    let part = model.block(call!(SYS_fcntl, two, F_SETLKW, &raw const range));
    model.close(one);
    assert_eq!([model.finish(whole), model.finish(part)], [Ok(0); 2]);
}

#[test]
fn opening_a_fifo_waits_for_its_other_end() {
    let (mut model, folder) = (Model::new(), tempfile::tempdir().unwrap());
    let (path, name) = (folder.path().join("fifo"), c_path(folder.path().join("fifo")));
    sys!(model, SYS_mknod, name.as_ptr(), S_IFIFO | 0o600, 0).unwrap();
    let open = model.block(call!(SYS_open, name.as_ptr(), O_RDONLY));
    let writer = model.open(&path, O_WRONLY).unwrap();
    model.write(writer, b"hi").unwrap();
    model.close(writer);
    let reader = model.finish(open).unwrap();
    assert_eq!(model.read(reader, 9).unwrap(), b"hi");
    assert_eq!(model.read(reader, 9).unwrap(), b"");
}

#[test]
fn a_splice_waits_for_its_source_and_loses_nothing() {
    let mut model = Model::new();
    let ([from, first], [second, to]) = (model.pipe(0), model.pipe(0));
    let [client, server] = model.connection();
    let tee = model.block(call!(SYS_tee, from, to, 100, 0));
    model.write(first, b"hello").unwrap();
    assert_eq!(model.finish(tee), Ok(5));
    assert_eq!(sys!(model, SYS_splice, from, 0, client, 0, 3, 0), Ok(3));
    let left = [second, server, from].map(|fd| model.read(fd, 9).unwrap());
    assert_eq!(left, [&b"hello"[..], b"hel", b"lo"]);
}
