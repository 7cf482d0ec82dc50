//! Passes each system call to the part that answers it. One that no part knows ends the run with no
//! verdict, so nothing that the program does reaches the world outside unseen.

use super::{accesses, clock, futex, hardware, io, signals, threads};
use crate::machine::{FiberId, mappings};
use crate::run::{End, Op, end, memory, schedule};
use joggle_system::{Answer, Call, Errno, call_name};

pub(crate) use signals::has_handler;

pub(crate) fn answer(call: &Call) -> Answer {
    accesses::end_stretch();
    let answer = dispatch(call);
    signals::deliver();
    answer
}

fn unsupported(what: &str) -> ! {
    end(End::Unsupported(what.to_owned()))
}

pub(crate) fn refuse_child_process() -> ! {
    unsupported("a child process")
}

fn dispatch(call: &Call) -> Answer {
    let pid = FiberId::MAIN.tid();
    match call.number() {
        libc::SYS_futex => futex::futex(call),
        libc::SYS_sched_yield => {
            memory::with(|memory| memory.limit_staleness());
            schedule::step(Op::YIELD);
            Ok(0)
        }
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => clock::sleep(call),
        libc::SYS_clock_gettime
        | libc::SYS_clock_getres
        | libc::SYS_gettimeofday
        | libc::SYS_getrusage
        | libc::SYS_time => clock::read(call),

        libc::SYS_getpid | libc::SYS_getpgrp | libc::SYS_getpgid | libc::SYS_getsid => {
            Ok(pid as usize)
        }
        libc::SYS_getppid => Ok(1),
        libc::SYS_gettid => Ok(threads::own_tid() as usize),
        libc::SYS_exit => threads::exit(0),
        libc::SYS_exit_group => threads::exit_process(call.int(0)),

        libc::SYS_rt_sigaction => signals::action(call),
        libc::SYS_rt_sigprocmask => signals::mask(call),
        libc::SYS_rt_sigpending => signals::pending(call),
        libc::SYS_pause | libc::SYS_rt_sigsuspend | libc::SYS_rt_sigtimedwait => {
            signals::wait(call)
        }
        libc::SYS_kill if call.int(0) == pid => threads::signal(None, call.int(1)),
        libc::SYS_tgkill if call.int(0) == pid => threads::signal(Some(call.int(1)), call.int(2)),
        libc::SYS_tkill => threads::signal(Some(call.int(0)), call.int(1)),
        libc::SYS_kill | libc::SYS_tgkill => unsupported("a signal to another process"),

        libc::SYS_mmap | libc::SYS_munmap | libc::SYS_mremap | libc::SYS_mprotect => map(call),
        libc::SYS_madvise | libc::SYS_msync | libc::SYS_mincore if mappings::owns(call.word(0)) => {
            call.make()
        }
        libc::SYS_getrandom | libc::SYS_sched_getaffinity | libc::SYS_getcpu => ask_hardware(call),

        // These only read what is the same in every run.
        libc::SYS_prlimit64 if call.int(0) == 0 && call.word(2) == 0 => {
            io::answer(call).unwrap_or_else(|| call.make())
        }
        libc::SYS_uname
        | libc::SYS_getuid
        | libc::SYS_geteuid
        | libc::SYS_getgid
        | libc::SYS_getegid
        | libc::SYS_getgroups
        | libc::SYS_getresuid
        | libc::SYS_getresgid
        | libc::SYS_sched_get_priority_max
        | libc::SYS_sched_get_priority_min
        | libc::SYS_sysinfo => call.make(),
        // These are hints, or ask for what a program can do without. A `brk` of 0 has failed, and a
        // `membarrier` of 0 offers no commands.
        libc::SYS_prctl if matches!(call.int(0), libc::PR_SET_NAME | libc::PR_SET_VMA) => Ok(0),
        libc::SYS_membarrier if call.int(0) != 0 => Err(Errno(libc::EINVAL)),
        libc::SYS_brk
        | libc::SYS_madvise
        | libc::SYS_membarrier
        | libc::SYS_mlock
        | libc::SYS_munlock
        | libc::SYS_sched_setaffinity
        | libc::SYS_setpriority
        | libc::SYS_sigaltstack => Ok(0),
        libc::SYS_prctl if call.int(0) == PR_GET_AUXV => Err(Errno(libc::EINVAL)),

        libc::SYS_ppoll if call.word(3) != 0 && signals::is_used() => unsupported(MASKED_WAIT),
        libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2
            if call.word(4) != 0 && signals::is_used() =>
        {
            unsupported(MASKED_WAIT)
        }
        libc::SYS_clone
        | libc::SYS_clone3
        | libc::SYS_fork
        | libc::SYS_vfork
        | libc::SYS_execve
        | libc::SYS_wait4
        | libc::SYS_waitid => refuse_child_process(),
        number => io::answer(call).unwrap_or_else(|| match call_name(number) {
            Some(name) => unsupported(&format!("the system call {name}")),
            None => Err(Errno(libc::ENOSYS)),
        }),
    }
}

const MASKED_WAIT: &str = "waiting for descriptors under a signal mask";
const PR_GET_AUXV: libc::c_int = 0x4155_5856;

fn ask_hardware(call: &Call) -> Answer {
    let buffer = |start: usize, length: usize| match (call.word(start), call.word(length)) {
        (_, 0) => Ok(&mut [][..]),
        (0, _) => Err(Errno(libc::EFAULT)),
        // SAFETY: the two arguments are a buffer that the kernel would fill, and its length.
        (start, length) => Ok(unsafe { std::slice::from_raw_parts_mut(start as *mut u8, length) }),
    };
    match call.number() {
        libc::SYS_getrandom => buffer(0, 1).map(hardware::fill_with_random).map(|()| call.word(1)),
        libc::SYS_sched_getaffinity => {
            hardware::affinity(buffer(2, 1)?).then_some(call.word(1)).ok_or(Errno(libc::EINVAL))
        }
        _ => {
            // SAFETY: the arguments are places for the processor and its node.
            unsafe { (call.write(0, hardware::current_cpu() as u32), call.write(1, 0_u32)) };
            Ok(0)
        }
    }
}

fn map(call: &Call) -> Answer {
    let (address, length) = (call.word(0), call.word(1));
    let is_fixed = call.int(3) & (libc::MAP_FIXED | libc::MAP_FIXED_NOREPLACE) != 0;
    if (call.number() != libc::SYS_mmap || is_fixed) && !mappings::owns(address) {
        unsupported("a change to memory that the test did not map");
    }
    // SAFETY: each is the program's own call, on memory that it has mapped.
    unsafe {
        match call.number() {
            libc::SYS_mmap => {
                let (access, flags) = (call.int(2), call.int(3));
                let fd = match flags & libc::MAP_ANONYMOUS {
                    0 => {
                        let is_shared = flags & libc::MAP_SHARED != 0;
                        io::backing(call.int(4), access & libc::PROT_WRITE != 0, is_shared)?
                    }
                    _ => -1,
                };
                mappings::map(
                    is_fixed.then_some(address),
                    length,
                    access,
                    flags,
                    (fd, call.word(5)),
                )
            }
            libc::SYS_mremap if call.int(3) & libc::MREMAP_FIXED == 0 => mappings::remap(
                address,
                length,
                call.word(2),
                call.int(3) & libc::MREMAP_MAYMOVE != 0,
            ),
            libc::SYS_mremap => unsupported("mremap to a fixed address"),
            _ => call.make(),
        }
    }
}
