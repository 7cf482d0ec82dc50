//! The boundary between the program and the runtime.
//!
//! Each fiber has two stacks, and every crossing changes from one to the other. So the runtime's
//! frames, which differ between a traced run and a plain one, never lie where a program with a
//! dangling pointer could read them, and they cannot overflow the program's stack.

use std::arch::naked_asm;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};

/// Whether the program's code is running. The kernel reads it too, and traps system calls while it
/// is set.
pub(super) static IN_PROGRAM: AtomicBool = AtomicBool::new(false);

/// The stack pointer of the side that is not running.
pub(super) static OTHER_STACK: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
pub(crate) fn is_in_program() -> bool {
    IN_PROGRAM.load(Relaxed)
}

/// The fences order the change for a signal handler.
#[inline(always)]
pub(super) fn set_in_program(value: bool) {
    compiler_fence(SeqCst);
    IN_PROGRAM.store(value, Relaxed);
    compiler_fence(SeqCst);
}

/// Runs `work` as the runtime, if it is the program that calls. Otherwise gives `None`: the caller
/// is the runtime itself, or the process has not been taken over.
#[inline(always)]
pub(crate) fn enter<R>(work: impl FnOnce() -> R) -> Option<R> {
    if !is_in_program() {
        return None;
    }
    set_in_program(false);
    let result = on_other_stack(work);
    set_in_program(true);
    Some(result)
}

/// Runs the program's code from within the runtime, on a fiber.
pub(crate) fn call_program<R>(work: impl FnOnce() -> R) -> R {
    on_other_stack(|| {
        set_in_program(true);
        let result = work();
        set_in_program(false);
        result
    })
}

/// While the runtime runs, the lowest address in use on the program's stack. The program's saved
/// registers are there too.
pub(crate) fn program_stack_pointer() -> usize {
    OTHER_STACK.load(Relaxed)
}

#[inline(always)]
fn on_other_stack<R, F: FnOnce() -> R>(work: F) -> R {
    struct Frame<F, R>(ManuallyDrop<F>, MaybeUninit<R>);
    unsafe extern "C" fn perform<R, F: FnOnce() -> R>(frame: *mut ()) {
        // SAFETY: it is the frame below, and this is called once.
        let Frame(work, result) = unsafe { &mut *frame.cast::<Frame<F, R>>() };
        // SAFETY: as above.
        result.write(unsafe { ManuallyDrop::take(work) }());
    }
    let mut frame = Frame::<F, R>(ManuallyDrop::new(work), MaybeUninit::uninit());
    // SAFETY: a fiber is running, so the other stack is unused below `OTHER_STACK`. `perform` fills
    // in the result, and being `extern "C"` it cannot unwind.
    unsafe {
        change_stack((&raw mut frame).cast(), perform::<R, F>);
        frame.1.assume_init()
    }
}

/// Calls `function` on the other stack. Registers are cleared in both directions, so that neither
/// side's values end up on the other's stack. The directives let a backtrace cross.
#[unsafe(naked)]
unsafe extern "C" fn change_stack(argument: *mut (), function: unsafe extern "C" fn(*mut ())) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16",
        "mov rbp, rsp; .cfi_def_cfa_register rbp",
        "push rbx; push r12; push r13; push r14; push r15",
        ".cfi_offset rbx, -24; .cfi_offset r12, -32; .cfi_offset r13, -40",
        ".cfi_offset r14, -48; .cfi_offset r15, -56",
        "mov rax, [rip + {other}]; push rax",
        "mov [rip + {other}], rsp; mov rsp, rax",
        "xor ebx, ebx; xor r12d, r12d; xor r13d, r13d; xor r14d, r14d; xor r15d, r15d",
        "call rsi",
        "lea rsp, [rbp - 48]",
        "pop rax; mov [rip + {other}], rax",
        "pop r15; pop r14; pop r13; pop r12; pop rbx",
        "pop rbp; .cfi_def_cfa rsp, 8",
        "xor eax, eax; xor ecx, ecx; xor edx, edx; xor esi, esi; xor edi, edi",
        "xor r8d, r8d; xor r9d, r9d; xor r10d, r10d; xor r11d, r11d",
        "ret",
        ".cfi_endproc",
        other = sym OTHER_STACK,
    )
}
