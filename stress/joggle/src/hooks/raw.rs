//! System calls that bypass libc, as rustix's do in a build without Joggle's flags.
//!
//! Linux 5.11's *syscall user dispatch* turns each into a SIGSYS while a byte in the thread says
//! so. That byte is the one that says whether the thread is in the program's code. On an older
//! kernel these calls go unseen, and the watchdog names one that blocks.

use crate::kernel::{Call, Errno};
use crate::model;
use crate::run::{Baton, signals};
use libc::{REG_R8, REG_R9, REG_R10, REG_RAX, REG_RDI, REG_RDX, REG_RSI, c_int, c_void};

pub(super) fn install() {
    signals::handle(libc::SIGSYS, libc::SA_NODEFER, trapped);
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
