//! The table of modelled calls: the name, target and handler of each.
#![allow(non_upper_case_globals, reason = "libc spells the numbers of calls in lower case")]

use super::System;
use super::transfer::Direction::{In, Out};
use super::transfer::Form;
use crate::memory::Pointer;
use crate::outcome::{Outcome, unsupported};
use crate::request::Request;
use crate::{Call, call_name};
use Target::{Many, Private};
use libc::*;

type Handler = fn(&mut System, &mut Request) -> Outcome;

/// What a call acts on. The numbers are indexes of arguments.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    Descriptor(usize),
    Path(usize),
    /// Several objects.
    Many,
    /// Nothing that another thread could observe.
    Private,
}

pub(crate) struct Entry {
    pub(crate) name: &'static str,
    pub(crate) target: Target,
    pub(crate) writes: bool,
    pub(crate) handler: Handler,
}

fn writes(name: &'static str, target: Target, handler: Handler) -> Entry {
    Entry { name, target, writes: true, handler }
}

fn reads(name: &'static str, target: Target, handler: Handler) -> Entry {
    Entry { name, target, writes: false, handler }
}

const FD: Target = Target::Descriptor(0);
const PATH: Target = Target::Path(0);
/// A path that follows the descriptor of the directory where it starts.
const PATH_AT: Target = Target::Path(1);

/// For a call that acts on its descriptor when its path is empty or null.
fn path_or_descriptor(call: &Call) -> Target {
    match Pointer(call.word(1)).read_optional::<u8>() {
        None | Some(0) => Target::Descriptor(0),
        Some(_) => Target::Path(1),
    }
}

pub(crate) fn name_of(call: &Call) -> String {
    call_name(call.number()).map_or_else(|| format!("system call {}", call.number()), String::from)
}

pub(crate) fn entry(call: &Call) -> Option<Entry> {
    transfers(call)
        .or_else(|| descriptors(call))
        .or_else(|| sockets(call))
        .or_else(|| files(call))
        .or_else(|| paths(call))
        .or_else(|| refusals(call))
}

fn transfers(call: &Call) -> Option<Entry> {
    let read = |handler: Handler| writes("read", FD, handler);
    let write = |handler: Handler| writes("write", FD, handler);
    Some(match call.number() {
        SYS_read => read(|s, r| s.read_or_write(r, In, Form::Plain)),
        SYS_readv => read(|s, r| s.read_or_write(r, In, Form::Vectored)),
        SYS_pread64 => read(|s, r| s.read_or_write(r, In, Form::PlainAt)),
        SYS_preadv => read(|s, r| s.read_or_write(r, In, Form::VectoredAt)),
        SYS_preadv2 => read(|s, r| s.read_or_write(r, In, Form::Flagged)),
        SYS_recvfrom => read(System::recvfrom),
        SYS_recvmsg => read(|s, r| s.one_message(r, In)),
        SYS_recvmmsg => read(|s, r| s.many_messages(r, In)),
        SYS_write => write(|s, r| s.read_or_write(r, Out, Form::Plain)),
        SYS_writev => write(|s, r| s.read_or_write(r, Out, Form::Vectored)),
        SYS_pwrite64 => write(|s, r| s.read_or_write(r, Out, Form::PlainAt)),
        SYS_pwritev => write(|s, r| s.read_or_write(r, Out, Form::VectoredAt)),
        SYS_pwritev2 => write(|s, r| s.read_or_write(r, Out, Form::Flagged)),
        SYS_sendto => write(System::sendto),
        SYS_sendmsg => write(|s, r| s.one_message(r, Out)),
        SYS_sendmmsg => write(|s, r| s.many_messages(r, Out)),
        SYS_sendfile => writes("sendfile", Many, System::sendfile),
        SYS_splice => writes("splice", Many, System::splice),
        SYS_tee => writes("tee", Many, System::tee),
        SYS_copy_file_range => writes("copy", Many, System::copy_file_range),
        _ => return None,
    })
}

fn descriptors(call: &Call) -> Option<Entry> {
    let is_limit = |index| call.int(index) == RLIMIT_NOFILE as c_int;
    Some(match call.number() {
        SYS_close => writes("close", FD, System::close),
        SYS_close_range => writes("close", Many, System::close_range),
        SYS_dup => reads("dup", FD, |s, r| s.dup(r, 0, 0)),
        SYS_dup2 => writes("dup", Many, System::dup2),
        SYS_dup3 => writes("dup", Many, |s, r| s.dup3(r, r.int(2))),
        SYS_fcntl => match call.int(1) {
            F_GETFD | F_SETFD | F_GETFL => reads("fcntl", Private, System::fcntl),
            F_SETLK | F_SETLKW | F_OFD_SETLK | F_OFD_SETLKW => writes("lock", FD, System::fcntl),
            _ => writes("fcntl", FD, System::fcntl),
        },
        SYS_ioctl => writes("ioctl", FD, System::ioctl),
        SYS_getrlimit if is_limit(0) => reads("getrlimit", Private, System::getrlimit),
        SYS_setrlimit if is_limit(0) => writes("setrlimit", Many, |s, r| s.set_limit(r.pointer(1))),
        SYS_prlimit64 if is_limit(1) && call.word(2) == 0 => {
            reads("getrlimit", Private, System::prlimit)
        }
        SYS_prlimit64 if is_limit(1) => writes("setrlimit", Many, System::prlimit),
        SYS_pipe => writes("pipe", Private, |s, r| s.pipe(r, 0)),
        SYS_pipe2 => writes("pipe", Private, |s, r| s.pipe(r, r.int(1))),
        SYS_eventfd => writes("eventfd", Private, |s, r| s.eventfd(r, 0)),
        SYS_eventfd2 => writes("eventfd", Private, |s, r| s.eventfd(r, r.int(1))),
        SYS_timerfd_create => writes("timerfd_create", Private, System::timerfd_create),
        SYS_timerfd_settime => writes("set timer", FD, System::timerfd_settime),
        SYS_timerfd_gettime => reads("get timer", FD, System::timerfd_gettime),
        SYS_poll => reads("poll", Many, System::poll),
        SYS_ppoll => reads("poll", Many, System::ppoll),
        SYS_select => reads("select", Many, System::select),
        SYS_pselect6 => reads("select", Many, System::pselect),
        SYS_epoll_create => writes("epoll_create", Private, System::epoll_create),
        SYS_epoll_create1 => writes("epoll_create", Private, |s, r| s.epoll_create1(r, r.int(0))),
        SYS_epoll_ctl => writes("epoll_ctl", FD, System::epoll_ctl),
        SYS_epoll_wait | SYS_epoll_pwait => writes("epoll_wait", FD, System::epoll_wait),
        SYS_epoll_pwait2 => writes("epoll_wait", FD, System::epoll_pwait2),
        _ => return None,
    })
}

fn sockets(call: &Call) -> Option<Entry> {
    Some(match call.number() {
        SYS_socket => writes("socket", Private, System::socket),
        SYS_socketpair => writes("socketpair", Private, System::socketpair),
        SYS_bind => writes("bind", Many, System::bind),
        SYS_listen => writes("listen", FD, System::listen),
        SYS_connect => writes("connect", Many, System::connect),
        SYS_accept => writes("accept", FD, |s, r| s.accept(r, 0)),
        SYS_accept4 => writes("accept", FD, |s, r| s.accept(r, r.int(3))),
        SYS_shutdown => writes("shut down", FD, System::shutdown),
        SYS_getsockname => reads("getsockname", Private, System::getsockname),
        SYS_getpeername => reads("getpeername", FD, System::getpeername),
        SYS_getsockopt => writes("getsockopt", FD, System::getsockopt),
        SYS_setsockopt => writes("setsockopt", FD, System::setsockopt),
        _ => return None,
    })
}

/// The calls on a file that is open.
fn files(call: &Call) -> Option<Entry> {
    Some(match call.number() {
        SYS_memfd_create => writes("memfd_create", Private, System::memfd_create),
        SYS_lseek => writes("seek", FD, System::lseek),
        SYS_ftruncate => writes("truncate", FD, System::ftruncate),
        SYS_fallocate => writes("fallocate", FD, System::fallocate),
        SYS_fsync | SYS_fdatasync | SYS_syncfs | SYS_sync_file_range => {
            reads("sync", FD, System::fsync)
        }
        SYS_sync => reads("sync", Private, |_, _| Ok(0)),
        SYS_fadvise64 | SYS_readahead => reads("advise", Private, System::advise),
        SYS_flock => writes("lock", FD, System::flock),
        SYS_getdents64 => writes("list", Many, System::getdents),
        SYS_fstat => reads("stat", FD, |s, r| s.stat(r, r.opened(), r.pointer(1))),
        SYS_fstatfs => reads("statfs", Private, |s, r| s.statfs(r, r.opened())),
        SYS_fchmod => writes("chmod", FD, |s, r| s.chmod(r, r.opened(), r.int(1))),
        SYS_fchown => writes("chown", FD, |s, r| s.chown(r, r.opened(), 1)),
        SYS_fchdir => writes("chdir", Many, |s, r| s.chdir(r, r.opened())),
        SYS_getcwd => reads("getcwd", Many, System::getcwd),
        SYS_umask => writes("umask", Many, System::umask),
        _ => return None,
    })
}

/// The calls that take a path.
fn paths(call: &Call) -> Option<Entry> {
    const CREAT: c_int = O_CREAT | O_WRONLY | O_TRUNC;
    const NOFOLLOW: c_int = AT_SYMLINK_NOFOLLOW;
    let open = |target, flags: c_int, handler: Handler| Entry {
        writes: flags & (O_CREAT | O_TRUNC) != 0,
        ..reads("open", target, handler)
    };
    Some(match call.number() {
        SYS_open => open(PATH, call.int(1), |s, r| s.open(r, r.path(0), r.int(1), r.int(2))),
        SYS_creat => open(PATH, CREAT, |s, r| s.open(r, r.path(0), CREAT, r.int(1))),
        SYS_openat => open(PATH_AT, call.int(2), |s, r| s.open(r, r.at(0), r.int(2), r.int(3))),
        SYS_openat2 => writes("open", PATH_AT, System::openat2),
        SYS_stat => reads("stat", PATH, |s, r| s.stat(r, r.path(0), r.pointer(1))),
        SYS_lstat => reads("stat", PATH, |s, r| s.stat(r, r.path(0).with(NOFOLLOW), r.pointer(1))),
        SYS_newfstatat => reads("stat", path_or_descriptor(call), |s, r| {
            s.stat(r, r.at(0).with(r.int(3)), r.pointer(2))
        }),
        SYS_statx => reads("stat", path_or_descriptor(call), System::statx),
        SYS_statfs => reads("statfs", PATH, |s, r| s.statfs(r, r.path(0))),
        SYS_access => reads("access", PATH, |s, r| s.access(r, r.path(0), r.int(1))),
        SYS_faccessat => reads("access", PATH_AT, |s, r| s.access(r, r.at(0), r.int(2))),
        SYS_faccessat2 => {
            reads("access", PATH_AT, |s, r| s.access(r, r.at(0).with(r.int(3)), r.int(2)))
        }
        SYS_readlink => reads("readlink", PATH, |s, r| s.readlink(r, r.path(0), 1)),
        SYS_readlinkat => reads("readlink", PATH_AT, |s, r| s.readlink(r, r.at(0), 2)),
        SYS_mkdir => writes("mkdir", PATH, |s, r| s.mkdir(r, r.path(0), r.int(1))),
        SYS_mkdirat => writes("mkdir", PATH_AT, |s, r| s.mkdir(r, r.at(0), r.int(2))),
        SYS_mknod => writes("mknod", PATH, |s, r| s.mknod(r, r.path(0), r.int(1))),
        SYS_mknodat => writes("mknod", PATH_AT, |s, r| s.mknod(r, r.at(0), r.int(2))),
        SYS_rmdir => writes("remove", PATH, |s, r| s.unlink(r, r.path(0), AT_REMOVEDIR)),
        SYS_unlink => writes("remove", PATH, |s, r| s.unlink(r, r.path(0), 0)),
        SYS_unlinkat => writes("remove", PATH_AT, |s, r| s.unlink(r, r.at(0), r.int(2))),
        SYS_rename => writes("rename", PATH, |s, r| s.rename(r, r.path(0), r.path(1), 0)),
        SYS_renameat => writes("rename", PATH_AT, |s, r| s.rename(r, r.at(0), r.at(2), 0)),
        SYS_renameat2 => writes("rename", PATH_AT, |s, r| s.rename(r, r.at(0), r.at(2), r.int(4))),
        SYS_link => writes("link", Target::Path(1), |s, r| s.link(r, r.path(0), r.path(1), 0)),
        SYS_linkat => writes("link", Target::Path(3), |s, r| s.link(r, r.at(0), r.at(2), r.int(4))),
        SYS_symlink => writes("symlink", Target::Path(1), |s, r| s.symlink(r, r.path(1))),
        SYS_symlinkat => writes("symlink", Target::Path(2), |s, r| s.symlink(r, r.at(1))),
        SYS_truncate => writes("truncate", PATH, System::truncate),
        SYS_chmod => writes("chmod", PATH, |s, r| s.chmod(r, r.path(0), r.int(1))),
        SYS_fchmodat => writes("chmod", PATH_AT, |s, r| s.chmod(r, r.at(0), r.int(2))),
        SYS_fchmodat2 => {
            writes("chmod", PATH_AT, |s, r| s.chmod(r, r.at(0).with(r.int(3)), r.int(2)))
        }
        SYS_chown => writes("chown", PATH, |s, r| s.chown(r, r.path(0), 1)),
        SYS_lchown => writes("chown", PATH, |s, r| s.chown(r, r.path(0).with(NOFOLLOW), 1)),
        SYS_fchownat => writes("chown", PATH_AT, |s, r| s.chown(r, r.at(0).with(r.int(4)), 2)),
        SYS_utimensat => writes("set times", path_or_descriptor(call), System::utimensat),
        SYS_chdir => writes("chdir", Many, |s, r| s.chdir(r, r.path(0))),
        _ => return None,
    })
}

/// Calls that take or give a descriptor or a path, and so must never reach the real kernel.
fn refusals(call: &Call) -> Option<Entry> {
    let is_refused = matches!(
        call.number(),
        SYS_setxattr..=SYS_fremovexattr
            | SYS_io_setup..=SYS_io_cancel
            | SYS_mq_open..=SYS_mq_getsetattr
            | SYS_inotify_init..=SYS_inotify_rm_watch
            | SYS_pidfd_send_signal..=SYS_pidfd_open
            | SYS_inotify_init1 | SYS_fanotify_init | SYS_fanotify_mark
            | SYS_signalfd | SYS_signalfd4 | SYS_pidfd_getfd | SYS_userfaultfd
            | SYS_perf_event_open | SYS_memfd_secret | SYS_vmsplice | SYS_getdents
            | SYS_utime | SYS_utimes | SYS_futimesat
            | SYS_name_to_handle_at | SYS_open_by_handle_at
            | SYS_chroot | SYS_pivot_root | SYS_mount | SYS_umount2
    );
    is_refused.then(|| reads("unsupported call", Private, |_, r| unsupported(name_of(&r.call))))
}
