//! In a traced run, where each block was allocated and who holds each lock.

use crate::global::Global;
use crate::run::{ThreadId, journal, threads};
use crate::stack::Stack;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::atomic::Ordering;

/// A backtrace costs tens of microseconds, so a trace takes no more than this many of each kind.
const MOST_STACKS: usize = 30_000;

#[derive(Default)]
struct Origins {
    /// Each block with the number of the step before it was allocated, in order.
    blocks: Vec<(Range<usize>, u64, Stack)>,
    /// By the address of the lock's atomic.
    holders: FxHashMap<usize, (ThreadId, Stack)>,
    acquisitions: usize,
}

static ORIGINS: Global<Origins> = Global::unset();

pub(super) fn begin() {
    if journal::is_tracing() {
        ORIGINS.set(Origins::default());
    }
}

#[inline]
pub(super) fn allocated(block: usize, size: usize) {
    if journal::is_tracing() {
        ORIGINS.with(|Origins { blocks, .. }| {
            let stack = if blocks.len() < MOST_STACKS { Stack::here() } else { Stack::default() };
            blocks.push((block..block + size, journal::steps(), stack));
        });
    }
}

/// A lock is taken to be an atomic that is changed from zero with `Acquire`, and freed by a change
/// with `Release` or back to zero.
#[inline]
pub(super) fn changed(address: usize, old: u128, new: u128, ordering: Ordering) {
    if journal::is_tracing() {
        ORIGINS.with(|Origins { holders, acquisitions, .. }| {
            if old == 0 && ordering == Ordering::Acquire {
                *acquisitions += 1;
                let is_taken = *acquisitions < MOST_STACKS || journal::is_in_window();
                let stack = if is_taken { Stack::here() } else { Stack::default() };
                holders.insert(address, (threads::current(), stack));
            } else if new == 0 || ordering == Ordering::Release {
                holders.remove(&address);
            }
        });
    }
}

/// Where the block that held `address` at step `step` was allocated.
pub(crate) fn of_block(address: usize, step: u64) -> Option<Stack> {
    ORIGINS.with(|Origins { blocks, .. }| {
        let before = &blocks[..blocks.partition_point(|(_, made, _)| *made < step)];
        before.iter().rfind(|(range, ..)| range.contains(&address)).map(|it| it.2.clone())
    })
}

/// Who holds the lock at `address` now, and where they took it.
pub(crate) fn holder(address: usize) -> Option<(ThreadId, Stack)> {
    ORIGINS.with(|origins| origins.holders.get(&address).cloned())
}
