//! Real system calls, which go round libc and leave `errno` alone.

use joggle_system::{Answer, Call, Errno, from_timespec};
use libc::c_int;
use std::ops::Range;
use std::time::Duration;

pub(crate) const PAGE: usize = 4096;

/// Makes a system call with arguments of any integer or pointer type. Needs an `unsafe` block.
macro_rules! real {
    ($number:ident $(, $argument:expr)*) => {
        joggle_system::Call::new(libc::$number, &[$($argument as usize),*]).make()
    };
}
pub(crate) use real;

/// Maps zeroed memory at addresses that must be free.
pub(crate) fn map_at(range: Range<usize>) -> Answer {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags =
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: the flags keep the kernel from replacing any mapping.
    unsafe { real!(SYS_mmap, range.start, range.len(), access, flags, -1_isize, 0) }
}

/// Fills private, anonymous memory with zeros.
///
/// # Safety
/// The range must be mapped and writable, begin on a page, and hold nothing that is in use.
pub(crate) unsafe fn clear(range: Range<usize>) {
    /// Past this it is quicker to give the pages back, since a run seldom touches them all.
    const MOST_TO_WRITE: usize = 4 << 20;
    // SAFETY: the caller's promise.
    unsafe {
        if range.len() <= MOST_TO_WRITE
            || real!(SYS_madvise, range.start, range.len(), libc::MADV_DONTNEED).is_err()
        {
            (range.start as *mut u8).write_bytes(0, range.len());
        }
    }
}

/// Ends the process at once, with no destructors or exit handlers.
pub(crate) fn exit(code: c_int) -> ! {
    loop {
        // SAFETY: the call takes no pointer.
        let _ = unsafe { real!(SYS_exit_group, code) };
    }
}

/// What to tell the user of a failed call.
pub(crate) fn describe(Errno(code): Errno) -> std::io::Error {
    std::io::Error::from_raw_os_error(code)
}

/// Reads the timeout of a call, if it has one.
///
/// # Safety
/// That argument must be null or point to a `timespec`.
pub(crate) unsafe fn time_argument(call: &Call, index: usize) -> Result<Option<Duration>, Errno> {
    // SAFETY: the caller's promise.
    unsafe { call.read(index) }.map(from_timespec).transpose()
}
