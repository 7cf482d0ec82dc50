//! The ways to make a script of event loops simpler, boldest first.

use super::script::{ActorIndex, AwaitStyle, Build, Bytes, Exit, Op, Stages, Task};
use crate::script::{Nth, Target, widths};

impl Stages {
    pub(crate) fn simplify(&mut self, nth: &mut Nth) -> bool {
        let mut widths = widths(self.loops.iter().map(|it| it.ops.len()).max().unwrap_or(0));
        (self.loops.len() > 1 && nth.remove(&mut self.loops, 1))
            || widths.any(|width| self.loops.iter_mut().any(|it| nth.remove(&mut it.ops, width)))
            || self.loops.iter_mut().any(|it| it.build.simplify(nth))
            || self.loops.iter_mut().flat_map(|it| &mut it.ops).any(|op| op.simplify(nth))
    }
}

impl Build {
    fn simplify(&mut self, nth: &mut Nth) -> bool {
        self.shape.simplify(nth)
            || nth.set(&mut self.driven, false)
            || nth.set(&mut self.quota, 1)
            || nth.set(&mut self.mailbox, 1)
    }
}

impl Op {
    fn simplify(&mut self, nth: &mut Nth) -> bool {
        match self {
            Self::Submit { actor, task, reaction } => {
                nth.set(reaction, None) || nth.set(actor, ActorIndex(0)) || task.simplify(nth)
            }
            Self::Call { actor, task, manner } => {
                nth.set(actor, None) || nth.set(manner, AwaitStyle::Plain) || task.simplify(nth)
            }
            Self::Ask { actor, target, .. } => {
                nth.set(actor, None) || nth.set(target, Target::Live(0))
            }
            Self::Poll(back)
            | Self::DropFuture(back)
            | Self::DropOwner(back)
            | Self::CloseOwner { back, .. } => nth.set(back, 0),
            Self::Reserve(work) => work.simplify(nth),
            Self::Retire(actor, exit) => nth.set(exit, Exit::Stop) || nth.set(actor, ActorIndex(0)),
            Self::Neglect(actor) | Self::Mail(actor) | Self::Timer(actor, _) => {
                nth.set(actor, ActorIndex(0))
            }
            _ => false,
        }
    }
}

impl Task {
    fn simplify(&mut self, nth: &mut Nth) -> bool {
        let Bytes { input, scratch, output } = &mut self.bytes;
        [input, scratch, output].into_iter().any(|bytes| nth.set(bytes, 0))
            || nth.set(&mut self.unmetered, false)
            || self.work.simplify(nth)
    }
}
