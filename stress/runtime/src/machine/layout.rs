//! The fixed addresses, all far from those that the kernel hands out.

use crate::kernel::PAGE;
use std::ops::Range;

const TERABYTE: usize = 1 << 40;

/// The runtime's own blocks, which outlive runs.
pub(super) const RUNTIME_HEAP: Range<usize> = 16 * TERABYTE..16 * TERABYTE + (64 << 30);
/// The program's blocks.
pub(super) const PROGRAM_HEAP: Range<usize> = 32 * TERABYTE..32 * TERABYTE + (64 << 30);
/// A span for each fiber: the runtime's stack at the bottom, then the thread-locals, and the
/// program's stack growing down from the top.
const FIBERS: Range<usize> = 40 * TERABYTE..72 * TERABYTE;
/// What the program maps for itself.
pub(super) const MAPPINGS: Range<usize> = 72 * TERABYTE..80 * TERABYTE;

const FIBER_SPAN: usize = 2 << 30;
/// Left unmapped below the runtime's stack.
const GUARD: usize = 16 * PAGE;
/// Enough to look up the names of a backtrace.
const RUNTIME_STACK: usize = 1 << 20;
/// The most that a thread's thread-locals may take.
pub(super) const LOCALS_SPAN: usize = 256 << 20;

/// A stack and a set of thread-locals. A thread that has ended leaves them to a later one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct FiberId(pub(super) usize);

impl FiberId {
    /// The one that runs the program's `main`.
    pub(crate) const MAIN: Self = Self(0);
    /// How many threads can be alive at once.
    pub(crate) const LIMIT: usize = (FIBERS.end - FIBERS.start) / FIBER_SPAN;
    /// The largest stack that a thread can ask for.
    pub(crate) const LARGEST_STACK: usize = FIBER_SPAN - 2 * LOCALS_SPAN;

    pub(crate) fn index(self) -> usize {
        self.0
    }

    /// The fiber whose span holds `address`.
    pub(crate) fn at(address: usize) -> Option<Self> {
        FIBERS.contains(&address).then(|| Self((address - FIBERS.start) / FIBER_SPAN))
    }

    /// The thread id that the program sees. The first is also the process's.
    pub(crate) fn tid(self) -> i32 {
        4_000_000 + self.0 as i32
    }

    fn start(self) -> usize {
        FIBERS.start + self.0 * FIBER_SPAN
    }

    pub(super) fn runtime_stack(self) -> Range<usize> {
        self.start() + GUARD..self.start() + GUARD + RUNTIME_STACK
    }

    pub(super) fn locals_start(self) -> usize {
        self.runtime_stack().end + GUARD
    }

    pub(super) fn stack_top(self) -> usize {
        self.start() + FIBER_SPAN
    }
}
