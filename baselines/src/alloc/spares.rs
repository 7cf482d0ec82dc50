//! Freed blocks that one thread keeps for its next allocations.
//!
//! A search makes and frees the same few dozen blocks in every run. The system allocator's own cache
//! takes neither large nor over-aligned ones.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;

/// With the two limits below, at most 32 MiB is kept.
const SHELVES: usize = 256;
const MOST_BLOCKS: usize = 16;
const MOST_BYTES: usize = 8 << 10;

/// A list of free blocks of one layout, each of which begins with the address of the next.
struct Shelf {
    layout: Cell<Layout>,
    first: Cell<*mut u8>,
    count: Cell<usize>,
}

thread_local! {
    static SPARES: Cell<Option<&'static [Shelf; SHELVES]>> = const { Cell::new(None) };
}

/// Has this thread reuse the blocks that it frees. What it keeps is never given back, so this is for
/// a thread that lasts as long as its process. The counts are unaffected.
pub fn keep_spares() {
    let _masked = super::enter(super::Mode::Masked);
    let empty = || Shelf {
        layout: Cell::new(Layout::new::<()>()),
        first: Cell::new(null_mut()),
        count: Cell::new(0),
    };
    let fresh = || &*Box::leak(Box::new(std::array::from_fn(|_| empty())));
    SPARES.set(Some(SPARES.get().unwrap_or_else(fresh)));
}

impl Shelf {
    #[inline]
    fn of(layout: Layout) -> Option<&'static Self> {
        let fits = (size_of::<*mut u8>()..=MOST_BYTES).contains(&layout.size());
        let hash = ((layout.size() + (layout.align() << 13)) as u32).wrapping_mul(0x9e37_79b9);
        Some(&SPARES.get().filter(|_| fits)?[(hash >> 24) as usize])
    }

    #[inline]
    fn pop(&self) -> Option<*mut u8> {
        self.count.set(self.count.get().checked_sub(1)?);
        let block = self.first.get();
        // SAFETY: the shelf owns `block`, and `release` wrote the next address at its start.
        self.first.set(unsafe { block.cast::<*mut u8>().read_unaligned() });
        Some(block)
    }
}

#[inline]
fn spare(layout: Layout) -> Option<*mut u8> {
    Shelf::of(layout).filter(|shelf| shelf.layout.get() == layout)?.pop()
}

/// A block that `System` gave for this very layout, or null.
///
/// # Safety
/// `layout` must not be empty.
#[inline]
pub(super) unsafe fn obtain(layout: Layout) -> *mut u8 {
    // SAFETY: the caller's promise.
    spare(layout).unwrap_or_else(|| unsafe { System.alloc(layout) })
}

/// The same, full of zeros.
///
/// # Safety
/// `layout` must not be empty.
#[inline]
pub(super) unsafe fn obtain_zeroed(layout: Layout) -> *mut u8 {
    // SAFETY: a spare has the size of its layout, and the rest is the caller's promise.
    unsafe {
        let wiped = spare(layout).inspect(|block| block.write_bytes(0, layout.size()));
        wiped.unwrap_or_else(|| System.alloc_zeroed(layout))
    }
}

/// Moves a block's bytes to one of the `new` layout, or gives null and leaves it alone.
///
/// # Safety
/// `System` must have given `block` for `old`. `new` must have its alignment, and not be empty.
#[inline]
pub(super) unsafe fn resize(block: *mut u8, old: Layout, new: Layout) -> *mut u8 {
    // SAFETY: a spare overlaps no live block, and the rest is the caller's promise.
    unsafe {
        let Some(moved) = spare(new) else { return System.realloc(block, old, new.size()) };
        moved.copy_from_nonoverlapping(block, old.size().min(new.size()));
        release(block, old);
        moved
    }
}

/// Keeps or frees a block.
///
/// # Safety
/// `System` must have given `block` for `layout`, and nothing may use it again.
#[inline]
pub(super) unsafe fn release(block: *mut u8, layout: Layout) {
    if let Some(shelf) = Shelf::of(layout) {
        // Another layout gives way one block at a time, so that the commoner ends up with the shelf.
        if shelf.layout.get() != layout
            && let Some(other) = shelf.pop()
        {
            // SAFETY: the shelf owned `other`, and `System` gave it for the shelf's layout.
            unsafe { System.dealloc(other, shelf.layout.get()) };
        } else if shelf.count.get() < MOST_BLOCKS {
            // SAFETY: the block is ours now, and a layout with a shelf has room for an address.
            unsafe { block.cast::<*mut u8>().write_unaligned(shelf.first.replace(block)) };
            shelf.count.set(shelf.count.get() + 1);
            return shelf.layout.set(layout);
        }
    }
    // SAFETY: the caller's promise.
    unsafe { System.dealloc(block, layout) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_freed_block_is_the_next_of_its_layout() {
        keep_spares();
        let layout = Layout::from_size_align(2000, 128).unwrap();
        // SAFETY: the layout is not empty, and each block is released once.
        unsafe {
            let block = obtain(layout);
            block.write_bytes(1, 2000);
            release(block, layout);
            assert_eq!(Shelf::of(layout).unwrap().count.get(), 1);
            assert_eq!(obtain_zeroed(layout), block);
            assert_eq!(*block.cast::<[u8; 2000]>(), [0; 2000]);
            release(block, layout);

            let small = Layout::from_size_align(100, 128).unwrap();
            let first = obtain(small);
            first.write_bytes(7, 100);
            assert_eq!(resize(first, small, layout), block);
            assert_eq!(*block.cast::<[u8; 100]>(), [7; 100]);
            release(block, layout);
        }
    }

    proptest! {
        #[test]
        fn live_blocks_are_aligned_and_never_overlap(
            steps in prop::collection::vec((1..600_usize, 0..8_u32, any::<Option<u8>>()), 1..250),
        ) {
            keep_spares();
            let mut live = Vec::new();
            let end = |(block, layout, fill): (*mut u8, Layout, u8)| {
                // SAFETY: the block is live and filled, and is released once.
                unsafe {
                    let bytes = std::slice::from_raw_parts(block, layout.size());
                    assert!(bytes.iter().all(|&byte| byte == fill));
                    release(block, layout);
                }
            };
            for ((size, align, freed), fill) in steps.into_iter().zip(0..) {
                let layout = Layout::from_size_align(size, 1 << align).unwrap();
                // SAFETY: the layout is not empty.
                let block = unsafe { obtain(layout) };
                prop_assert!(!block.is_null() && block.addr().is_multiple_of(layout.align()));
                // SAFETY: the block has that many bytes.
                unsafe { block.write_bytes(fill, size) };
                live.push((block, layout, fill));
                if let Some(nth) = freed {
                    end(live.swap_remove(usize::from(nth) % live.len()));
                }
            }
            live.into_iter().for_each(end);
        }
    }
}
