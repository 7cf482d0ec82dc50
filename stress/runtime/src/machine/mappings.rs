//! Memory that the program maps for itself, at addresses that depend only on its earlier calls.

use super::layout::MAPPINGS;
use crate::global::Word;
use crate::kernel::{PAGE, real};
use joggle_system::{Answer, Errno};
use libc::c_int;

/// Addresses are not reused within a run.
static UNUSED: Word<usize> = Word::new(MAPPINGS.start);

pub(crate) fn owns(address: usize) -> bool {
    MAPPINGS.contains(&address)
}

/// Whether the program has mapped anything since the last [`reset`].
pub(crate) fn are_used() -> bool {
    UNUSED.get() != MAPPINGS.start
}

/// Leaves an unmapped page after each, so that an overrun crashes.
fn take(length: usize) -> Answer {
    let span = length.checked_next_multiple_of(PAGE).and_then(|it| it.checked_add(PAGE));
    let end =
        span.and_then(|span| UNUSED.get().checked_add(span)).filter(|&end| end <= MAPPINGS.end);
    end.map(|end| UNUSED.replace(end)).ok_or(Errno(libc::ENOMEM))
}

/// `mmap`, with a real descriptor. `fixed` is the address that the program insists on.
///
/// # Safety
/// The call must be as sound as the program's own, and `fixed` one that this module [`owns`].
pub(crate) unsafe fn map(
    fixed: Option<usize>,
    length: usize,
    access: c_int,
    flags: c_int,
    (fd, offset): (c_int, usize),
) -> Answer {
    let (address, flags) = match fixed {
        Some(address) => (address, flags),
        None => (take(length)?, flags | libc::MAP_FIXED),
    };
    // SAFETY: the addresses are unused, or the program's to replace.
    unsafe { real!(SYS_mmap, address, length, access, flags, fd, offset) }
}

/// `mremap`.
///
/// # Safety
/// The old mapping must be the program's.
pub(crate) unsafe fn remap(old: usize, old_length: usize, length: usize, may_move: bool) -> Answer {
    // SAFETY: the caller's promise, and the new addresses are unused.
    unsafe {
        if length.div_ceil(PAGE) <= old_length.div_ceil(PAGE) {
            real!(SYS_mremap, old, old_length, length, 0)
        } else if may_move {
            let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
            real!(SYS_mremap, old, old_length, length, flags, take(length)?)
        } else {
            Err(Errno(libc::ENOMEM))
        }
    }
}

/// Unmaps it all.
///
/// # Safety
/// No run may be under way, and none of it may date from start-up.
pub(super) unsafe fn reset() {
    if are_used() {
        let length = UNUSED.replace(MAPPINGS.start) - MAPPINGS.start;
        // SAFETY: the caller's promise.
        let _ = unsafe { real!(SYS_munmap, MAPPINGS.start, length) };
    }
}
