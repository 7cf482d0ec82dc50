//! libc's wrappers of system calls, each restated as the system call that it stands for.

use super::{as_code, interpose, with_errno};
use crate::kernel::{Answer, Call};
use crate::model::{self, clock, machine};
use crate::run::Baton;
use libc::c_long;
use std::time::Duration;

fn ask(baton: &mut Baton, number: c_long, arguments: &[usize]) -> Option<Answer> {
    // SAFETY: the program called a wrapper that would have made this call.
    model::answer(baton, &unsafe { Call::new(number, arguments) })
}

/// Wrappers whose first arguments are the system call's. The kernel gets zero for the rest.
macro_rules! wrappers {
    ($($name:ident($count:literal) = $number:ident,)+) => {
        interpose! {$(
            $name => |baton, words| ask(baton, libc::$number, &words[..$count]).map(with_errno);
        )+}
    };
}

wrappers! {
    read(3) = SYS_read,
    readv(3) = SYS_readv,
    recv(4) = SYS_recvfrom,
    recvfrom(6) = SYS_recvfrom,
    recvmsg(3) = SYS_recvmsg,
    write(3) = SYS_write,
    writev(3) = SYS_writev,
    send(4) = SYS_sendto,
    sendto(6) = SYS_sendto,
    sendmsg(3) = SYS_sendmsg,
    sendfile(4) = SYS_sendfile,
    sendfile64(4) = SYS_sendfile,
    splice(6) = SYS_splice,
    tee(4) = SYS_tee,
    accept(3) = SYS_accept,
    accept4(4) = SYS_accept4,
    connect(3) = SYS_connect,
    shutdown(2) = SYS_shutdown,

    open(3) = SYS_open,
    open64(3) = SYS_open,
    openat(4) = SYS_openat,
    openat64(4) = SYS_openat,
    socket(3) = SYS_socket,
    socketpair(4) = SYS_socketpair,
    pipe(1) = SYS_pipe2,
    pipe2(2) = SYS_pipe2,
    eventfd(2) = SYS_eventfd2,
    dup(1) = SYS_dup,
    dup2(2) = SYS_dup2,
    dup3(3) = SYS_dup3,
    fcntl(3) = SYS_fcntl,
    fcntl64(3) = SYS_fcntl,
    flock(2) = SYS_flock,
    close(1) = SYS_close,

    poll(3) = SYS_poll,
    ppoll(3) = SYS_ppoll,
    epoll_create(1) = SYS_epoll_create,
    epoll_create1(1) = SYS_epoll_create1,
    epoll_ctl(4) = SYS_epoll_ctl,
    epoll_wait(4) = SYS_epoll_wait,
    epoll_pwait(4) = SYS_epoll_wait,
    epoll_pwait2(4) = SYS_epoll_pwait2,
    timerfd_create(2) = SYS_timerfd_create,
    timerfd_settime(4) = SYS_timerfd_settime,
    timerfd_gettime(2) = SYS_timerfd_gettime,

    clock_gettime(2) = SYS_clock_gettime,
    gettimeofday(2) = SYS_gettimeofday,
    time(1) = SYS_time,
    nanosleep(2) = SYS_nanosleep,
    sched_yield(0) = SYS_sched_yield,
    getrandom(3) = SYS_getrandom,
}

interpose! {
    syscall => |baton, words| ask(baton, words[0] as c_long, &words[1..]).map(with_errno);
    clock_nanosleep => |baton, words| ask(baton, libc::SYS_clock_nanosleep, &words[..4]).map(as_code);
    sleep => |baton, [seconds, ..]| pause(baton, Duration::from_secs((seconds as u32).into()));
    usleep => |baton, [micros, ..]| pause(baton, Duration::from_micros((micros as u32).into()));
    getentropy => |baton, words| ask(baton, libc::SYS_getrandom, &words[..2]).map(as_code);
    eventfd_read => |baton, [fd, to, ..]| counter(ask(baton, libc::SYS_read, &[fd, to, 8]));
    eventfd_write => |baton, [fd, value, ..]| {
        counter(ask(baton, libc::SYS_write, &[fd, &raw const value as usize, 8]))
    };
    sched_getaffinity @ "GLIBC_2.3.4" => |baton, words| {
        ask(baton, libc::SYS_sched_getaffinity, &words[..3]).map(|got| with_errno(got).min(0))
    };
    sched_getcpu => |baton, _| Some(machine::current_cpu(baton) as isize);
    sysconf => |baton, [name, ..]| {
        matches!(name as libc::c_int, libc::_SC_NPROCESSORS_ONLN | libc::_SC_NPROCESSORS_CONF)
            .then(|| machine::cpus(baton) as isize)
    };
}

fn pause(baton: &mut Baton, length: Duration) -> Option<isize> {
    let deadline = baton.now().saturating_add(length);
    clock::sleep_until(baton, deadline);
    Some(0)
}

fn counter(answer: Option<Answer>) -> Option<isize> {
    answer.map(|answer| with_errno(answer).min(0))
}
