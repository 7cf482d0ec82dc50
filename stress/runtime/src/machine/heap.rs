//! The program's heap: size classes at fixed addresses.
//!
//! A block's address depends only on what the program did earlier in the run. Freed blocks are
//! overwritten, so a use after free tends to crash, and a second free is caught.

use super::layout::PROGRAM_HEAP;
use crate::global::Global;
use crate::kernel;
use std::ops::Range;

/// Where a run's own blocks begin. Those below were made at start-up, and their number depends on
/// the binary's path and environment.
const RUN_START: usize = PROGRAM_HEAP.start + (4 << 30);
const LIVE: u16 = 0xa11c;
const POISON: u8 = 0xde;
/// How much of a freed block is overwritten. All of a huge one would cost more than the run.
const POISONED_BYTES: usize = 1024;
/// With [`Reuse::Late`], how large the heap grows before freed blocks are used again.
const QUARANTINE: usize = 1 << 20;
/// Four for each power of two.
const CLASSES: usize = 4 * usize::BITS as usize;

/// Sits just below each block.
#[repr(C, align(16))]
struct Header {
    size: usize,
    /// From the start of the slot to the block.
    offset: u32,
    class: u16,
    state: u16,
}

/// When a freed block is used again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reuse {
    /// At once, which provokes ABA bugs.
    First,
    /// Not while the heap is small, so that a use after free is seen as one.
    Late,
}

/// The block has been freed before, or its header has been overwritten.
pub(crate) struct NotLive;

struct Heap {
    start: usize,
    /// Everything from here up is untouched, and so zero.
    fresh: usize,
    /// No slot is reused until `fresh` has passed this.
    reuse_from: usize,
    /// The end of the blocks that were made at start-up.
    startup_end: usize,
    /// Free slots by class.
    free: [Vec<usize>; CLASSES],
    /// One past the highest class that has had a free slot.
    classes_used: usize,
}

static HEAP: Global<Heap> = Global::new(Heap {
    start: PROGRAM_HEAP.start,
    fresh: PROGRAM_HEAP.start,
    reuse_from: 0,
    startup_end: PROGRAM_HEAP.start,
    free: [const { Vec::new() }; CLASSES],
    classes_used: 0,
});

/// The class of slots that hold `bytes`, and their size.
fn class_of(bytes: usize) -> Option<(usize, usize)> {
    let shift = (bytes.max(65) - 1).ilog2() - 2;
    let size = bytes.checked_next_multiple_of(1 << shift)?;
    Some(((shift as usize - 4) * 4 + (size >> shift), size))
}

fn header(block: usize) -> *mut Header {
    (block - size_of::<Header>()) as *mut Header
}

#[inline]
pub(crate) fn owns(address: usize) -> bool {
    PROGRAM_HEAP.contains(&address)
}

/// A new block. `align` must be a power of two.
#[inline]
pub(crate) fn allocate(size: usize, align: usize, is_zeroed: bool) -> Option<usize> {
    let align = align.max(size_of::<Header>());
    u32::try_from(align).ok()?;
    let (class, slot_size) = class_of(size.checked_add(align)?)?;
    let (slot, is_reused) = HEAP.with(|heap| {
        if heap.fresh >= heap.reuse_from
            && let Some(slot) = heap.free[class].pop()
        {
            return Some((slot, true));
        }
        let end = heap.fresh.checked_add(slot_size).filter(|&end| end <= PROGRAM_HEAP.end)?;
        Some((std::mem::replace(&mut heap.fresh, end), false))
    })?;
    let block = (slot + size_of::<Header>()).next_multiple_of(align);
    let (offset, class) = ((block - slot) as u32, class as u16);
    // SAFETY: the slot is mapped, unused, and has room for the header, padding and block.
    unsafe {
        header(block).write(Header { size, offset, class, state: LIVE });
        if is_zeroed && is_reused {
            (block as *mut u8).write_bytes(0, size);
        }
    }
    Some(block)
}

/// The size of a block that the heap [`owns`].
#[inline]
pub(crate) fn size(block: usize) -> Result<usize, NotLive> {
    if block < PROGRAM_HEAP.start + size_of::<Header>()
        || !block.is_multiple_of(align_of::<Header>())
    {
        return Err(NotLive);
    }
    // SAFETY: the heap is never unmapped, and any bytes are a header.
    let header = unsafe { &*header(block) };
    (header.state == LIVE).then_some(header.size).ok_or(NotLive)
}

/// # Safety
/// The block must have a [`size`], and must not be used again.
#[inline]
pub(crate) unsafe fn release(block: usize) {
    // SAFETY: a live block has a header and that many bytes, which are ours again.
    let header = unsafe {
        let header = &mut *header(block);
        (block as *mut u8).write_bytes(POISON, header.size.min(POISONED_BYTES));
        header
    };
    header.state = 0;
    HEAP.with(|heap| {
        if block >= heap.start {
            heap.free[usize::from(header.class)].push(block - header.offset as usize);
            heap.classes_used = heap.classes_used.max(usize::from(header.class) + 1);
        }
    });
}

pub(crate) fn set_reuse(reuse: Reuse) {
    HEAP.with(|heap| {
        heap.reuse_from = if reuse == Reuse::Late { RUN_START + QUARANTINE } else { 0 }
    });
}

/// The addresses that blocks have had: at start-up, and in this run.
pub(crate) fn used() -> [Range<usize>; 2] {
    HEAP.with(|heap| match heap.start {
        RUN_START => [PROGRAM_HEAP.start..heap.startup_end, RUN_START..heap.fresh],
        _ => [heap.start..heap.fresh, 0..0],
    })
}

/// Forgets the last run's blocks. Those from start-up are left to the snapshot.
///
/// # Safety
/// No run may be under way.
pub(super) unsafe fn reset() {
    HEAP.with(|heap| {
        match heap.start {
            // SAFETY: the blocks there belong to a run that is over.
            RUN_START => unsafe { kernel::clear(RUN_START..heap.fresh) },
            _ => heap.startup_end = heap.fresh,
        }
        (heap.start, heap.fresh) = (RUN_START, RUN_START);
        heap.free[..std::mem::take(&mut heap.classes_used)].iter_mut().for_each(Vec::clear);
    });
}
