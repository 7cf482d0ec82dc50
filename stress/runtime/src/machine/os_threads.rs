//! Fibers on real threads, for a debugger. One runs at a time, and the rest sleep on a futex.
//!
//! Each has the stacks and thread-locals that its fiber would, so the run is the same.

use super::gate::OTHER_STACK;
use super::layout::FiberId;
use crate::kernel::real;
use libc::{c_int, c_void};
use std::arch::asm;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Set when it is a thread's turn. Threads are numbered by the caller.
static TURNS: [AtomicU32; FiberId::LIMIT + 1] = [const { AtomicU32::new(0) }; FiberId::LIMIT + 1];

struct Launch {
    fiber: FiberId,
    number: usize,
    prepare: fn(),
    entry: extern "C" fn() -> !,
}

/// Starts the thread of `fiber`, which calls `prepare` and then `entry` at its first turn.
pub(super) fn start(
    fiber: FiberId,
    number: usize,
    thread_pointer: usize,
    prepare: fn(),
    entry: extern "C" fn() -> !,
) -> Result<(), String> {
    extern "C" fn begin(launch: *mut c_void) -> c_int {
        // SAFETY: it was boxed for this thread, and is not freed.
        let &Launch { fiber, number, prepare, entry } = unsafe { &*launch.cast() };
        wait(number);
        OTHER_STACK.store(fiber.stack_top(), Relaxed);
        prepare();
        entry()
    }
    let launch = Box::into_raw(Box::new(Launch { fiber, number, prepare, entry }));
    let flags = libc::CLONE_VM
        | libc::CLONE_FS
        | libc::CLONE_FILES
        | libc::CLONE_SIGHAND
        | libc::CLONE_THREAD
        | libc::CLONE_SYSVSEM
        | libc::CLONE_SETTLS;
    let stack = fiber.runtime_stack().end as *mut c_void;
    // SAFETY: the stack and the thread-locals are the fiber's. Its last thread has left them, since
    // `finish` touches no memory once it has passed the turn on.
    match unsafe {
        libc::clone(begin, stack, flags, launch.cast(), 0_usize, thread_pointer, 0_usize)
    } {
        -1 => Err(format!("cannot start a thread: {}", std::io::Error::last_os_error())),
        _ => Ok(()),
    }
}

fn wait(number: usize) {
    while TURNS[number].swap(0, Acquire) == 0 {
        // SAFETY: the word is static, and there is no timeout.
        let _ = unsafe { real!(SYS_futex, TURNS[number].as_ptr(), libc::FUTEX_WAIT, 0, 0) };
    }
}

pub(super) fn pass(from: usize, to: usize) {
    let other_stack = OTHER_STACK.load(Relaxed);
    TURNS[to].store(1, Release);
    // SAFETY: the word is static.
    let _ = unsafe { real!(SYS_futex, TURNS[to].as_ptr(), libc::FUTEX_WAKE, 1) };
    wait(from);
    OTHER_STACK.store(other_stack, Relaxed);
}

/// Passes the turn on and ends this thread, without using its stack in between.
pub(super) fn finish(to: usize) -> ! {
    // SAFETY: a release store to a static word, a futex wake, and the end of the thread.
    unsafe {
        asm!(
            "mov dword ptr [rdi], 1; syscall",
            "mov eax, {exit}; xor edi, edi; syscall",
            exit = const libc::SYS_exit,
            in("rax") libc::SYS_futex,
            in("rdi") TURNS[to].as_ptr(),
            in("rsi") libc::FUTEX_WAKE as usize,
            in("rdx") 1_usize,
            options(noreturn, nostack),
        )
    }
}
