//! The kinds of operation and the job behaviours that one run uses.

use super::time::Time;
use super::work::{Callback, Moment, Pause, Target, Work};
use crate::hosts::FAR;
use joggle_engine::Stream;
use joggle_promises::swarm::Kinds;
use joggle_scenarios::{Behaviour, Scenario};

/// Draws the operations of one run.
pub(crate) struct Swarm<'a, Kind> {
    pub(crate) stream: &'a mut Stream,
    kinds: Kinds<Kind>,
    /// The percentage of each behaviour in this run.
    behaviours: [u8; Behaviour::ALL.len()],
    /// Whether this run draws half of its times from the whole range.
    has_wide_times: bool,
    /// Whether a third of its other deadlines are half an hour away.
    has_distant_times: bool,
}

impl<'a, Kind: Copy + PartialEq> Swarm<'a, Kind> {
    /// Some weight must be above 0. A kind that `is_essential` is never left out.
    pub(crate) fn new(
        weights: impl Iterator<Item = (Kind, u16)> + Clone,
        is_essential: fn(Kind) -> bool,
        scenario: &Scenario,
        stream: &'a mut Stream,
    ) -> Self {
        let kinds = Kinds::new(weights, is_essential, stream);
        let mut behaviours = [0; Behaviour::ALL.len()];
        for (&behaviour, &chance) in &scenario.work {
            let chance = u8::from(chance);
            behaviours[behaviour as usize] = match chance {
                100 => chance,
                _ => *stream.pick(&[0, chance, chance, 2 * chance]),
            };
        }
        Self {
            has_wide_times: stream.one_in(8),
            has_distant_times: stream.one_in(2),
            stream,
            kinds,
            behaviours,
        }
    }

    pub(crate) fn uses(&self, kind: Kind) -> bool {
        self.kinds.uses(kind)
    }

    pub(crate) fn kind(&mut self) -> Kind {
        self.kinds.draw(self.stream)
    }

    pub(crate) fn work(&mut self) -> Work {
        let pause = match self.has(Behaviour::Block) {
            true => Some(Pause::Block),
            false => self.has(Behaviour::Sleep).then(|| Pause::Sleep(Time::Ticks(1 + self.few(3)))),
        };
        Work {
            pause,
            error: self.has(Behaviour::Error),
            token: self.has(Behaviour::Token),
            deadline: self.has(Behaviour::Deadline).then(|| self.time()),
            callback: self.has(Behaviour::Callback).then(|| {
                use Callback::{Add, Drop, Look, Shutdown};
                let moments = [Moment::Run, Moment::DropInput, Moment::DropOutput];
                (*self.stream.pick(&moments), *self.stream.pick(&[Look, Add, Add, Shutdown, Drop]))
            }),
        }
    }

    fn has(&mut self, behaviour: Behaviour) -> bool {
        let chance = usize::from(self.behaviours[behaviour as usize]);
        chance > 0 && self.stream.below(100) < chance
    }

    pub(crate) fn target(&mut self) -> Target {
        if self.stream.one_in(3) { Target::Any(self.few(4)) } else { Target::Live(self.few(3)) }
    }

    /// A deadline or a timeout.
    pub(crate) fn time(&mut self) -> Time {
        match () {
            () if self.is_wide() => Time::wide(self.stream),
            // On a real clock, only a distant deadline is surely later than a timer's rounding.
            () if self.has_distant_times && self.stream.one_in(3) => Time::Exact(FAR / 2),
            () => Time::Ticks(self.few(12)),
        }
    }

    /// How long a client or a loop waits, which is never no time at all.
    pub(crate) fn pause(&mut self) -> Time {
        if self.is_wide() { Time::wide(self.stream) } else { Time::Ticks(1 + self.few(3)) }
    }

    fn is_wide(&mut self) -> bool {
        self.has_wide_times && self.stream.one_in(2)
    }

    /// A number up to `most`, usually a small one.
    pub(crate) fn few(&mut self, most: u8) -> u8 {
        self.stream.mostly_small(0, most.into()) as u8
    }
}
