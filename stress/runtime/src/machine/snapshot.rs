//! The program's memory as it was when the test was about to start.
//!
//! Putting it back takes a few microseconds, where a fork takes hundreds. It covers the statics of
//! every loaded object, libc's too, and the heap, stacks and thread-locals of the main thread.

use super::fiber::{self, Suspended};
use super::layout::FiberId;
use super::{heap, mappings, objects, stacks};
use crate::kernel;
use std::ops::Range;

/// Past this, a fork's copy on write is quicker than a copy.
const LARGEST: usize = 8 << 20;

pub(crate) struct Snapshot {
    pieces: Vec<(usize, Box<[u8]>)>,
    main: Suspended,
    /// How far the main thread's stack had grown.
    stack_start: usize,
}

/// Ends start-up, so that the run which follows has the same addresses with or without a snapshot.
///
/// # Safety
/// The main thread must be suspended, and be the only one.
pub(crate) unsafe fn end_startup() {
    fiber::release_all();
    // SAFETY: the caller's promise.
    unsafe { heap::reset() };
}

impl Snapshot {
    /// `None` if it would be too large, or would miss memory that the program has mapped, as an
    /// allocator does. Call it just after [`end_startup`].
    pub(crate) fn take() -> Option<Self> {
        let (main, stack) = (fiber::suspended(FiberId::MAIN), stacks::mapped(FiberId::MAIN));
        let [heap, _] = heap::used();
        let runtime_stack = main.stack_pointer..FiberId::MAIN.runtime_stack().end;
        let own = [heap, stack.clone(), runtime_stack, fiber::locals(FiberId::MAIN)];
        let ranges = || objects::loaded().data.iter().chain(&own);
        if mappings::are_used() || ranges().map(Range::len).sum::<usize>() > LARGEST {
            return None;
        }
        // SAFETY: each range is mapped, and nothing is running that could change it.
        let bytes =
            |at: &Range<usize>| unsafe { std::slice::from_raw_parts(at.start as _, at.len()) };
        let pieces = ranges().map(|range| (range.start, Box::<[u8]>::from(bytes(range)))).collect();
        Some(Self { pieces, main, stack_start: stack.start })
    }

    /// # Safety
    /// No run may be under way, and the caller must not be inside a function of libc.
    pub(crate) unsafe fn restore(&self) {
        fiber::release_all();
        // SAFETY: all of this memory is the program's, and the run that used it is over.
        unsafe {
            for (start, bytes) in &self.pieces {
                (*start as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            }
            kernel::clear(stacks::mapped(FiberId::MAIN).start..self.stack_start);
            fiber::set_suspended(FiberId::MAIN, self.main);
            heap::reset();
            mappings::reset();
        }
    }
}
