//! A set of thread-locals for each fiber.
//!
//! Only libc knows how to lay them out, along with its own record of a thread. So a real thread is
//! started once for each fiber, and ends at once without telling libc. A copy of what it leaves is
//! the starting state of every thread that the fiber runs.

use super::layout::{FiberId, LOCALS_SPAN};
use super::objects;
use crate::global::Word;
use crate::kernel::{self, PAGE, real};
use libc::c_void;
use std::arch::asm;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Acquire};

/// Room for the real thread's stack, and for libc's spare thread-locals.
const SPARE: usize = 256 << 10;
/// Where in its record of a thread glibc keeps the thread's id, on x86-64.
const TID_OFFSET: usize = 0x2d0;

/// Whether the processor's instruction may be used to set the thread pointer.
static HAS_FSGSBASE: Word<bool> = Word::new(false);

pub(super) struct Locals {
    /// The thread pointer, which is also the thread's `pthread_t`.
    pub(super) pointer: usize,
    /// All that a thread can change.
    pub(super) range: Range<usize>,
    pristine: Box<[u8]>,
}

impl Locals {
    pub(super) fn new(fiber: FiberId) -> Result<Self, String> {
        const HWCAP2_FSGSBASE: u64 = 2;
        // SAFETY: the call takes no pointer.
        HAS_FSGSBASE.set(unsafe { libc::getauxval(libc::AT_HWCAP2) } & HWCAP2_FSGSBASE != 0);
        let size = objects::loaded().locals_size;
        let area = fiber.locals_start()..fiber.locals_start() + size.next_multiple_of(PAGE) + SPARE;
        if area.len() > LOCALS_SPAN {
            return Err(format!("the test's thread-locals take more than {LOCALS_SPAN} bytes"));
        }
        let failed = |error| format!("cannot set up a thread: {}", kernel::describe(error));
        kernel::map_at(area.clone()).map_err(failed)?;
        let pointer = run_real_thread(area.clone(), fiber.tid()).map_err(failed)?;
        let range = pointer - size..area.end;
        // SAFETY: the range is within the mapping, and its thread has ended.
        let pristine = unsafe { std::slice::from_raw_parts(range.start as *const u8, range.len()) };
        Ok(Self { pointer, pristine: pristine.into(), range })
    }

    /// # Safety
    /// No thread may be using them.
    pub(super) unsafe fn reset(&self) {
        // SAFETY: the copy was taken from this range.
        unsafe { (self.range.start as *mut u8).copy_from(self.pristine.as_ptr(), self.range.len()) }
    }
}

/// Runs a real thread on `stack` to its end, and gives its thread pointer.
fn run_real_thread(stack: Range<usize>, tid: i32) -> Result<usize, joggle_system::Errno> {
    /// The kernel clears this when the thread has ended.
    static IS_ALIVE: AtomicU32 = AtomicU32::new(0);

    extern "C" fn vanish(tid: *mut c_void) -> *mut c_void {
        // SAFETY: the word is static. The record is this thread's own, and the id in it is changed
        // only if it is found where it is expected.
        unsafe {
            let real_tid = real!(SYS_set_tid_address, IS_ALIVE.as_ptr());
            let recorded = (current() + TID_OFFSET) as *mut i32;
            if real_tid == Ok(recorded.read() as usize) {
                recorded.write(tid.addr() as i32);
            }
            let _ = real!(SYS_exit, 0);
        }
        tid
    }

    IS_ALIVE.store(1, std::sync::atomic::Ordering::Relaxed);
    let (mut handle, mut attributes) = (0, MaybeUninit::uninit());
    let (everything, mut before, mut tsc) = (u64::MAX, 0_u64, 0_i32);
    // SAFETY: the stack is mapped and used for nothing else. The thread inherits a mask that keeps
    // the runtime's signals from it, and may read the cycle counter, as an older glibc does.
    unsafe {
        real!(SYS_rt_sigprocmask, libc::SIG_SETMASK, &raw const everything, &raw mut before, 8)?;
        let _ = real!(SYS_prctl, libc::PR_GET_TSC, &raw mut tsc);
        let _ = real!(SYS_prctl, libc::PR_SET_TSC, libc::PR_TSC_ENABLE);
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_setstack(attributes.as_mut_ptr(), stack.start as _, stack.len());
        let code =
            libc::pthread_create(&mut handle, attributes.as_ptr(), vanish, tid as usize as _);
        let _ = real!(SYS_prctl, libc::PR_SET_TSC, tsc);
        real!(SYS_rt_sigprocmask, libc::SIG_SETMASK, &raw const before, 0, 8)?;
        if code != 0 {
            return Err(joggle_system::Errno(code));
        }
        while IS_ALIVE.load(Acquire) == 1 {
            let _ = real!(SYS_futex, IS_ALIVE.as_ptr(), libc::FUTEX_WAIT, 1, 0);
        }
    }
    Ok(handle as usize)
}

/// The thread pointer that is in use.
pub(super) fn current() -> usize {
    let pointer;
    // SAFETY: on x86-64 the first word at the thread pointer is the pointer itself.
    unsafe { asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly, preserves_flags)) };
    pointer
}

/// # Safety
/// `pointer` must be a thread pointer, and the caller about to continue on that thread's stack.
#[inline]
pub(super) unsafe fn select(pointer: usize) {
    const ARCH_SET_FS: usize = 0x1002;
    // SAFETY: the caller's promise.
    unsafe {
        if HAS_FSGSBASE.get() {
            asm!("wrfsbase {}", in(reg) pointer, options(nostack, preserves_flags));
        } else {
            let _ = real!(SYS_arch_prctl, ARCH_SET_FS, pointer);
        }
    }
}
