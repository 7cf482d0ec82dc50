//! What the model tells the runtime, beside the answers to calls.

use crate::driver::{Kernel, Model, error};
use joggle_system::call_name;
use libc::*;

/// Whether the model orders what came before `first` ahead of what follows `second`.
fn orders<A, B>(
    model: &mut Model,
    first: impl FnOnce(&mut Model) -> A,
    second: impl FnOnce(&mut Model) -> B,
) -> bool {
    model.run.released.clear();
    first(model);
    let released = std::mem::take(&mut model.run.released);
    model.run.acquired.clear();
    second(model);
    released.iter().any(|channel| model.run.acquired.contains(channel))
}

#[test]
fn a_call_happens_before_those_that_see_its_effect() {
    let model = &mut Model::new();
    let ([reader, writer], [other, _]) = (model.pipe(O_NONBLOCK), model.pipe(O_NONBLOCK));
    let epoll = sys!(model, SYS_epoll_create1, 0).unwrap();
    let write = |model: &mut Model| model.write(writer, b"x");
    let add = |model: &mut Model| model.epoll_ctl(epoll, EPOLL_CTL_ADD, reader, EPOLLIN, 0);
    assert!(orders(model, write, |it| it.read(reader, 1)));
    assert!(orders(model, write, |it| it.events(reader)));
    assert!(orders(model, add, |it| it.epoll_events(epoll)));
    assert!(orders(model, write, |it| it.epoll_events(epoll)));
    assert!(!orders(model, write, |it| it.read(other, 1)));
    assert!(orders(model, |it| it.close(writer), |it| it.read(reader, 9)));

    let (listener, address) = model.listener(1);
    let client = sys!(model, SYS_socket, AF_INET, SOCK_STREAM, 0).unwrap();
    assert!(orders(
        model,
        |it| it.connect(client, &address),
        |it| sys!(it, SYS_accept, listener, 0, 0)
    ));

    let open = |model: &mut Model| model.open("made".as_ref(), O_CREAT).unwrap();
    assert!(orders(model, open, open));
    let [one, two] = [open(model), open(model)];
    sys!(model, SYS_flock, one, LOCK_EX).unwrap();
    assert!(orders(
        model,
        |it| sys!(it, SYS_flock, one, LOCK_UN),
        |it| sys!(it, SYS_flock, two, LOCK_EX)
    ));
}

#[test]
fn only_the_bytes_that_move_are_touched() {
    let (mut model, mut bytes) = (Model::new(), [0_u8; 9]);
    let ([reader, writer], start) = (model.pipe(0), &raw mut bytes as usize);
    sys!(model, SYS_write, writer, start, 2).unwrap();
    sys!(model, SYS_read, reader, start, 9).unwrap();
    assert_eq!(model.run.touched, [(start, 2, false), (start, 2, true)]);
}

#[test]
fn failed_tries_and_polls_are_no_changes() {
    let mut model = Model::new();
    let [reader, writer] = model.pipe(O_NONBLOCK);
    let epoll = sys!(model, SYS_epoll_create1, 0).unwrap();
    let before = model.system.changes();
    assert_eq!(model.read(reader, 1), error(EAGAIN));
    assert_eq!((model.events(reader), model.epoll_events(epoll)), (0, Ok(vec![])));
    assert_eq!(model.open("missing".as_ref(), O_RDONLY), error(ENOENT));
    assert_eq!(model.system.changes(), before);
    model.write(writer, b"x").unwrap();
    assert!(model.system.changes() > before);
}

#[test]
fn the_standard_streams_are_empty_and_printed() {
    let mut model = Model::new();
    assert_eq!(model.read(0, 1).unwrap(), b"");
    let copy = sys!(model, SYS_dup, 2).unwrap();
    model.write(copy, b"hi").unwrap();
    assert_eq!(model.run.printed, [(2, b"hi".to_vec())]);
    assert_eq!(sys!(model, SYS_ioctl, 1, TCGETS, 0), error(ENOTTY));
    assert_eq!(
        model.system.open_descriptors().last(),
        Some((3, model.system.openings(), "output"))
    );
    assert!(!model.system.is_pristine());
    sys!(model, SYS_close_range, 3, u32::MAX, 0).unwrap();
    assert!(model.system.is_pristine());
}

#[test]
fn the_limit_on_descriptors_can_be_lowered() {
    let (mut model, limit) = (Model::new(), [4_u64; 2]);
    sys!(model, SYS_prlimit64, 0, RLIMIT_NOFILE, &raw const limit, 0).unwrap();
    assert_eq!([0; 2].map(|_| sys!(model, SYS_dup, 0)), [Ok(3), error(EMFILE)]);
}

#[test]
fn calls_are_described() {
    let mut model = Model::new();
    let [client, server] = model.connection();
    let describe = |call| model.system.describe(&call);
    let (read, write) =
        (describe(call!(SYS_read, server)).unwrap(), describe(call!(SYS_write, client)).unwrap());
    assert!(read.is_shared && read.object.is_some() && read.object == write.object);
    assert!(!describe(call!(SYS_write, 1)).unwrap().is_shared);
    assert!(!describe(call!(SYS_fcntl, client, F_GETFL)).unwrap().is_shared);
    assert_eq!(describe(call!(SYS_futex)), None);
    assert_eq!(model.refusal(call!(SYS_inotify_init1, 0)), "inotify_init1");
    let names = [SYS_read, SYS_rseq, SYS_clone3, 400, -1].map(call_name);
    assert_eq!(names, [Some("read"), Some("rseq"), Some("clone3"), None, None]);
}
