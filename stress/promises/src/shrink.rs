//! Picks one of the many edits that would make a script simpler.
//!
//! The engine asks for the n-th simpler workload. A script's `simplify` method offers each of its
//! possible edits to an [`Nth`], largest first. That counts them, applies only the n-th, and returns
//! `true` for it, so the offers can be chained with `||`.

/// How many more edits to skip.
#[derive(Debug)]
pub struct Nth(pub usize);

impl Nth {
    /// Offers `count` edits. Gives the position of the chosen one if it is among them.
    pub fn among(&mut self, count: usize) -> Option<usize> {
        let found = (self.0 < count).then_some(self.0);
        self.0 = self.0.wrapping_sub(count);
        found
    }

    /// Offers to set `value` to `simpler`, unless it is that already.
    pub fn set<T: PartialEq>(&mut self, value: &mut T, simpler: T) -> bool {
        let is_chosen = *value != simpler && self.among(1).is_some();
        if is_chosen {
            *value = simpler;
        }
        is_chosen
    }

    /// Offers to set `count` to `least`, and then to take a half, a quarter and so on from it.
    pub fn lower(&mut self, count: &mut usize, least: usize) -> bool {
        let (now, excess) = (*count, count.saturating_sub(least));
        let cuts = std::iter::successors(Some(excess), |cut| Some(cut / 2));
        cuts.take_while(|&cut| cut > 0).any(|cut| self.set(count, now - cut))
    }

    /// Offers to remove each chunk of `width` items from `list`, last chunk first.
    pub fn remove<T>(&mut self, list: &mut Vec<T>, width: usize) -> bool {
        let count = if width <= list.len() { list.len().div_ceil(width) } else { 0 };
        let chosen = self.among(count).map(|nth| (count - 1 - nth) * width);
        chosen.map(|start| list.drain(start..list.len().min(start + width))).is_some()
    }

    /// Offers to remove chunks of every width from `list`.
    pub fn shorten<T>(&mut self, list: &mut Vec<T>) -> bool {
        widths(list.len()).any(|width| self.remove(list, width))
    }
}

/// The powers of two up to `length`, largest first: the widths of the chunks worth removing.
pub fn widths(length: usize) -> impl Iterator<Item = usize> {
    (0..=length.max(1).ilog2()).rev().map(|bits| 1 << bits)
}
