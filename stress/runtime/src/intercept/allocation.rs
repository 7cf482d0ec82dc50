//! `malloc` and its family. The program's blocks come from a heap of its own, so that the runtime's
//! work never moves an address that the program sees.

use super::define::with_errno;
use crate::kernel::PAGE;
use crate::machine::own::{self, USUAL_ALIGN};
use crate::machine::{gate, heap as program_heap};
use crate::model::{accesses, heap};
use joggle_system::Errno;
use libc::c_int;
use std::ptr::null_mut;

#[inline(always)]
fn allocate(size: usize, align: usize, is_zeroed: bool) -> *mut u8 {
    let block = gate::enter(|| heap::allocate(size, align, is_zeroed).unwrap_or(0) as *mut u8);
    let block = block.unwrap_or_else(|| own::allocate_filled(size, align, is_zeroed));
    if block.is_null() {
        with_errno(Err(Errno(libc::ENOMEM)));
    }
    block
}

#[unsafe(no_mangle)]
extern "C" fn malloc(size: usize) -> *mut u8 {
    allocate(size, USUAL_ALIGN, false)
}

#[unsafe(no_mangle)]
extern "C" fn calloc(count: usize, size: usize) -> *mut u8 {
    allocate(count.saturating_mul(size), USUAL_ALIGN, true)
}

#[unsafe(no_mangle)]
extern "C" fn memalign(align: usize, size: usize) -> *mut u8 {
    align.checked_next_power_of_two().map_or(null_mut(), |align| allocate(size, align, false))
}

#[unsafe(no_mangle)]
extern "C" fn aligned_alloc(align: usize, size: usize) -> *mut u8 {
    memalign(align, size)
}

#[unsafe(no_mangle)]
extern "C" fn valloc(size: usize) -> *mut u8 {
    memalign(PAGE, size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(place: *mut *mut u8, align: usize, size: usize) -> c_int {
    if !align.is_power_of_two() || align < size_of::<usize>() {
        return libc::EINVAL;
    }
    let block = allocate(size, align, false);
    if block.is_null() {
        return libc::ENOMEM;
    }
    // SAFETY: the caller gives a place for the pointer.
    unsafe { place.write(block) };
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(block: *mut u8, size: usize) -> *mut u8 {
    // SAFETY: the caller gives null or a live block, of which no more than its size is read.
    unsafe {
        if block.is_null() {
            return allocate(size, USUAL_ALIGN, false);
        } else if !gate::is_in_program() && !program_heap::owns(block.addr()) {
            return own::resize(block, size);
        }
        let (kept, moved) =
            (malloc_usable_size(block).min(size), allocate(size, USUAL_ALIGN, false));
        if !moved.is_null() {
            gate::enter(|| accesses::access(moved.addr(), kept, true));
            moved.copy_from_nonoverlapping(block, kept);
            release(block);
        }
        moved
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe { release(block) }
}

/// # Safety
/// The block must be null, or live and not used again.
#[inline(always)]
unsafe fn release(block: *mut u8) {
    // SAFETY: the block goes back to the heap that made it. The program frees none of the
    // runtime's, which would then be freed again in the next run.
    unsafe {
        if program_heap::owns(block.addr()) {
            gate::enter(|| heap::release(block.addr()));
        } else if !gate::is_in_program() {
            own::release(block);
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn malloc_usable_size(block: *mut u8) -> usize {
    match block.addr() {
        0 => 0,
        address if program_heap::owns(address) => gate::enter(|| heap::size(address))
            .unwrap_or_else(|| program_heap::size(address).unwrap_or(0)),
        // SAFETY: the caller gives a live block.
        _ => unsafe { own::usable_size(block) },
    }
}
