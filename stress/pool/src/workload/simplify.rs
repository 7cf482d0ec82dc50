//! The ways to make a workload simpler, boldest first. Each makes it strictly smaller.

use super::{Op, Reading, Script, Services, Shape, Target, Work, Workload};

/// Finds the n-th of many edits without making the others.
pub(crate) struct Nth(usize);

impl Nth {
    /// Counts an edit if it `applies`, and says whether it is the one.
    pub(crate) fn is(&mut self, applies: bool) -> bool {
        applies && self.among(1).is_some()
    }

    /// Counts `count` edits, and gives the position of the one if it is among them.
    pub(crate) fn among(&mut self, count: usize) -> Option<usize> {
        let found = (self.0 < count).then_some(self.0);
        self.0 = self.0.wrapping_sub(count);
        found
    }

    /// Counts the edit that sets `place` to `simpler`, and makes it if it is the one.
    pub(crate) fn set<T: PartialEq>(&mut self, place: &mut T, simpler: T) -> bool {
        let chosen = self.is(*place != simpler);
        if chosen {
            *place = simpler;
        }
        chosen
    }

    /// Counts the edits that bring `count` down to `least` or towards it, and makes the one.
    pub(crate) fn lower(&mut self, count: &mut usize, least: usize) -> bool {
        let (half, less) = (count.div_ceil(2), count.saturating_sub(1));
        self.set(count, least)
            || (least < half && half < less && self.set(count, half))
            || (least < less && self.set(count, less))
    }

    /// Counts the edits that remove a stretch of `width` from `list`, and makes the one.
    pub(crate) fn remove<T>(&mut self, list: &mut Vec<T>, width: usize) -> bool {
        let count = if width <= list.len() { list.len().div_ceil(width) } else { 0 };
        let chosen = self.among(count).map(|nth| (count - 1 - nth) * width);
        chosen.map(|start| list.drain(start..list.len().min(start + width))).is_some()
    }
}

/// The stretches to remove from a list of `length`, widest first.
pub(crate) fn widths(length: usize) -> impl Iterator<Item = usize> {
    (0..=length.max(1).ilog2()).rev().map(|bits| 1 << bits)
}

impl Workload {
    pub(crate) fn simpler(&self, nth: usize) -> Option<Self> {
        let (mut simpler, nth) = (self.clone(), &mut Nth(nth));
        let edited = match &mut simpler.script {
            Script::Services(services) => services.simplify(nth),
            Script::Stage(stages) => stages.simplify(nth),
            Script::Drill(drill) => drill.simplify(nth),
        };
        (edited || nth.remove(&mut simpler.faults, 1) || nth.set(&mut simpler.pipe_capacity, 1))
            .then_some(simpler)
    }
}

impl Services {
    fn simplify(&mut self, nth: &mut Nth) -> bool {
        let mut widths = widths(self.clients.iter().map(Vec::len).max().unwrap_or(0));
        nth.set(&mut self.retirement, None)
            || nth.set(&mut self.pool, None)
            || (self.clients.len() > 1 && nth.remove(&mut self.clients, 1))
            || widths.any(|width| self.clients.iter_mut().any(|ops| nth.remove(ops, width)))
            || self.pool.iter_mut().chain(&mut self.retirement).any(|shape| shape.simplify(nth))
            || self.join_clients(nth)
            || self.clients.iter_mut().flatten().any(|op| op.simplify(nth))
            || nth.set(&mut self.reading, Reading::Brief)
    }

    /// Gives one client's operations to the one before it.
    fn join_clients(&mut self, nth: &mut Nth) -> bool {
        let Some(first) = nth.among(self.clients.len() - 1) else { return false };
        let ops = self.clients.remove(first + 1);
        self.clients[first].extend(ops);
        true
    }
}

impl Shape {
    pub(crate) fn simplify(&mut self, nth: &mut Nth) -> bool {
        nth.set(&mut self.spin_micros, 0)
            || nth.set(&mut self.identities, None)
            || nth.lower(&mut self.workers, 1)
            || nth.lower(&mut self.max_jobs, 1)
    }
}

impl Op {
    fn simplify(&mut self, nth: &mut Nth) -> bool {
        let edited = match self {
            Self::Submit { retry, .. } | Self::Reserve { retry, .. } => nth.set(retry, false),
            &mut Self::SubmitBatch { count, work } => {
                nth.set(self, Self::Submit { work, retry: false })
                    || (count > 2 && nth.set(self, Self::SubmitBatch { count: count - 1, work }))
            }
            Self::Shutdown { deadline, token, .. } => {
                nth.set(deadline, None) || nth.set(token, false)
            }
            Self::Take(_, target) | Self::Await(_, target) | Self::Cancel(_, target) => {
                nth.set(target, Target::Live(0))
            }
            Self::CancelAll { take: count } | Self::DropOwner(count) | Self::CloseOwner(count) => {
                nth.set(count, 0)
            }
            _ => false,
        };
        edited || self.work_mut().is_some_and(|work| work.simplify(nth))
    }
}

impl Work {
    pub(crate) fn simplify(&mut self, nth: &mut Nth) -> bool {
        nth.set(&mut self.callback, None)
            || nth.set(&mut self.pause, None)
            || nth.set(&mut self.deadline, None)
            || nth.set(&mut self.token, false)
            || nth.set(&mut self.error, false)
    }
}
