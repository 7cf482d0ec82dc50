//! The measures of which a campaign reports the largest value, so that a pass shows its limits.

/// Says how large, how long or how far a run went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// A service's `max_jobs`.
    Slots,
    /// A service's `max_workers`.
    Workers,
    /// Jobs that held a slot or waited for one at the same moment.
    JobsAtOnce,
    /// Jobs that went through one service.
    Jobs,
    /// Steps in one run.
    Steps,
    /// The value at which a service's counters started.
    Uptime,
    /// Seconds that passed on the clock in one run.
    Clock,
    /// Seconds from setting a deadline to the deadline.
    Deadline,
}

/// In the order of the variants.
pub(super) const EXTENT_NAMES: [&str; 8] = [
    "slots",
    "workers",
    "jobs at once",
    "jobs in a run",
    "steps in a run",
    "starting count",
    "seconds in a run",
    "seconds to a deadline",
];

impl From<Extent> for joggle_engine::ExtentId {
    fn from(extent: Extent) -> Self {
        Self(extent as usize)
    }
}
