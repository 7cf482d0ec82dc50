//! Pipes, eventfd, the descriptor table, poll, select and epoll.

use super::{Opened, Pass, Subject, digest};
use crate::driver::Kernel;
use joggle_system::Fault;
use libc::*;

const LENGTHS: [usize; 9] = [0, 1, 8, 100, 4000, 4096, 4097, 30_000, 70_000];

const PIPES: Subject = Subject { prepare: |_| {}, begin: new_epoll, step };

#[test]
fn pipes_and_epoll_agree() {
    PIPES.assert_agreement();
}

#[test]
fn a_wrong_answer_about_a_pipe_is_noticed() {
    PIPES.assert_notices(Fault::ShortIo);
    PIPES.assert_notices(Fault::FullPipe);
}

pub(super) fn new_epoll(pass: &mut Pass) {
    let answer = sys!(pass, SYS_epoll_create1, 0);
    pass.note_new("epoll_create", (), "epoll", answer);
}

/// A call that asks about readiness, or changes what an epoll watches.
pub(super) fn watch(pass: &mut Pass, it: Opened) -> Option<()> {
    let epoll = pass.any(&["epoll"])?;
    match pass.below(8) {
        0..3 => {
            let operation =
                pass.pick(&[EPOLL_CTL_ADD, EPOLL_CTL_ADD, EPOLL_CTL_MOD, EPOLL_CTL_DEL]);
            let events = pass.pick(&[EPOLLIN, EPOLLOUT, EPOLLIN | EPOLLOUT | EPOLLRDHUP]);
            // Which of its own files' wakes an epoll passes on as an edge varies between kernels.
            // A TCP socket that has shut down gets one whenever the acknowledgement happens to come.
            let edge = if matches!(it.role, "epoll" | "shut") { 0 } else { EPOLLET };
            let events = events | pass.pick(&[0, edge, edge, EPOLLONESHOT]);
            let answer = pass.epoll_ctl(epoll.fd, operation, it.fd, events, it.label);
            pass.note("epoll_ctl", (epoll, operation, it, format_args!("{events:#x}")), answer);
        }
        3..6 => {
            let answer = pass.epoll_events(epoll.fd);
            pass.note("epoll_wait", epoll, answer);
        }
        6 => {
            let answer = pass.events(it.fd);
            pass.note("poll", it, answer);
        }
        _ => {
            let (mut sets, mut timeout) = ([[0_u64; 16]; 3], [0_i64; 2]);
            sets.iter_mut().for_each(|set| set[it.fd / 64] = 1 << (it.fd % 64));
            let [read, write, other] = sets.each_mut().map(|set| set.as_mut_ptr());
            let answer = sys!(pass, SYS_select, it.fd + 1, read, write, other, &raw mut timeout);
            pass.note("select", it, (answer, sets.map(|set| set[it.fd / 64] != 0)));
        }
    }
    Some(())
}

pub(super) fn count_unread(pass: &mut Pass, it: Opened) {
    let mut count: c_int = -1;
    let answer = sys!(pass, SYS_ioctl, it.fd, FIONREAD, &raw mut count);
    pass.note("FIONREAD", it, (answer, count));
}

fn step(pass: &mut Pass) -> Option<()> {
    match pass.below(32) {
        0 | 1 => {
            let flags = O_NONBLOCK | pass.pick(&[0, 0, O_CLOEXEC, O_DIRECT]);
            let [reader, writer] = pass.pipe(flags);
            let ends = (pass.keep("reader", reader), pass.keep("writer", writer));
            pass.note("pipe", flags, ends);
        }
        2 => {
            let (count, flags) = (pass.below(3), EFD_NONBLOCK | pass.pick(&[0, EFD_SEMAPHORE]));
            let answer = sys!(pass, SYS_eventfd2, count, flags);
            pass.note_new("eventfd", (count, flags), "eventfd", answer);
        }
        3 if pass.below(2) == 0 => new_epoll(pass),
        3 => {
            let it = pass.any(&[])?;
            let answer = sys!(pass, SYS_fcntl, it.fd, F_DUPFD_CLOEXEC, 0);
            pass.note_new("dup", it, it.role, answer);
        }
        4 => {
            let it = pass.any(&[])?;
            pass.close_one(it);
        }
        5..10 => {
            let (it, bytes) = (pass.any(&["writer"])?, pass.data(&LENGTHS));
            let (head, tail) = bytes.split_at(pass.below(bytes.len() + 1));
            let parts = [head, tail].map(|part| [part.as_ptr() as usize, part.len()]);
            let answer = sys!(pass, SYS_writev, it.fd, &raw const parts, 2);
            pass.note("writev", (it, bytes.len()), answer);
        }
        10..15 => {
            let (it, length) = (pass.any(&["reader", "eventfd"])?, pass.pick(&LENGTHS));
            let answer = pass.read(it.fd, length).map(|bytes| digest(&bytes));
            pass.note("read", (it, length), answer);
        }
        15 | 16 => {
            let (it, count) = (pass.any(&[])?, pass.pick(&[0, 1, 5, u64::MAX - 1, u64::MAX]));
            let answer = pass.write(it.fd, &count.to_ne_bytes());
            pass.note("write", (it, count), answer);
        }
        17 => {
            let (it, command) = (pass.any(&[])?, pass.pick(&[F_GETFD, F_GETFL, F_GETPIPE_SZ]));
            let answer = sys!(pass, SYS_fcntl, it.fd, command);
            pass.note("fcntl", (it, command), answer);
        }
        18 => {
            let it = pass.any(&["reader", "writer"])?;
            count_unread(pass, it);
        }
        19 => {
            let (it, size) = (pass.any(&["reader", "writer"])?, pass.pick(&[8192, 9000, 100_000]));
            let answer = sys!(pass, SYS_fcntl, it.fd, F_SETPIPE_SZ, size);
            pass.note("F_SETPIPE_SZ", (it, size), answer);
        }
        20 => {
            let (from, to) = (pass.any(&[])?, pass.any(&[])?);
            let answer = sys!(pass, SYS_dup2, from.fd, to.fd).map(|fd| fd == to.fd);
            pass.open.iter_mut().find(|it| it.fd == to.fd)?.role = from.role;
            pass.note("dup2", (from, to), answer);
        }
        _ => {
            let it = pass.any(&[])?;
            watch(pass, it)?;
        }
    }
    Some(())
}
