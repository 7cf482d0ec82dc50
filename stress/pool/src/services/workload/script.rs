//! The script of a run: which services start, and what each client thread does.
//!
//! Every operation is valid whatever came before it, so shrinking may remove any of them.

use crate::script::{Service, Shape, Target, Ticks, Work, within};
use joggle_scenarios::Size;
use serde::{Deserialize, Serialize};
use std::fmt::Debug;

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
}

/// What a client does with a job that it has claimed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Claiming {
    Complete,
    DropGuard,
    DropJob,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Op {
    Submit {
        work: Work,
        retry: bool,
    },
    /// The last job does `work`, and the others the default.
    SubmitBatch {
        count: u8,
        work: Work,
    },
    TakeBatch {
        most: u8,
    },
    Expire,
    Claim(Claiming),
    Close,
    CancelAll {
        take: u8,
    },
    Shutdown {
        drain: bool,
        deadline: Option<Ticks>,
        token: bool,
    },
    Interrupt,
    /// With no `work`, the permit stays unused.
    Reserve {
        work: Option<Work>,
        retry: bool,
    },
    /// Drops a permit or an owner, counted back from the newest.
    DropOwner(u8),
    CloseOwner(u8),
    ShutdownRetirement,
    Take(Service, Target),
    Await(Service, Target),
    /// Cancels a job, or detaches from a close.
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
}
