//! System calls that bypass libc, as rustix's do in a build without Joggle's flags.
//!
//! Linux 5.11's *syscall user dispatch* turns each into a SIGSYS while a byte in the thread says
//! so. That byte is the one that says whether the thread is in the program's code. On an older
//! kernel these calls go unseen, and the watchdog names one that blocks.

use crate::kernel::{Call, Errno, real};
use crate::model;
use crate::run::{Baton, signals};
use libc::{REG_R8, REG_R9, REG_R10, REG_RAX, REG_RDI, REG_RDX, REG_RSI, c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;

const PR_SET_SYSCALL_USER_DISPATCH: c_int = 59;

/// libc's code, whose system calls go straight to the kernel.
static LIBC: OnceLock<Range<usize>> = OnceLock::new();

pub(crate) fn install() {
    LIBC.get_or_init(|| signals::segment_around(libc::getpid as *const () as usize));
    signals::handle(libc::SIGSYS, libc::SA_NODEFER, trapped);
}

/// Traps this thread's raw calls whenever `selector` holds 1. It must outlive the thread.
pub(crate) fn trap_this_thread(selector: *const u8) {
    if let Some(code) = LIBC.get() {
        // SAFETY: the kernel only reads the byte.
        let _ = unsafe {
            real!(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, 1, code.start, code.len(), selector)
        };
    }
}

extern "C" fn trapped(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(mut baton) = Baton::enter() else { return };
    // SAFETY: the kernel passes the interrupted thread's registers.
    let registers = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
    let arguments = [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9]
        .map(|register| registers[register as usize] as usize);
    // SAFETY: the program was making this call.
    let call = unsafe { Call::new(registers[REG_RAX as usize], &arguments) };
    registers[REG_RAX as usize] =
        match model::answer(&mut baton, &call).unwrap_or_else(|| call.make()) {
            Ok(value) => value as i64,
            Err(Errno(code)) => -i64::from(code),
        };
}
