//! Which side of a synchronizes-with edge each memory ordering takes.

use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Release, SeqCst};

#[inline]
pub(super) fn acquires(ordering: Ordering) -> bool {
    matches!(ordering, Acquire | AcqRel | SeqCst)
}

#[inline]
pub(super) fn releases(ordering: Ordering) -> bool {
    matches!(ordering, Release | AcqRel | SeqCst)
}
