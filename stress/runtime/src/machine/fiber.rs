//! The program's threads, as fibers on one real thread.
//!
//! The *controller* is the code that begins each run and hears how it ended. It keeps the process's
//! own stack and thread-locals. Fibers pass control straight to each other.

pub(crate) use super::stacks::{allowed as stack, mapped as touched_stack};

use super::gate::OTHER_STACK;
use super::layout::FiberId;
use super::tls::{self, Locals};
use super::{os_threads, stacks};
use crate::global::{Global, Word};
use crate::kernel;
use std::arch::naked_asm;
use std::ops::Range;

/// Who has control.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holder {
    Controller,
    Fiber(FiberId),
}

/// Where a fiber, or the controller, goes on when it next has control.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Suspended {
    pub(super) stack_pointer: usize,
    thread_pointer: usize,
}

struct Pool {
    /// By fiber. These outlast runs.
    locals: Vec<Locals>,
    /// The fibers below this have been used in this run.
    fresh: usize,
    free: Vec<FiberId>,
}

static POOL: Global<Pool> = Global::new(Pool { locals: Vec::new(), fresh: 0, free: Vec::new() });
static CURRENT: Word<Holder> = Word::new(Holder::Controller);
/// By [`Holder::index`].
static SUSPENDED: [Word<Suspended>; FiberId::LIMIT + 1] =
    [const { Word::new(Suspended { stack_pointer: 0, thread_pointer: 0 }) }; FiberId::LIMIT + 1];
/// What a fiber is resumed for, if the controller only wants to look at it.
static VISIT: Word<Option<fn()>> = Word::new(None);
/// If each fiber has a real thread, what that thread does first.
static ON_OS_THREADS: Word<Option<fn()>> = Word::new(None);

impl Holder {
    fn index(self) -> usize {
        match self {
            Self::Controller => 0,
            Self::Fiber(fiber) => fiber.0 + 1,
        }
    }
}

/// From now on each fiber has a real thread, which is slow but lets a debugger show them all.
/// Each such thread begins by calling `prepare`.
pub(crate) fn use_os_threads(prepare: fn()) {
    ON_OS_THREADS.set(Some(prepare));
}

/// Makes every fiber but [`FiberId::MAIN`] free for the next run.
pub(crate) fn release_all() {
    POOL.with(|pool| {
        pool.fresh = 1;
        pool.free.clear();
    });
}

/// A fiber that calls `entry` when it first has control, or `None` if the stack is too large or
/// there are too many. An error is the runtime's own failure.
pub(crate) fn create(stack: usize, entry: extern "C" fn() -> !) -> Result<Option<FiberId>, String> {
    POOL.with(|pool| {
        if stack > FiberId::LARGEST_STACK || (pool.free.is_empty() && pool.fresh == FiberId::LIMIT)
        {
            return Ok(None);
        }
        let fiber = pool.free.pop().unwrap_or(FiberId(pool.fresh));
        pool.fresh = pool.fresh.max(fiber.0 + 1);
        if fiber.0 == pool.locals.len() {
            kernel::map_at(fiber.runtime_stack())
                .map_err(|error| format!("cannot map a stack: {}", kernel::describe(error)))?;
            pool.locals.push(Locals::new(fiber)?);
        }
        stacks::prepare(fiber, stack);
        let locals = &pool.locals[fiber.0];
        // What `swap` pops: the program's stack pointer, six registers, and where to return to.
        let first_frame =
            [fiber.stack_top(), 0, 0, 0, 0, entry as usize, 0, begin as *const () as usize];
        // The busy ends of stacks that all began on a page would share a few sets of the cache.
        let top = fiber.runtime_stack().end - 64 - fiber.0 * 1600 % kernel::PAGE;
        let stack_pointer = top - size_of_val(&first_frame);
        // SAFETY: the fiber is not in use, and its stack is mapped.
        unsafe {
            locals.reset();
            (stack_pointer as *mut [usize; 8]).write(first_frame);
        }
        let suspended = Suspended { stack_pointer, thread_pointer: locals.pointer };
        SUSPENDED[Holder::Fiber(fiber).index()].set(suspended);
        if let Some(prepare) = ON_OS_THREADS.get() {
            os_threads::start(fiber, Holder::Fiber(fiber).index(), locals.pointer, prepare, entry)?;
        }
        Ok(Some(fiber))
    })
}

/// Lets a later thread have a fiber that has [`finish`]ed, or is about to.
pub(crate) fn release(fiber: FiberId) {
    POOL.with(|pool| pool.free.push(fiber));
}

/// The `pthread_t` of the fiber's thread.
pub(crate) fn handle(fiber: FiberId) -> usize {
    POOL.with(|pool| pool.locals[fiber.0].pointer)
}

pub(crate) fn locals(fiber: FiberId) -> Range<usize> {
    POOL.with(|pool| pool.locals[fiber.0].range.clone())
}

#[inline]
pub(crate) fn current() -> Holder {
    CURRENT.get()
}

/// Passes control, and returns when it comes back.
#[inline]
pub(crate) fn switch(to: Holder) {
    pass(to);
    serve_visits();
}

/// Passes control for good.
pub(crate) fn finish(to: Holder) -> ! {
    if ON_OS_THREADS.get().is_some() {
        CURRENT.set(to);
        os_threads::finish(to.index());
    }
    pass(to);
    unreachable!("a fiber that has finished is not resumed")
}

/// Has the controller run `look` on a suspended fiber's stack, as it must to take its backtrace.
pub(crate) fn visit(fiber: FiberId, look: fn()) {
    VISIT.set(Some(look));
    pass(Holder::Fiber(fiber));
    VISIT.set(None);
}

/// Each fiber calls this whenever it gets control, and so does the entry of a new one.
#[inline]
pub(crate) fn serve_visits() {
    while let Some(look) = VISIT.get() {
        look();
        pass(Holder::Controller);
    }
}

#[inline]
fn pass(to: Holder) {
    let from = CURRENT.replace(to);
    if ON_OS_THREADS.get().is_some() {
        return os_threads::pass(from.index(), to.index());
    }
    let (own, next) = (&SUSPENDED[from.index()], SUSPENDED[to.index()].get());
    own.set(Suspended { stack_pointer: 0, thread_pointer: tls::current() });
    // SAFETY: `next` was left by `create` or by this function. A `Suspended` begins with its stack
    // pointer.
    unsafe {
        tls::select(next.thread_pointer);
        swap(own.as_ptr().cast(), next.stack_pointer);
    }
}

pub(super) fn suspended(fiber: FiberId) -> Suspended {
    SUSPENDED[Holder::Fiber(fiber).index()].get()
}

/// # Safety
/// The fiber's stacks and thread-locals must hold what they did when it was so suspended.
pub(super) unsafe fn set_suspended(fiber: FiberId, suspended: Suspended) {
    SUSPENDED[Holder::Fiber(fiber).index()].set(suspended);
}

/// Stores this stack's pointer at `own`, and goes on where the stack at `next` was suspended.
#[unsafe(naked)]
unsafe extern "C" fn swap(own: *mut usize, next: usize) {
    naked_asm!(
        "push rbp; push rbx; push r12; push r13; push r14; push r15",
        "push qword ptr [rip + {other}]",
        "mov [rdi], rsp; mov rsp, rsi",
        "pop qword ptr [rip + {other}]",
        "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
        "ret",
        other = sym OTHER_STACK,
    )
}

/// The outermost frame of a fiber, where backtraces end. Its entry is in `rbx`.
#[unsafe(naked)]
unsafe extern "C" fn begin() {
    naked_asm!(".cfi_startproc", ".cfi_undefined rip", "call rbx", "ud2", ".cfi_endproc")
}
