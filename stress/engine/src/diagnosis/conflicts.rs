//! The pairs of operations whose order could matter.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// How many later operations on its object an operation is paired with, each of another thread.
const PARTNERS: usize = 3;

/// A step that touches something which threads share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Operation {
    /// The number of the step.
    pub number: u64,
    /// The task that made it.
    pub thread: u32,
    /// What it touches, or 0 for nothing.
    pub object: u64,
    /// Whether it may change that.
    pub writes: bool,
}

/// Each operation, the last first, with the next ones that other threads make on its object.
pub(super) fn last_first(log: &[Operation]) -> impl Iterator<Item = (Operation, Operation)> {
    let mut next_on: FxHashMap<u64, Vec<Operation>> = FxHashMap::default();
    log.iter().rev().filter(|it| it.object != 0).flat_map(move |&first| {
        let later = next_on.entry(first.object).or_default();
        let conflicts = |it: &&Operation| it.thread != first.thread && (it.writes || first.writes);
        let pairs: Vec<_> = later.iter().filter(conflicts).map(|&second| (first, second)).collect();
        // A write that follows a read by the same thread still conflicts with earlier reads.
        let writes = first.writes || later.iter().any(|it| it.thread == first.thread && it.writes);
        later.retain(|it| it.thread != first.thread);
        later.insert(0, Operation { writes, ..first });
        later.truncate(PARTNERS + 1);
        pairs
    })
}
