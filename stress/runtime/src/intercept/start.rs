//! The start and the end of the process, and the start of a panic.

use super::define::{Original, Words, define, interpose};
use super::{instrumentation, traps};
use crate::global::Word;
use crate::machine::gate;
use crate::model::threads::{self, DEFAULT_STACK, Request};
use crate::model::{output, panics, system_calls};
use crate::run::{End, end};
use crate::search::{self, Program};
use libc::{c_char, c_int};
use std::arch::naked_asm;

type Strings = *mut *mut c_char;
type Main = unsafe extern "C" fn(c_int, Strings, Strings) -> c_int;

/// libc's start-up function, and the arguments that the executable called it with.
struct Startup(&'static Original, Words);

static MAIN: Word<usize> = Word::new(0);

unsafe extern "C" {
    static mut environ: Strings;
}

define! {
    __libc_start_main => |words, original| {
        let startup = Startup(original, words);
        let argument = (&raw const startup).addr();
        // SAFETY: `startup` outlives the thread, as `take_charge` does not return once it has begun.
        let main = unsafe { Request::new(start_program, argument, DEFAULT_STACK, false) };
        let has_called_hooks = instrumentation::has_been_called;
        search::take_charge(Program { main, handlers: traps::HANDLERS, has_called_hooks });
        // SAFETY: this is the call that the executable meant to make.
        unsafe { original.call(words) }
    };
}

interpose! {
    exit => |[code, ..]| threads::exit_process(code as c_int);
    abort => |_| end(End::crash("SIGABRT", "aborted the process"));
    // Their system calls would be trapped too, but no backtrace can be taken from there.
    posix_spawn @ "GLIBC_2.15" => |_| system_calls::refuse_child_process();
    posix_spawnp @ "GLIBC_2.15" => |_| system_calls::refuse_child_process();
}

/// It jumps to the unwinder, since this library is built so that nothing can unwind through it.
#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C" fn _Unwind_RaiseException(exception: usize) -> c_int {
    extern "C" fn note(exception: usize) -> *mut libc::c_void {
        static ORIGINAL: Original = Original::new("_Unwind_RaiseException\0", "\0");
        gate::enter(|| panics::raised(exception));
        ORIGINAL.address()
    }
    naked_asm!(
        ".cfi_startproc",
        "push rdi; .cfi_def_cfa_offset 16",
        "call {}",
        "pop rdi; .cfi_def_cfa_offset 8",
        "jmp rax",
        ".cfi_endproc",
        sym note
    )
}

/// std prints a backtrace for a panic during a panic, whatever `RUST_BACKTRACE` says. Finding its
/// symbols would cost a second in each run, so that backtrace is left empty.
#[unsafe(no_mangle)]
unsafe extern "C" fn _Unwind_Backtrace(visit: usize, state: usize) -> c_int {
    const END_OF_STACK: c_int = 5;
    static ORIGINAL: Original = Original::new("_Unwind_Backtrace\0", "\0");
    if gate::enter(output::is_reporting_panic) == Some(true) {
        return END_OF_STACK;
    }
    // SAFETY: that is the unwinder's signature, and the arguments are the caller's.
    unsafe {
        let original: unsafe extern "C" fn(usize, usize) -> c_int =
            std::mem::transmute(ORIGINAL.address());
        original(visit, state)
    }
}

/// Runs as the program, on the main fiber.
unsafe extern "C" fn start_program(startup: usize) -> usize {
    // SAFETY: the argument is the `Startup` above. The list of variables ends in null, and its copy
    // has room for that too.
    unsafe {
        // `setenv` changes the list in place, so it is moved to memory that is put back after a run.
        let count = (0..).take_while(|&index| !environ.add(index).read().is_null()).count() + 1;
        let copy: Strings = libc::calloc(count, size_of::<usize>()).cast();
        copy.copy_from(environ, count);
        environ = copy;

        let Startup(original, mut words) = *(startup as *const Startup);
        MAIN.set(std::mem::replace(&mut words[0], enter_main as *const () as usize));
        original.call(words) as usize
    }
}

unsafe extern "C" fn enter_main(count: c_int, arguments: Strings, variables: Strings) -> c_int {
    threads::reach_main();
    // SAFETY: it is the executable's `main`, with the arguments that libc has for it.
    let code =
        unsafe { std::mem::transmute::<usize, Main>(MAIN.get())(count, arguments, variables) };
    gate::enter(|| threads::exit_process(code)).unwrap_or(code)
}
