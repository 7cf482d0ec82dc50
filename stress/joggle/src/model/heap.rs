//! The program's heap: size classes at a fixed address.
//!
//! A block's address depends only on what the program did earlier in the run, so code that hashes
//! or compares pointers replays. The last block freed is the first reused, which provokes ABA
//! bugs. Freed blocks are overwritten, so a use after free tends to crash, and a second free is
//! caught.

use crate::Fault;
use crate::kernel::{self, Answer};
use crate::run::Baton;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;

const ARENA: Range<usize> = 0x2000_0000_0000..0x2000_0000_0000 + (64 << 30);
const SMALLEST: usize = 32;
const LIVE: u16 = 0xa11c;
const POISON: u8 = 0xde;
/// How much of a freed block is overwritten. All of a huge one would cost more than the run.
const POISONED_BYTES: usize = 1024;

/// Sits just below each block.
#[repr(C, align(16))]
struct Header {
    size: usize,
    /// From the start of the slot to the block.
    offset: u32,
    class: u16,
    state: u16,
}

pub(crate) struct Heap {
    /// Everything from here up is untouched, and so zero.
    fresh: usize,
    /// Free slots by the logarithm of their size.
    free: [Vec<usize>; usize::BITS as usize],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fill {
    Any,
    Zero,
}

impl Default for Heap {
    fn default() -> Self {
        Self { fresh: ARENA.start, free: std::array::from_fn(|_| Vec::new()) }
    }
}

impl Heap {
    fn take(&mut self, size: usize, align: usize, fill: Fill) -> Option<usize> {
        let align = align.max(size_of::<Header>());
        u32::try_from(align).ok()?;
        let slot_size = size.checked_add(align)?.max(SMALLEST).checked_next_power_of_two()?;
        let class = slot_size.ilog2() as u16;
        let reused = self.free[usize::from(class)].pop();
        let slot = reused.unwrap_or(self.fresh);
        if reused.is_none() {
            self.fresh = slot.checked_add(slot_size).filter(|&end| end <= ARENA.end)?;
        }
        let block = (slot + size_of::<Header>()).next_multiple_of(align);
        let offset = (block - slot) as u32;
        // SAFETY: the slot is mapped, unused, and has room for the header, padding and block.
        unsafe {
            header(block).write(Header { size, offset, class, state: LIVE });
            if fill == Fill::Zero && reused.is_some() {
                (block as *mut u8).write_bytes(0, size);
            }
        }
        Some(block)
    }
}

fn header(block: usize) -> *mut Header {
    (block - size_of::<Header>()) as *mut Header
}

/// Reserves the addresses, once, for every run that this process forks.
pub(crate) fn reserve() -> Answer {
    kernel::map_at(ARENA.start, ARENA.len())
}

pub(crate) fn owns(block: *const c_void) -> bool {
    ARENA.contains(&block.addr())
}

pub(crate) fn allocate(baton: &mut Baton, size: usize, align: usize, fill: Fill) -> *mut c_void {
    if baton.fault(Fault::Alloc) {
        return null_mut();
    }
    let world = baton.world();
    let Some(block) = world.heap.take(size, align, fill) else { return null_mut() };
    world.ledger.allocated(block, size);
    block as *mut c_void
}

/// # Safety
/// The block must have come from [`allocate`].
pub(crate) unsafe fn size(block: *mut c_void) -> usize {
    // SAFETY: such a block has a header, and the arena is never unmapped.
    unsafe { (*header(block.addr())).size }
}

/// # Safety
/// The block must have come from [`allocate`], and must not be used again.
pub(crate) unsafe fn release(baton: &mut Baton, block: *mut c_void) {
    // SAFETY: such a block has a header, and the arena is never unmapped.
    let header = unsafe { &mut *header(block.addr()) };
    if std::mem::take(&mut header.state) != LIVE {
        baton.crash("free", "freed a block of memory twice, or overwrote its header");
    }
    // SAFETY: the block has that size, and is ours again.
    unsafe { block.cast::<u8>().write_bytes(POISON, header.size.min(POISONED_BYTES)) };
    let world = baton.world();
    world.heap.free[usize::from(header.class)].push(block.addr() - header.offset as usize);
    world.ledger.freed(block.addr());
}
