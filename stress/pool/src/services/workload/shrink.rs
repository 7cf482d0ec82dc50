//! The ways to make a script simpler, largest edit first. Each makes it strictly smaller.

use super::script::{Op, Reading, Services};
use crate::script::{Nth, Target, widths};

impl Services {
    pub(crate) fn simplify(&mut self, nth: &mut Nth) -> bool {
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
