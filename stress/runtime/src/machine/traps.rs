//! The program's actions that reach the runtime as signals.
//!
//! Linux's *syscall user dispatch* turns each system call that the program makes, in libc or not,
//! into a SIGSYS. Reading the cycle counter and growing a stack each raise a SIGSEGV.
//!
//! Every signal arrives on one alternate stack. A handler that may change fiber cannot stay there,
//! so the signal's frame is first moved to the fiber's own runtime stack.

use super::fiber::{self, Holder};
use super::gate::{self, IN_PROGRAM, OTHER_STACK};
use super::{objects, stacks};
use crate::global::Word;
use crate::kernel::{self, real};
use libc::{c_int, siginfo_t, ucontext_t};
use std::arch::{asm, naked_asm};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// The processor time between two [`Trap::Tick`]s.
pub(crate) const TICK: Duration = Duration::from_millis(10);

const SIGNAL_STACK: usize = 128 << 10;
/// What a function may use below its stack pointer.
const RED_ZONE: usize = 128;
const RDTSC: [u8; 2] = [0x0f, 0x31];
const RDTSCP: [u8; 3] = [0x0f, 0x01, 0xf9];

/// The general registers, by libc's `REG_` numbers.
pub(crate) type Registers = [i64; 23];

/// Why the program was stopped.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Trap {
    /// It made a system call, whose result goes in `rax`.
    SystemCall,
    /// It read the cycle counter, whose value goes in `edx` and `eax`.
    CycleCounter,
    /// The [`Handlers::tick`] asked for it.
    Tick,
    /// This signal is fatal. It may also come from the runtime, as it follows a program's pointer.
    Crash { signal: c_int, is_stack_overflow: bool, in_runtime: bool },
}

#[derive(Clone, Copy)]
pub(crate) struct Handlers {
    /// Runs on the fiber's runtime stack, and may do all that an intercepted function may.
    pub(crate) trap: fn(Trap, &mut Registers),
    /// Runs at any moment, so it must be async-signal-safe. It is given the address at which the
    /// program was interrupted, if it was the program, and says whether it wants a [`Trap::Tick`].
    pub(crate) tick: fn(Option<usize>) -> bool,
}

static HANDLERS: Word<Handlers> = Word::new(Handlers { trap: |_, _| (), tick: |_| false });
/// Carries a trap from [`receive`] to [`handle`].
static RECEIVED: Word<Trap> = Word::new(Trap::Tick);

/// Sets up the handlers for this process.
pub(crate) fn install(handlers: Handlers) -> Result<(), String> {
    const SA_RESTORER: c_int = 0x0400_0000;
    HANDLERS.set(handlers);
    let flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER | libc::SA_RESTART;
    // The kernel's own structure: the handler, flags, where the handler returns to, and a mask.
    let restorer = sigaction_restorer as *const () as usize + 1;
    let action = [receive as *const () as usize, (flags | SA_RESTORER) as usize, restorer, 0];
    let (crashes, none) = ([libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE], 0_u64);
    // SAFETY: the structure is valid, and the handler has the type that `SA_SIGINFO` asks for.
    unsafe {
        for signal in crashes.into_iter().chain([libc::SIGTRAP, libc::SIGSYS, libc::SIGPROF]) {
            let _ = real!(SYS_rt_sigaction, signal, action.as_ptr(), 0, 8);
        }
        let _ = real!(SYS_rt_sigprocmask, libc::SIG_SETMASK, &raw const none, 0, 8);
    }
    arm_this_thread()
}

/// Has the kernel trap this real thread. A new thread needs it, and so does a fork.
pub(crate) fn arm_this_thread() -> Result<(), String> {
    const PR_SET_SYSCALL_USER_DISPATCH: c_int = 59;
    let stack = Box::leak(Box::<[u8]>::new_uninit_slice(SIGNAL_STACK));
    let stack =
        libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() };
    let exempt = &objects::loaded().runtime_code;
    // SAFETY: the stack is never freed, and the kernel only reads the flag, which is static.
    unsafe {
        let _ = real!(SYS_sigaltstack, &raw const stack, 0);
        let _ = real!(SYS_prctl, libc::PR_SET_TSC, libc::PR_TSC_SIGSEGV);
        let flag = IN_PROGRAM.as_ptr();
        real!(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, 1, exempt.start, exempt.len(), flag)
    }
    .map(drop)
    .map_err(|error| {
        format!(
            "this kernel cannot trap system calls, which takes Linux 5.11: {}",
            kernel::describe(error)
        )
    })
}

/// Starts this process's ticks. A fork does not inherit them.
pub(crate) fn start_ticking() {
    let period = libc::timeval { tv_sec: 0, tv_usec: TICK.as_micros() as i64 };
    let timer = libc::itimerval { it_interval: period, it_value: period };
    // SAFETY: the kernel only reads the structure.
    let _ = unsafe { real!(SYS_setitimer, libc::ITIMER_PROF, &raw const timer, 0) };
}

/// Where handlers return to, one byte in. It must lie in the runtime's code, which is exempt from
/// trapping. Unwinders know a signal's frame by these very bytes, and gdb by the name as well.
#[unsafe(naked)]
unsafe extern "C" fn sigaction_restorer() {
    naked_asm!("nop", ".byte 0x48, 0xc7, 0xc0, 15, 0, 0, 0", "syscall", "ud2")
}

unsafe extern "C" fn receive(signal: c_int, info: *mut siginfo_t, context: *mut ucontext_t) {
    // SAFETY: the kernel passes both structures, and the address in the first is just a number.
    let (info, registers) = unsafe { (&*info, &mut (*context).uc_mcontext.gregs) };
    // SAFETY: as above.
    let address = unsafe { info.si_addr() }.addr();
    let [at, stack] = [libc::REG_RIP, libc::REG_RSP].map(|it| registers[it as usize] as usize);
    let in_program = gate::is_in_program();
    let trap = match signal {
        libc::SIGSYS => Trap::SystemCall,
        libc::SIGPROF => {
            let in_program = in_program && !objects::loaded().runtime_code.contains(&at);
            if !((HANDLERS.get().tick)(in_program.then_some(at)) && in_program) {
                return;
            }
            Trap::Tick
        }
        libc::SIGSEGV if stacks::grow(address) => return,
        libc::SIGSEGV if info.si_code == libc::SI_KERNEL && skip_cycle_counter(registers) => {
            if !in_program {
                return;
            }
            Trap::CycleCounter
        }
        _ => Trap::Crash {
            signal,
            is_stack_overflow: signal == libc::SIGSEGV && address.abs_diff(stack) < kernel::PAGE,
            in_runtime: !in_program,
        },
    };
    gate::set_in_program(false);
    RECEIVED.set(trap);
    let free_below = match fiber::current() {
        Holder::Controller => stack - RED_ZONE,
        Holder::Fiber(fiber) if fiber.runtime_stack().contains(&stack) => stack - RED_ZONE,
        Holder::Fiber(_) => OTHER_STACK.load(Relaxed),
    };
    // SAFETY: nothing is in use below that address, and this handler has nothing left to do.
    unsafe { move_frame(context, free_below) }
}

/// If the faulting instruction reads the cycle counter, completes it with a reading of zero.
fn skip_cycle_counter(registers: &mut Registers) -> bool {
    let at = registers[libc::REG_RIP as usize] as *const u8;
    // SAFETY: the processor has decoded this instruction, and a byte is read only if those before
    // it show that it is part of that.
    let begins_with = |code: &[u8]| (0..code.len()).all(|it| unsafe { *at.add(it) } == code[it]);
    let is_code = at.addr() >> 47 == 0;
    let Some(code) = [&RDTSC[..], &RDTSCP].into_iter().find(|code| is_code && begins_with(code))
    else {
        return false;
    };
    registers[libc::REG_RIP as usize] += code.len() as i64;
    (registers[libc::REG_RAX as usize], registers[libc::REG_RDX as usize]) = (0, 0);
    if code == RDTSCP {
        registers[libc::REG_RCX as usize] = 0;
    }
    true
}

/// Copies the signal's frame to just below `top`, and goes on in [`handle`] there.
unsafe fn move_frame(context: *mut ucontext_t, top: usize) -> ! {
    /// Where the saved vector registers say how much room they take, after a magic number.
    const SIZE_OFFSET: usize = 464;
    const HAS_SIZE: u32 = 0x4650_5853;
    // SAFETY: the frame runs from the return address below the context to the end of the vector
    // registers. It is moved by a multiple of 64, which is the alignment that those need.
    unsafe {
        let (start, vectors) = (context.addr() - 8, (*context).uc_mcontext.fpregs.addr());
        let [magic, size] = ((vectors + SIZE_OFFSET) as *const [u32; 2]).read();
        let length = vectors + if magic == HAS_SIZE { size as usize } else { 512 } - start;
        let moved = (top - length - 64) / 64 * 64 + start % 64;
        (moved as *mut u8).copy_from(start as *const u8, length);
        let context = (moved + 8) as *mut ucontext_t;
        (*context).uc_mcontext.fpregs = (moved + vectors - start) as _;
        asm!("mov rsp, {}", "jmp {}", in(reg) moved, sym handle, in("rdi") context, options(noreturn))
    }
}

unsafe extern "C" fn handle(context: *mut ucontext_t) {
    // SAFETY: `move_frame` passes the copy, which this stack keeps.
    let registers = unsafe { &mut (*context).uc_mcontext.gregs };
    let (trap, runtime_stack) = (RECEIVED.get(), OTHER_STACK.load(Relaxed));
    if !matches!(trap, Trap::Crash { .. }) {
        // As in a call through the gate, the program's registers go on its stack.
        let saved: [i64; 16] = std::array::from_fn(|register| registers[register]);
        let below =
            (registers[libc::REG_RSP as usize] as usize - RED_ZONE - size_of_val(&saved)) & !15;
        // SAFETY: that part of the stack is not in use.
        unsafe { (below as *mut [i64; 16]).write(saved) };
        OTHER_STACK.store(below, Relaxed);
    }
    (HANDLERS.get().trap)(trap, registers);
    OTHER_STACK.store(runtime_stack, Relaxed);
    gate::set_in_program(true);
}
