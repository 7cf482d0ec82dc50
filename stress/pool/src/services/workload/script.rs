//! The script of a run: which services start, and what each client thread does.
//!
//! Every operation is valid whatever came before it, so shrinking may remove any of them.

use crate::script::{Nth, Service, Shape, Target, Ticks, Work, widths, within};
use joggle_scenarios::Size;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Services {
    /// A service with no shape is not started, and operations on it do nothing.
    pub(crate) pool: Option<Shape>,
    pub(crate) retirement: Option<Shape>,
    pub(crate) reading: Reading,
    pub(crate) clients: Vec<Vec<Op>>,
}

/// What the reader of a wake descriptor does with the `Turn` that a drain gives it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reading {
    /// Drops it at once, and then checks its jobs.
    Brief,
    /// Holds it, and checks its jobs again whenever `Turn::changed` says so.
    Held,
    /// The same, with `Turn::linger`.
    Lingering,
}

/// What a client does with a job that it has claimed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Claiming {
    Complete,
    DropGuard,
    DropJob,
}

/// An operation of a client; `docs/scenarios.md` describes each. In a batch only the last job does
/// `work`. A reservation with no `work` leaves its permit unused. Owners count back from the newest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Op {
    Submit { work: Work, retry: bool },
    SubmitBatch { count: u8, work: Work },
    TakeBatch { most: u8 },
    Expire,
    Claim(Claiming),
    Close,
    CancelAll { take: u8 },
    Shutdown { drain: bool, deadline: Option<Ticks>, token: bool },
    Interrupt,
    Reserve { work: Option<Work>, retry: bool },
    DropOwner(u8),
    CloseOwner(u8),
    ShutdownRetirement,
    Take(Service, Target),
    Await(Service, Target),
    Cancel(Service, Target),
    Notice(Service),
    Look(Service),
    Foreign(Service),
    Poll(Service, Ticks),
    Drop(Service),
    DropHandle(Service),
    DropReader(Service),
    Sleep(Ticks),
    Release,
}

impl Services {
    pub(crate) fn shape(&self, service: Service) -> Option<Shape> {
        [self.pool, self.retirement][service as usize]
    }

    pub(crate) fn ops(&self) -> impl Iterator<Item = &Op> {
        self.clients.iter().flatten()
    }

    /// How many transitions a run makes, roughly.
    pub(crate) fn size(&self) -> u64 {
        let workers: usize = self.pool.iter().chain(&self.retirement).map(|s| s.workers).sum();
        (2 * workers + self.ops().map(Op::size).sum::<usize>()) as u64
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        within("clients", self.clients.len(), Size::MAX_CLIENTS)?;
        within("operations", self.ops().count().max(1), Size::MAX_OPERATIONS)?;
        self.pool.iter().chain(&self.retirement).try_for_each(Shape::check)
    }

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
    /// The service that the operation adds a job or a cleanup to, if any.
    pub(crate) fn feeds(&self) -> Option<Service> {
        match self {
            Self::Submit { .. } | Self::SubmitBatch { .. } => Some(Service::Pool),
            Self::Reserve { .. } => Some(Service::Retirement),
            _ => None,
        }
    }

    pub(crate) fn work_mut(&mut self) -> Option<&mut Work> {
        match self {
            Self::Submit { work, .. } | Self::SubmitBatch { work, .. } => Some(work),
            Self::Reserve { work, .. } => work.as_mut(),
            _ => None,
        }
    }

    pub(crate) fn has_deadline(&self) -> bool {
        matches!(self, Self::Submit { work, .. } | Self::SubmitBatch { work, .. } if work.deadline.is_some())
    }

    fn size(&self) -> usize {
        match self {
            Self::SubmitBatch { count, .. } => 1 + usize::from(*count),
            _ => 1 + usize::from(self.feeds().is_some()),
        }
    }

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
