//! The program's stacks, which are mapped as they grow.
//!
//! So it is known how much of each any run has touched, and only that much has to be cleared for
//! the next thread. Growth is by page fault, through [`grow`].

use super::layout::FiberId;
use crate::global::Word;
use crate::kernel::{self, PAGE};
use std::ops::Range;

#[derive(Clone, Copy)]
struct Extent {
    /// How many bytes below the top are mapped.
    mapped: u32,
    /// How many the fiber's present thread may use.
    allowed: u32,
}

/// Plain words, because a signal handler changes them.
static EXTENTS: [Word<Extent>; FiberId::LIMIT] =
    [const { Word::new(Extent { mapped: 0, allowed: 0 }) }; FiberId::LIMIT];

/// The part that may have been touched.
pub(crate) fn mapped(fiber: FiberId) -> Range<usize> {
    fiber.stack_top() - EXTENTS[fiber.0].get().mapped as usize..fiber.stack_top()
}

/// The part that the fiber's present thread may use.
pub(crate) fn allowed(fiber: FiberId) -> Range<usize> {
    fiber.stack_top() - EXTENTS[fiber.0].get().allowed as usize..fiber.stack_top()
}

/// Gives a fiber that is not in use a stack of zeros, which may grow to `size`.
pub(super) fn prepare(fiber: FiberId, size: usize) {
    let (before, allowed) = (mapped(fiber), size.next_multiple_of(PAGE) as u32);
    let excess = before.len().saturating_sub(allowed as usize);
    EXTENTS[fiber.0].set(Extent { mapped: (before.len() - excess) as u32, allowed });
    // SAFETY: no thread uses the stack.
    unsafe {
        if excess > 0 {
            let _ = kernel::real!(SYS_munmap, before.start, excess);
        }
        kernel::clear(mapped(fiber));
    }
}

/// Maps a stack down to `address`, if that is a part which its thread may use.
pub(super) fn grow(address: usize) -> bool {
    let Some(fiber) = FiberId::at(address) else { return false };
    let more = address / PAGE * PAGE..mapped(fiber).start;
    let grown = allowed(fiber).contains(&address)
        && !more.is_empty()
        && kernel::map_at(more.clone()).is_ok();
    if grown {
        let mapped = (fiber.stack_top() - more.start) as u32;
        EXTENTS[fiber.0].set(Extent { mapped, ..EXTENTS[fiber.0].get() });
    }
    grown
}
