//! Keeps a forked child away from its parent's service.
//!
//! The child has a copy of the jobs and shares the wake pipe, but has no workers, and a lock that
//! was held at the fork stays held. So destructors do nothing there, and every other use panics.

use crate::host::Host;

/// The process that started a service.
#[derive(Debug, Clone, Copy)]
pub(crate) struct HomeProcess(u32);

impl HomeProcess {
    pub(crate) fn current<H: Host>() -> Self {
        Self(H::process_id())
    }

    /// Whether the caller is a forked child of this process.
    #[inline]
    pub(crate) fn is_forked<H: Host>(self) -> bool {
        self.0 != H::process_id()
    }

    #[inline]
    pub(crate) fn assert_not_forked<H: Host>(self) {
        assert!(!self.is_forked::<H>(), "a forked child cannot use its parent's pool");
    }
}
