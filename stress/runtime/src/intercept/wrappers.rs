//! libc's wrappers of system calls, each restated as the system call that it stands for.
//!
//! A call that is left to libc is trapped all the same, but that takes a microsecond or two. So the
//! common ones are here, and those that libc answers without the kernel, such as reading a clock.

use super::define::{as_code, define, interpose, with_errno};
use crate::machine::{gate, is_taken_over};
use crate::model::{hardware, system_calls};
use joggle_system::{Answer, Call};
use libc::c_long;

#[inline(never)]
fn ask(number: c_long, arguments: &[usize]) -> Answer {
    // SAFETY: the program called a wrapper that would have made this call.
    system_calls::answer(&unsafe { Call::new(number, arguments) })
}

/// Wrappers whose first arguments are the system call's. The kernel gets zero for the rest.
macro_rules! wrappers {
    ($($name:ident($count:literal) = $number:ident,)+) => {
        interpose! {$( $name => |words| with_errno(ask(libc::$number, &words[..$count])); )+}
    };
}

wrappers! {
    read(3) = SYS_read,
    readv(3) = SYS_readv,
    pread64(4) = SYS_pread64,
    recv(4) = SYS_recvfrom,
    recvfrom(6) = SYS_recvfrom,
    recvmsg(3) = SYS_recvmsg,
    write(3) = SYS_write,
    writev(3) = SYS_writev,
    pwrite64(4) = SYS_pwrite64,
    send(4) = SYS_sendto,
    sendto(6) = SYS_sendto,
    sendmsg(3) = SYS_sendmsg,

    socket(3) = SYS_socket,
    socketpair(4) = SYS_socketpair,
    bind(3) = SYS_bind,
    listen(2) = SYS_listen,
    accept4(4) = SYS_accept4,
    connect(3) = SYS_connect,
    shutdown(2) = SYS_shutdown,
    getsockname(3) = SYS_getsockname,
    getpeername(3) = SYS_getpeername,
    getsockopt(5) = SYS_getsockopt,
    setsockopt(5) = SYS_setsockopt,

    open64(3) = SYS_open,
    lseek64(3) = SYS_lseek,
    statx(5) = SYS_statx,
    mkdir(2) = SYS_mkdir,
    unlink(1) = SYS_unlink,
    fsync(1) = SYS_fsync,
    pipe2(2) = SYS_pipe2,
    eventfd(2) = SYS_eventfd2,
    fcntl(3) = SYS_fcntl,
    ioctl(3) = SYS_ioctl,
    close(1) = SYS_close,

    poll(3) = SYS_poll,
    epoll_create1(1) = SYS_epoll_create1,
    epoll_ctl(4) = SYS_epoll_ctl,
    epoll_wait(4) = SYS_epoll_wait,
    timerfd_settime(4) = SYS_timerfd_settime,

    gettimeofday(2) = SYS_gettimeofday,
    time(1) = SYS_time,
    clock_getres(2) = SYS_clock_getres,
    nanosleep(2) = SYS_nanosleep,
    sched_yield(0) = SYS_sched_yield,
    getrandom(3) = SYS_getrandom,
    getpid(0) = SYS_getpid,
    gettid(0) = SYS_gettid,
    getcpu(2) = SYS_getcpu,
}

interpose! {
    syscall => |words| with_errno(ask(words[0] as c_long, &words[1..]));
    clock_nanosleep => |words| as_code(ask(libc::SYS_clock_nanosleep, &words[..4]));
    sched_getaffinity @ "GLIBC_2.3.4" => |words| {
        with_errno(ask(libc::SYS_sched_getaffinity, &words[..3])).min(0)
    };
    sched_getcpu => |_| hardware::current_cpu() as isize;
    timespec_get => |[time, base, ..]| {
        let answer = ask(libc::SYS_clock_gettime, &[libc::CLOCK_REALTIME as usize, time]);
        answer.map_or(0, |_| base as isize)
    };
}

define! {
    clock_gettime => |words, original| {
        gate::enter(|| with_errno(ask(libc::SYS_clock_gettime, &words[..2]))).unwrap_or_else(|| {
            // SAFETY: either is the call that our caller meant to make. The runtime cannot use
            // libc's once it has taken over, since that reads the cycle counter.
            unsafe {
                match is_taken_over() {
                    true => with_errno(Call::new(libc::SYS_clock_gettime, &words[..2]).make()),
                    false => original.call(words),
                }
            }
        })
    };
    sysconf => |words, original| match words[0] as libc::c_int {
        libc::_SC_NPROCESSORS_ONLN | libc::_SC_NPROCESSORS_CONF if gate::is_in_program() => {
            hardware::machine().cpus as isize
        }
        // SAFETY: this is the call that our caller meant to make.
        _ => unsafe { original.call(words) },
    };
}
