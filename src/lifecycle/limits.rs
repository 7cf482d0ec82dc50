//! The size of a service, and why one may fail to open.

/// How much a service may hold and run. The two limits are independent (L2).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub(crate) max_workers: usize,
    pub(crate) max_jobs: usize,
    pub(crate) identities: u64,
}

impl Limits {
    /// The most workers, and the most jobs, that a service can be given.
    pub const CEILING: usize = u32::MAX as usize - 1;

    /// At most `max_workers` jobs run at once, and at most `max_jobs` hold a slot.
    pub const fn new(max_workers: usize, max_jobs: usize) -> Self {
        Self { max_workers, max_jobs, identities: u64::MAX }
    }

    /// How many jobs may run at once.
    pub const fn max_workers(self) -> usize {
        self.max_workers
    }

    /// How many jobs may be queued, running or unread at once.
    pub const fn max_jobs(self) -> usize {
        self.max_jobs
    }

    pub(super) fn check(self) -> Result<(), OpenError> {
        for (limit, value) in [("max_workers", self.max_workers), ("max_jobs", self.max_jobs)] {
            if !(1..=Self::CEILING).contains(&value) {
                return Err(OpenError::OutOfRange { limit, value });
            }
        }
        Ok(())
    }
}

/// Why a lifecycle could not be opened.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// A limit is zero or above [`Limits::CEILING`].
    #[error("{limit} is {value}, but must be from 1 to {}", Limits::CEILING)]
    OutOfRange {
        /// The name of the limit.
        limit: &'static str,
        /// What it was set to.
        value: usize,
    },
    /// The storage for the limits overflows the address space or could not be allocated.
    #[error("the storage for the pool could not be allocated")]
    OutOfMemory,
    /// This process has used every service tag.
    #[error("no service tag is left")]
    Exhausted,
}
