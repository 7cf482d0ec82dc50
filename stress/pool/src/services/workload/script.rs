//! The script of a run: which services start, and what each client thread does.
//!
//! Every operation is valid whatever came before it, so shrinking may remove any of them.

use crate::script::{
    Nth, Repeat, Repeatable, Service, Shape, Target, Time, Work, total, widths, within,
};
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
    SubmitBatch { count: usize, work: Work },
    TakeBatch { most: usize },
    Expire,
    Claim(Claiming),
    Close,
    CancelAll { take: usize },
    Shutdown { drain: bool, deadline: Option<Time>, token: bool },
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
    Poll(Service, Time),
    Drop(Service),
    DropHandle(Service),
    DropReader(Service),
    Sleep(Time),
    Release,
    Repeat(Repeat),
}

impl Services {
    pub(crate) fn shape(&self, service: Service) -> Option<Shape> {
        [self.pool, self.retirement][service as usize]
    }

    pub(crate) fn ops(&self) -> impl Iterator<Item = &Op> {
        self.clients.iter().flatten()
    }

    fn total(&self, cost: fn(&Op) -> usize) -> usize {
        self.clients.iter().map(|ops| total(ops, cost)).fold(0, usize::saturating_add)
    }

    /// How many transitions a run makes, roughly.
    pub(crate) fn size(&self) -> u64 {
        let workers: usize = self.pool.iter().chain(&self.retirement).map(|s| s.workers).sum();
        (2 * workers + self.total(Op::size)) as u64
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        within("clients", self.clients.len(), Size::MAX_CLIENTS)?;
        within("operations", self.total(|_| 1).max(1), Size::MAX_OPERATIONS)?;
        for op in self.ops() {
            if let Op::SubmitBatch { count, .. } | Op::TakeBatch { most: count } = op {
                within("a batch", *count.max(&1), Size::MAX_JOBS)?;
            }
        }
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

    pub(super) fn size(&self) -> usize {
        match self {
            Self::SubmitBatch { count, .. } => count.saturating_add(1),
            _ => 1 + usize::from(self.feeds().is_some()),
        }
    }

    fn simplify(&mut self, nth: &mut Nth) -> bool {
        let edited = match self {
            Self::Submit { retry, .. } | Self::Reserve { retry, .. } => nth.set(retry, false),
            &mut Self::SubmitBatch { count: 0..=1, work } => {
                nth.set(self, Self::Submit { work, retry: false })
            }
            Self::SubmitBatch { count, .. } => nth.lower(count, 1),
            Self::Shutdown { deadline, token, .. } => {
                nth.set(deadline, None)
                    || nth.set(token, false)
                    || deadline.as_mut().is_some_and(|time| time.simplify(nth))
            }
            Self::Take(_, target) | Self::Await(_, target) | Self::Cancel(_, target) => {
                nth.set(target, Target::Live(0))
            }
            Self::DropOwner(back) | Self::CloseOwner(back) => nth.set(back, 0),
            Self::CancelAll { take: count } | Self::TakeBatch { most: count } => {
                nth.lower(count, 0)
            }
            Self::Sleep(time) | Self::Poll(_, time) => time.simplify(nth),
            Self::Repeat(repeat) => repeat.simplify(nth),
            _ => false,
        };
        edited || self.work_mut().is_some_and(|work| work.simplify(nth))
    }
}

impl Repeatable for Op {
    fn as_repeat(&mut self) -> Option<&mut Repeat> {
        if let Self::Repeat(repeat) = self { Some(repeat) } else { None }
    }
}
