//! The signals that end or interrupt a run: crashes, and word from the watchdog.

use super::Baton;
use crate::kernel::{self, PAGE, real};
use libc::{c_int, c_void, siginfo_t};
use std::ops::Range;
use std::sync::OnceLock;
use std::time::Duration;

/// From the watchdog to every thread: the one that has the baton is asleep in the kernel.
pub(crate) const STUCK: c_int = 61;
/// The same: it has computed for too long.
pub(crate) const SPINNING: c_int = 62;
/// The same: it may be spinning on an atomic that this build cannot see, so others should run.
pub(crate) const PREEMPT: c_int = 63;
/// The processor time between one preemption and the next.
pub(crate) const TIME_SLICE: Duration = Duration::from_millis(10);

const CRASHES: [(c_int, &str, &str); 5] = [
    (libc::SIGSEGV, "SIGSEGV", "used an invalid address"),
    (libc::SIGBUS, "SIGBUS", "used an invalid address"),
    (libc::SIGABRT, "SIGABRT", "aborted the process"),
    (libc::SIGILL, "SIGILL", "ran an illegal instruction"),
    (libc::SIGFPE, "SIGFPE", "made an arithmetic fault"),
];

/// The executable's code. Elsewhere a thread may hold one of libc's locks.
static PROGRAM: OnceLock<Range<usize>> = OnceLock::new();

const PR_SET_SYSCALL_USER_DISPATCH: c_int = 59;

/// libc's code, whose system calls go straight to the kernel.
static LIBC: OnceLock<Range<usize>> = OnceLock::new();

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

pub(super) fn install() {
    PROGRAM.get_or_init(|| segment_around(install as *const () as usize));
    LIBC.get_or_init(|| segment_around(libc::getpid as *const () as usize));
    for (signal, ..) in CRASHES {
        handle(signal, libc::SA_ONSTACK, crashed);
    }
    for signal in [STUCK, SPINNING] {
        handle(signal, libc::SA_ONSTACK, watchdog_barked);
    }
    handle(PREEMPT, 0, preempted);
}

pub(crate) fn handle(signal: c_int, flags: c_int, handler: Handler) {
    // SAFETY: all zeros is a valid action, and the handler has the type that `SA_SIGINFO` asks for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as usize;
        action.sa_flags = flags | libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(signal, &action, std::ptr::null_mut());
    }
}

/// Has this thread's handlers run on `stack`, which must stay mapped.
pub(crate) fn use_stack(stack: Range<usize>) {
    let stack = libc::stack_t { ss_sp: stack.start as _, ss_flags: 0, ss_size: stack.len() };
    // SAFETY: the kernel only reads the structure.
    let _ = unsafe { real!(SYS_sigaltstack, &raw const stack, 0) };
}

/// Traps this thread's raw calls whenever `selector` holds 1. It must outlive the thread.
pub(crate) fn trap_raw_calls(selector: *const u8) {
    if let Some(code) = LIBC.get() {
        // SAFETY: the kernel only reads the byte.
        let _ = unsafe {
            real!(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, 1, code.start, code.len(), selector)
        };
    }
}

/// The mapping that holds `address`.
fn segment_around(address: usize) -> Range<usize> {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let range = |line: &str| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
    };
    let text = String::from_utf8_lossy(&maps);
    text.lines()
        .filter_map(range)
        .find(|range| range.contains(&address))
        .unwrap_or(0..usize::MAX >> 1)
}

fn register(context: *mut c_void, register: c_int) -> usize {
    // SAFETY: the kernel passes a handler the interrupted thread's registers.
    unsafe { (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[register as usize] as usize }
}

extern "C" fn crashed(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: a crash ends the run.
    let Some(mut baton) = (unsafe { Baton::seize() }) else { kernel::exit(128 + signal) };
    let (_, name, what) = CRASHES.into_iter().find(|it| it.0 == signal).unwrap_or(CRASHES[0]);
    // SAFETY: the kernel passes a valid structure, whose address field is just a number.
    let address = unsafe { (*info).si_addr() }.addr();
    if signal == libc::SIGSEGV && address.abs_diff(register(context, libc::REG_RSP)) < PAGE {
        baton.crash("stack-overflow", "overflowed its stack");
    }
    baton.crash(name, what)
}

extern "C" fn watchdog_barked(signal: c_int, _: *mut siginfo_t, _: *mut c_void) {
    // SAFETY: either call ends the run.
    if let Some(mut baton) = unsafe { Baton::seize() } {
        if signal == STUCK { baton.is_stuck() } else { baton.spins() }
    }
}

extern "C" fn preempted(_: c_int, _: *mut siginfo_t, context: *mut c_void) {
    let at = register(context, libc::REG_RIP);
    if PROGRAM.get().is_some_and(|code| code.contains(&at))
        && let Some(mut baton) = Baton::enter()
    {
        baton.spend(TIME_SLICE);
        baton.rest();
    }
}
