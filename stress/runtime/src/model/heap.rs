//! `malloc` and `free` for the program: faults, races and leaks on top of the machine's heap.

use super::{leaks, origins, panics, races};
use crate::machine::heap::{self, NotLive, Reuse};
use crate::run::{End, end, faults, memory};
use joggle_abi::Fault;
use joggle_engine::Stream;
use joggle_engine::memory::AccessKind;

pub(super) fn begin(stream: &mut Stream) {
    heap::set_reuse(*stream.pick(&[Reuse::First, Reuse::Late]));
}

#[inline]
pub(crate) fn allocate(size: usize, align: usize, is_zeroed: bool) -> Option<usize> {
    if faults::fires(Fault::Alloc) {
        return None;
    }
    let block = heap::allocate(size, align, is_zeroed)?;
    memory::with(|memory| memory.allocate(block, size.next_multiple_of(8)));
    leaks::allocated(block, size);
    origins::allocated(block, size);
    Some(block)
}

/// The size of a block that the heap owns.
#[inline]
pub(crate) fn size(block: usize) -> usize {
    heap::size(block).unwrap_or_else(|NotLive| {
        end(End::crash("free", "freed a block of memory twice, or overwrote its header"))
    })
}

/// # Safety
/// The heap must own the block, and the program must be freeing it.
#[inline]
pub(crate) unsafe fn release(block: usize) {
    let checked = size(block).next_multiple_of(8).min(races::CHECKED_BYTES);
    races::check((block, checked), AccessKind::Free, |memory| memory.free(block, checked));
    // SAFETY: it has a size, and the caller's promise.
    unsafe { heap::release(block) };
    leaks::freed(block);
    panics::freed(block);
}
