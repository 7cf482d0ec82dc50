//! Identities: a service tag and a rising sequence, never reused (L4).

use super::slot::Slot;
use std::sync::atomic::{AtomicU64, Ordering};

/// Tells one service from every other that this process has opened.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ServiceTag(u64);

impl ServiceTag {
    /// A new tag, or `None` when they have run out.
    pub(super) fn fresh() -> Option<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        NEXT.try_update(Ordering::Relaxed, Ordering::Relaxed, |tag| tag.checked_add(1))
            .ok()
            .map(Self)
    }
}

/// Names one job of one pool, for ever.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct JobId {
    pub(super) service: ServiceTag,
    pub(super) sequence: u64,
    /// Where to look. Only the sequence says whether the job is still there.
    pub(super) slot: Slot,
}

/// Names one explicit close of one retirement service, for ever.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RetirementId(pub(crate) JobId);

/// A mark in a service's history of freed slots. It changes each time that one is freed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct CapacityEpoch {
    pub(super) service: ServiceTag,
    /// Never more than the number of identities issued, so it cannot wrap.
    pub(super) freed: u64,
}

impl CapacityEpoch {
    /// How many slots were freed between `earlier`, of the same service, and this.
    pub(crate) fn since(self, earlier: Self) -> u64 {
        self.freed.saturating_sub(earlier.freed)
    }
}

/// A value of the submitter's choice that comes back with the job's notice or completion.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct OwnerTag(pub u64);
