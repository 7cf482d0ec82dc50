//! The kinds of operation and the quirks that one run uses.
//!
//! Each run leaves some out, because one kind can hide the bugs of another: see Groce and others,
//! "Swarm Testing" (ISSTA 2012).

use super::{Callback, Moment, Pause, Target, Ticks, Work};
use joggle_engine::Stream;
use joggle_scenarios::{Quirk, Scenario};

pub(crate) struct Swarm<'a, Kind> {
    pub(crate) stream: &'a mut Stream,
    /// The kinds that this run uses, each with the sum of the weights up to its own.
    kinds: Vec<(Kind, usize)>,
    /// The percentage of each quirk in this run.
    quirks: [u8; Quirk::ALL.len()],
}

impl<'a, Kind: Copy + PartialEq> Swarm<'a, Kind> {
    /// Some weight must be above 0. A kind that `is_supply` is never left out.
    pub(crate) fn new(
        weights: impl Iterator<Item = (Kind, u16)> + Clone,
        is_supply: fn(Kind) -> bool,
        scenario: &Scenario,
        stream: &'a mut Stream,
    ) -> Self {
        let mut kinds = Vec::with_capacity(weights.size_hint().1.unwrap_or(0));
        let mut total = 0;
        while total == 0 {
            for (kind, weight) in weights.clone().filter(|entry| entry.1 > 0) {
                // Pushed and taken back, since a branch on a random draw is often mispredicted.
                let is_used = is_supply(kind) | !stream.one_in(3);
                total += usize::from(weight) * usize::from(is_used);
                kinds.push((kind, total));
                kinds.truncate(kinds.len() - usize::from(!is_used));
            }
        }
        let mut quirks = [0; Quirk::ALL.len()];
        for (&quirk, &chance) in &scenario.work {
            let chance = u8::from(chance);
            quirks[quirk as usize] = match chance {
                100 => chance,
                _ => *stream.pick(&[0, chance, chance, 2 * chance]),
            };
        }
        Self { stream, kinds, quirks }
    }

    pub(crate) fn uses(&self, kind: Kind) -> bool {
        self.kinds.iter().any(|used| used.0 == kind)
    }

    pub(crate) fn kind(&mut self) -> Kind {
        let point = self.stream.below(self.kinds.last().map_or(0, |last| last.1));
        // A count has no branch to mispredict, and so beats a binary search of so few.
        self.kinds[self.kinds.iter().filter(|&&(_, sum)| sum <= point).count()].0
    }

    pub(crate) fn work(&mut self) -> Work {
        let pause = match self.has(Quirk::Block) {
            true => Some(Pause::Block),
            false => self.has(Quirk::Sleep).then(|| Pause::Sleep(Ticks(1 + self.few(3)))),
        };
        Work {
            pause,
            error: self.has(Quirk::Error),
            token: self.has(Quirk::Token),
            deadline: self.has(Quirk::Deadline).then(|| self.ticks()),
            callback: self.has(Quirk::Callback).then(|| {
                use Callback::{Add, Drop, Look, Shutdown};
                let moments = [Moment::Run, Moment::DropInput, Moment::DropOutput];
                (*self.stream.pick(&moments), *self.stream.pick(&[Look, Add, Add, Shutdown, Drop]))
            }),
        }
    }

    fn has(&mut self, quirk: Quirk) -> bool {
        let chance = usize::from(self.quirks[quirk as usize]);
        chance > 0 && self.stream.below(100) < chance
    }

    pub(crate) fn target(&mut self) -> Target {
        if self.stream.one_in(3) { Target::Any(self.few(4)) } else { Target::Live(self.few(3)) }
    }

    pub(crate) fn ticks(&mut self) -> Ticks {
        Ticks(self.few(12))
    }

    pub(crate) fn few(&mut self, most: u8) -> u8 {
        self.stream.mostly_small(0, most.into()) as u8
    }
}
