//! The events that `poll` and epoll report.

/// A set of `EPOLL` bits. `poll` uses the same values.
pub(crate) type Events = u32;

pub(crate) const READABLE: Events = (libc::EPOLLIN | libc::EPOLLRDNORM) as Events;
pub(crate) const WRITABLE: Events = (libc::EPOLLOUT | libc::EPOLLWRNORM) as Events;
pub(crate) const ERROR: Events = libc::EPOLLERR as Events;
pub(crate) const HANG_UP: Events = libc::EPOLLHUP as Events;
pub(crate) const READ_HANG_UP: Events = libc::EPOLLRDHUP as Events;
/// Not one of Linux's. A shutdown ends a sleeping write, though `poll` may not report it.
pub(crate) const WRITE_SHUT: Events = 1 << 20;
/// What is reported without being asked for.
pub(crate) const ALWAYS: Events = ERROR | HANG_UP;
/// For a change of state that concerns every watcher.
pub(crate) const ANY: Events = 0xffff;

pub(crate) fn when(condition: bool, events: Events) -> Events {
    if condition { events } else { 0 }
}
