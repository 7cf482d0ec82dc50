//! What the runtime does when the program is stopped by a signal.

use super::instrumentation;
use crate::global::Word;
use crate::machine::fiber::{self, Holder};
use crate::machine::objects;
use crate::machine::traps::{Handlers, Registers, TICK, Trap};
use crate::model::{clock, system_calls};
use crate::run::{End, Object, Op, end, journal, limits, schedule, timers};
use joggle_engine::campaign;
use joggle_system::{Call, Errno};
use libc::{REG_R8, REG_R9, REG_R10, REG_RAX, REG_RDI, REG_RDX, REG_RIP, REG_RSI, c_int};

pub(super) const HANDLERS: Handlers = Handlers { trap, tick };

static STEPS_AT_LAST_TICK: Word<u64> = Word::new(0);

fn tick(interrupted_at: Option<usize>) -> bool {
    campaign::heartbeat();
    limits::tick();
    // Without instrumentation, a thread that spins on an atomic takes no step, so it is preempted.
    // Within libc it might hold one of libc's locks.
    let is_spinning = STEPS_AT_LAST_TICK.replace(journal::steps()) == journal::steps()
        && !instrumentation::has_been_called()
        && interrupted_at.is_some_and(|at| objects::loaded().program_code.contains(&at));
    interrupted_at
        .is_some_and(|at| is_spinning || is_empty_loop(at) || limits::out_of_time().is_some())
}

/// Whether the instruction at this address jumps to itself, with or without a `pause` before it.
/// That is what the compiler leaves of a wait for something that it knows cannot happen.
fn is_empty_loop(at: usize) -> bool {
    const LOOPS: [&[u8]; 2] = [&[0xeb, 0xfe], &[0xf3, 0x90, 0xeb, 0xfc]];
    let code = &objects::loaded().program_code;
    let has = |start: usize, bytes: &[u8]| {
        // SAFETY: it is read only if it lies within the executable's code.
        let found = || unsafe { std::slice::from_raw_parts(start as *const u8, bytes.len()) };
        code.contains(&start) && code.contains(&(start + bytes.len())) && found() == bytes
    };
    has(at, LOOPS[0]) || has(at, LOOPS[1]) || has(at - 2, LOOPS[1])
}

fn trap(trap: Trap, registers: &mut Registers) {
    let get = |register: c_int| registers[register as usize] as usize;
    match trap {
        Trap::SystemCall => {
            let arguments = [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9].map(get);
            // SAFETY: the program was making this call.
            let call = unsafe { Call::new(get(REG_RAX) as i64, &arguments) };
            registers[REG_RAX as usize] = match system_calls::answer(&call) {
                Ok(value) => value as i64,
                Err(Errno(code)) => -i64::from(code),
            };
        }
        Trap::CycleCounter if objects::loaded().vdso_code.contains(&get(REG_RIP)) => {
            end(End::Unsupported("reading a clock straight from the vDSO".into()))
        }
        Trap::CycleCounter => {
            let cycles = clock::cycles();
            registers[REG_RAX as usize] = i64::from(cycles as u32);
            registers[REG_RDX as usize] = (cycles >> 32) as i64;
        }
        Trap::Tick if is_empty_loop(get(REG_RIP)) => loop {
            schedule::step(Op::read("loop for ever", Object::None));
        },
        Trap::Tick => {
            if let Some(why) = limits::out_of_time() {
                end(why);
            }
            schedule::advance_to(timers::now().saturating_add(TICK));
            schedule::preempt();
        }
        Trap::Crash { signal, .. } if fiber::current() == Holder::Controller => {
            campaign::give_up(&format!("Joggle got signal {signal} between two runs"))
        }
        Trap::Crash { is_stack_overflow: true, .. } => {
            end(End::crash("stack-overflow", "overflowed its stack"))
        }
        Trap::Crash { signal, in_runtime: false, .. } if system_calls::has_handler(signal) => {
            end(End::Unsupported("a handler of the test's own for a hardware fault".into()))
        }
        Trap::Crash { signal, in_runtime, .. } => {
            let (cause, what) = match signal {
                libc::SIGSEGV => ("SIGSEGV", "used an invalid address"),
                libc::SIGBUS => ("SIGBUS", "used an invalid address"),
                libc::SIGFPE => ("SIGFPE", "made an arithmetic fault"),
                libc::SIGTRAP => ("SIGTRAP", "ran a breakpoint instruction"),
                _ => ("SIGILL", "ran an illegal instruction"),
            };
            end(End::Crash { cause: cause.to_owned(), what: what.to_owned(), in_runtime })
        }
    }
}
