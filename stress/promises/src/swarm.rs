//! The kinds of operation that one run uses.
//!
//! Each run leaves some out, because one kind can hide the bugs of another: see Groce and others,
//! "Swarm Testing" (ISSTA 2012).

use joggle_engine::Stream;

/// The kinds that a run uses, each with the sum of the weights up to its own.
#[derive(Debug)]
pub struct Kinds<Kind>(Vec<(Kind, usize)>);

impl<Kind: Copy + PartialEq> Kinds<Kind> {
    /// Some weight must be above 0. A kind that `is_essential` is never left out.
    pub fn new(
        weights: impl Iterator<Item = (Kind, u16)> + Clone,
        is_essential: fn(Kind) -> bool,
        stream: &mut Stream,
    ) -> Self {
        let mut kinds = Vec::with_capacity(weights.size_hint().1.unwrap_or(0));
        let mut total = 0;
        while total == 0 {
            for (kind, weight) in weights.clone().filter(|entry| entry.1 > 0) {
                if is_essential(kind) || !stream.one_in(3) {
                    total += usize::from(weight);
                    kinds.push((kind, total));
                }
            }
        }
        Self(kinds)
    }

    /// Whether the run uses `kind`.
    pub fn uses(&self, kind: Kind) -> bool {
        self.0.iter().any(|used| used.0 == kind)
    }

    /// One of the kinds, each as likely as its weight.
    pub fn draw(&self, stream: &mut Stream) -> Kind {
        let point = stream.below(self.0.last().map_or(0, |last| last.1));
        self.0[self.0.partition_point(|&(_, sum)| sum <= point)].0
    }
}
