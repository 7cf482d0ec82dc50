//! The positions of a shard that are still to be run. Each is handed out until it has been run.

use std::ops::Range;

#[derive(Default)]
pub(super) struct Queue {
    fresh: Range<u64>,
    /// Taken before, but not run.
    returned: Vec<Range<u64>>,
}

impl Queue {
    pub(super) fn new(positions: u64) -> Self {
        Self { fresh: 0..positions, returned: Vec::new() }
    }

    /// Up to `most` positions, the earliest that are left.
    pub(super) fn take(&mut self, most: u64) -> Option<Range<u64>> {
        self.returned.retain(|range| !range.is_empty());
        let earliest = self.returned.iter_mut().min_by_key(|range| range.start);
        let source = earliest.unwrap_or(&mut self.fresh);
        let taken = source.start..source.end.min(source.start.saturating_add(most));
        source.start = taken.end;
        Some(taken).filter(|taken| !taken.is_empty())
    }

    pub(super) fn put_back(&mut self, range: Range<u64>) {
        self.returned.push(range);
    }
}
