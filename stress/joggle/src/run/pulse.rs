//! The sign of life that a run gives to the process that watches it.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// The most processor time that may pass between two steps.
pub(crate) const LONGEST_COMPUTATION: Duration = Duration::from_secs(5);
/// What a [`Pulse`] shows once the run is writing its report, which may take a while.
pub(crate) const ENDING: u64 = u64::MAX;

/// A word of memory, shared with each run, that changes with every step.
pub(crate) struct Pulse(AtomicU64);

impl Pulse {
    pub(crate) fn new() -> io::Result<&'static Self> {
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANON);
        // SAFETY: a new mapping, which is zeroed, aligned and never unmapped.
        unsafe {
            let page = libc::mmap(std::ptr::null_mut(), size_of::<Self>(), access, flags, -1, 0);
            if page == libc::MAP_FAILED {
                Err(io::Error::last_os_error())
            } else {
                Ok(&*page.cast())
            }
        }
    }

    #[inline]
    pub(crate) fn beat(&self, count: u64) {
        self.0.store(count, Relaxed);
    }

    pub(crate) fn count(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub(crate) fn ending(&self) {
        self.beat(ENDING);
    }
}
