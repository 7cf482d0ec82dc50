//! Hands out the positions of a shard so that each is run exactly once.

use std::ops::Range;

pub(super) struct Dealer {
    fresh: Range<u64>,
    /// Dealt before but not run.
    returned: Vec<Range<u64>>,
}

impl Dealer {
    pub(super) fn new(positions: u64) -> Self {
        Self { fresh: 0..positions, returned: Vec::new() }
    }

    /// Up to `most` positions, the earliest that are left.
    pub(super) fn deal(&mut self, most: u64) -> Option<Range<u64>> {
        self.returned.retain(|range| !range.is_empty());
        let earliest = self.returned.iter_mut().min_by_key(|range| range.start);
        let source = earliest.unwrap_or(&mut self.fresh);
        let hand = source.start..source.end.min(source.start.saturating_add(most));
        source.start = hand.end;
        Some(hand).filter(|hand| !hand.is_empty())
    }

    pub(super) fn give_back(&mut self, range: Range<u64>) {
        self.returned.push(range);
    }
}
