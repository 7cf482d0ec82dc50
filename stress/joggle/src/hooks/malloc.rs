//! `malloc` and its family. The program's blocks come from the run's [heap], and all others from
//! libc, so that Joggle's own work never moves an address that the program sees.

use super::Original;
use crate::model::heap;
use crate::run::Baton;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;

unsafe extern "C" {
    safe fn __libc_malloc(size: usize) -> *mut c_void;
    safe fn __libc_calloc(count: usize, size: usize) -> *mut c_void;
    safe fn __libc_memalign(align: usize, size: usize) -> *mut c_void;
    fn __libc_realloc(block: *mut c_void, size: usize) -> *mut c_void;
    fn __libc_free(block: *mut c_void);
}

#[unsafe(no_mangle)]
extern "C" fn malloc(size: usize) -> *mut c_void {
    match Baton::enter() {
        Some(mut baton) => heap::allocate(&mut baton, size, 1, heap::Fill::Any),
        None => __libc_malloc(size),
    }
}

#[unsafe(no_mangle)]
extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
    match Baton::enter() {
        Some(mut baton) => {
            heap::allocate(&mut baton, count.saturating_mul(size), 1, heap::Fill::Zero)
        }
        None => __libc_calloc(count, size),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(place: *mut *mut c_void, align: usize, size: usize) -> c_int {
    if !align.is_power_of_two() || align < size_of::<usize>() {
        return libc::EINVAL;
    }
    let block = match Baton::enter() {
        Some(mut baton) => heap::allocate(&mut baton, size, align, heap::Fill::Any),
        None => __libc_memalign(align, size),
    };
    if block.is_null() {
        return libc::ENOMEM;
    }
    // SAFETY: the caller gives a place for the pointer.
    unsafe { place.write(block) };
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    if block.is_null() {
        return malloc(size);
    }
    // SAFETY: the caller gives a live block, which goes back to the allocator that made it.
    unsafe {
        if !heap::owns(block) {
            return __libc_realloc(block, size);
        }
        let moved = malloc(size);
        if !moved.is_null() {
            moved.copy_from_nonoverlapping(block, heap::size(block).min(size));
            free(block);
        }
        moved
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut c_void) {
    // SAFETY: the caller gives a live block, which goes back to the allocator that made it. Without
    // the baton the run's heap cannot be touched, and the block stays until the process ends.
    unsafe {
        if !heap::owns(block) {
            __libc_free(block);
        } else if let Some(mut baton) = Baton::enter() {
            heap::release(&mut baton, block);
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn malloc_usable_size(block: *mut c_void) -> usize {
    static ORIGINAL: Original = Original(AtomicPtr::new(null_mut()));
    // SAFETY: the caller gives a live block, and the allocator that made it is asked.
    unsafe {
        if heap::owns(block) {
            return heap::size(block);
        }
        ORIGINAL.find("malloc_usable_size\0", "\0")(block.addr(), 0, 0, 0, 0, 0, 0) as usize
    }
}
