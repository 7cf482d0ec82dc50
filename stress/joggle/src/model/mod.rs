//! The operating system as a run sees it.
//!
//! Threads, futexes, time, randomness and the heap are modelled outright. Descriptors are the
//! kernel's own, so they behave exactly; only *waiting* for one is modelled, by trying each call
//! without blocking and handing the baton on until it would succeed.

pub(crate) mod clock;
pub(crate) mod descriptors;
pub(crate) mod futex;
pub(crate) mod heap;
pub(crate) mod machine;
pub(crate) mod readiness;
mod relay;
pub(crate) mod threads;
pub(crate) mod timers;
mod transfer;

use crate::kernel::{Answer, Call};
use crate::run::Baton;
use descriptors::Kind;
use transfer::Direction;

/// Carries out a system call, or gives `None` for one that the kernel can have as it is.
pub(crate) fn answer(baton: &mut Baton, call: &Call) -> Option<Answer> {
    let refuse = |baton: &mut Baton, name| -> Answer { baton.refuse(name) };
    Some(match call.number() {
        libc::SYS_futex => futex::futex(baton, call),
        libc::SYS_sched_yield => machine::yield_now(baton),
        libc::SYS_sched_getaffinity => machine::affinity(baton, call),
        libc::SYS_getrandom => machine::fill(baton, call, 0),

        libc::SYS_clock_gettime => clock::gettime(baton, call),
        libc::SYS_gettimeofday => clock::time_of_day(baton, call),
        libc::SYS_time => clock::seconds(baton, call),
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => clock::sleep(baton, call),
        libc::SYS_timerfd_create => timers::create(baton, call),
        libc::SYS_timerfd_settime => timers::set(baton, call),
        libc::SYS_timerfd_gettime => timers::get(baton, call),

        libc::SYS_read | libc::SYS_readv | libc::SYS_recvfrom | libc::SYS_recvmsg => {
            return transfer::transfer(baton, call, Direction::In);
        }
        libc::SYS_write | libc::SYS_writev | libc::SYS_sendto | libc::SYS_sendmsg => {
            return transfer::transfer(baton, call, Direction::Out);
        }
        libc::SYS_sendfile | libc::SYS_splice | libc::SYS_tee => relay::relay(baton, call),
        libc::SYS_poll | libc::SYS_ppoll => readiness::poll(baton, call),
        libc::SYS_epoll_wait | libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => {
            readiness::epoll_wait(baton, call)
        }
        libc::SYS_epoll_ctl => readiness::epoll_ctl(baton, call),

        libc::SYS_pipe | libc::SYS_pipe2 => descriptors::pair(baton, call, Kind::Pipe, 0),
        libc::SYS_socketpair => descriptors::socket_pair(baton, call),
        libc::SYS_eventfd | libc::SYS_eventfd2 => descriptors::open(baton, call, Kind::Counter),
        libc::SYS_epoll_create | libc::SYS_epoll_create1 => {
            descriptors::open(baton, call, Kind::Epoll)
        }
        libc::SYS_open | libc::SYS_openat | libc::SYS_socket => {
            descriptors::open(baton, call, Kind::Foreign)
        }
        libc::SYS_accept | libc::SYS_accept4 => descriptors::accept(baton, call),
        libc::SYS_dup | libc::SYS_dup2 | libc::SYS_dup3 => descriptors::duplicate(baton, call),
        libc::SYS_close | libc::SYS_shutdown => descriptors::close(baton, call),
        libc::SYS_fcntl => match call.int(1) {
            libc::F_DUPFD | libc::F_DUPFD_CLOEXEC => descriptors::duplicate(baton, call),
            libc::F_SETLKW | libc::F_OFD_SETLKW => refuse(baton, "fcntl with F_SETLKW"),
            _ => return None,
        },
        libc::SYS_flock => descriptors::lock_file(baton, call),
        libc::SYS_connect if descriptors::blocks(call.int(0)) => refuse(baton, "connect"),

        libc::SYS_select | libc::SYS_pselect6 => refuse(baton, "select"),
        libc::SYS_pause => refuse(baton, "pause"),
        libc::SYS_rt_sigsuspend => refuse(baton, "sigsuspend"),
        libc::SYS_rt_sigtimedwait => refuse(baton, "sigtimedwait"),
        libc::SYS_wait4 | libc::SYS_waitid => refuse(baton, "wait"),
        libc::SYS_futex_waitv => refuse(baton, "futex_waitv"),
        libc::SYS_io_uring_enter => refuse(baton, "io_uring_enter"),
        libc::SYS_io_getevents => refuse(baton, "io_getevents"),
        libc::SYS_clone | libc::SYS_clone3 | libc::SYS_fork | libc::SYS_vfork => {
            refuse(baton, "clone")
        }
        _ => return None,
    })
}
