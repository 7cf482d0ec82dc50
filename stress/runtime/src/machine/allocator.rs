//! The runtime's own heap.
//!
//! It cannot be libc's, whose state is put back after each run with the rest of the program's.

use super::layout::RUNTIME_HEAP;
use crate::global::{Global, Word};
use dlmalloc::Dlmalloc;
use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static TAKEN_OVER: AtomicBool = AtomicBool::new(false);
static HEAP: Global<Dlmalloc<Reserved>> = Global::new(Dlmalloc::new_with_allocator(Reserved));
static UNUSED: Word<usize> = Word::new(RUNTIME_HEAP.start);

/// Whether this process runs tests under the scheduler. In any other the runtime stands aside.
#[inline]
pub(crate) fn is_taken_over() -> bool {
    TAKEN_OVER.load(Relaxed)
}

/// # Safety
/// [`RUNTIME_HEAP`] must be mapped, and from now on one thread may run at a time.
pub(super) unsafe fn begin() {
    TAKEN_OVER.store(true, Relaxed);
}

/// Hands out [`RUNTIME_HEAP`] from the bottom, and takes nothing back.
struct Reserved;

// SAFETY: each piece is mapped, zeroed and handed out once.
unsafe impl dlmalloc::Allocator for Reserved {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        match UNUSED.get().checked_add(size).filter(|&end| end <= RUNTIME_HEAP.end) {
            Some(end) => (UNUSED.replace(end) as *mut u8, size, 0),
            None => (std::ptr::null_mut(), 0, 0),
        }
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        std::ptr::null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        crate::kernel::PAGE
    }
}

/// `malloc` and its family for every block that is not the program's.
pub(crate) mod own {
    use super::{HEAP, RUNTIME_HEAP, is_taken_over};

    unsafe extern "C" {
        safe fn __libc_memalign(align: usize, size: usize) -> *mut u8;
        safe fn __libc_calloc(count: usize, size: usize) -> *mut u8;
        fn __libc_realloc(block: *mut u8, size: usize) -> *mut u8;
        fn __libc_free(block: *mut u8);
    }

    /// The alignment that `malloc` promises.
    pub(crate) const USUAL_ALIGN: usize = 16;

    #[inline]
    pub(crate) fn allocate(size: usize, align: usize) -> *mut u8 {
        match is_taken_over() {
            // SAFETY: any size is allowed, and the callers' alignments are powers of two.
            true => HEAP.with(|heap| unsafe { heap.c_memalign(align, size) }),
            false => __libc_memalign(align, size),
        }
    }

    /// The same. A block of zeros has the usual alignment.
    #[inline(never)]
    pub(crate) fn allocate_filled(size: usize, align: usize, is_zeroed: bool) -> *mut u8 {
        if is_zeroed && !is_taken_over() {
            return __libc_calloc(1, size);
        }
        let block = allocate(size, align);
        if is_zeroed && !block.is_null() {
            // SAFETY: the block is new, and has that size.
            unsafe { block.write_bytes(0, size) };
        }
        block
    }

    /// # Safety
    /// The block must be live, and from [`allocate`] or libc.
    pub(crate) unsafe fn resize(block: *mut u8, size: usize) -> *mut u8 {
        // SAFETY: the block goes back to the allocator that made it.
        unsafe {
            if RUNTIME_HEAP.contains(&block.addr()) {
                return HEAP.with(|heap| heap.c_realloc(block, size));
            }
            if !is_taken_over() {
                return __libc_realloc(block, size);
            }
            let moved = allocate(size, USUAL_ALIGN);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, usable_size(block).min(size));
            }
            moved
        }
    }

    /// # Safety
    /// The block must be live, and from [`allocate`] or libc.
    pub(crate) unsafe fn usable_size(block: *mut u8) -> usize {
        // SAFETY: both allocators descend from Doug Lea's, which keeps the size of a chunk in the
        // word before its block. The chunk has two words that are not the block's.
        unsafe { (block.cast::<usize>().sub(1).read() & !7) - size_of::<usize>() * header(block) }
    }

    /// How many words of a chunk are not the block's: two if it is mapped by itself, or else one.
    unsafe fn header(block: *mut u8) -> usize {
        const LIBC_MAPPED: usize = 2;
        // SAFETY: as in `usable_size`.
        let flags = unsafe { block.cast::<usize>().sub(1).read() };
        1 + usize::from(!RUNTIME_HEAP.contains(&block.addr()) && flags & LIBC_MAPPED != 0)
    }

    /// # Safety
    /// The block must be null, or live and from [`allocate`] or libc.
    #[inline]
    pub(crate) unsafe fn release(block: *mut u8) {
        // SAFETY: the block goes back to the allocator that made it. The few that libc made before
        // the takeover stay, since its heap is not put back between runs.
        unsafe {
            if RUNTIME_HEAP.contains(&block.addr()) {
                HEAP.with(|heap| heap.c_free(block));
            } else if !is_taken_over() {
                __libc_free(block);
            }
        }
    }
}

struct Own;

#[global_allocator]
static ALLOCATOR: Own = Own;

// SAFETY: `own` keeps the promises of `malloc`.
unsafe impl GlobalAlloc for Own {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        own::allocate(layout.size(), layout.align())
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the block is from `alloc`.
        unsafe { own::release(block) }
    }
}
