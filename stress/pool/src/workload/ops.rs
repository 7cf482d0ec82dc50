//! The operations of a client. Each makes sense whatever came before it, so that any can be removed.

use super::is_default;
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Service {
    Pool,
    Retirement,
}

impl Service {
    pub(crate) const BOTH: [Self; 2] = [Self::Pool, Self::Retirement];

    /// The first for the pool, and the second for the retirement service.
    #[inline]
    pub(crate) fn pick<T>(self, pool: T, retirement: T) -> T {
        if self == Self::Pool { pool } else { retirement }
    }

    /// What the pool calls this service's threads.
    pub(crate) fn role(self) -> &'static str {
        self.pick("joggle-worker", "joggle-cleanup")
    }
}

/// The unit of the times in a workload.
pub(crate) const TICK: Duration = Duration::from_micros(100);

/// A length of time, in [`TICK`]s.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ticks(pub(crate) u8);

impl From<Ticks> for Duration {
    fn from(ticks: Ticks) -> Self {
        TICK * ticks.0.into()
    }
}

/// One of a service's identities, counted back from the newest that any client was given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Target {
    /// Among those that have not been taken or cancelled.
    Live(u8),
    /// Among all, so it may be stale.
    Any(u8),
}

/// What a job or a cleanup does. The default is to succeed at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Work {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) pause: Option<Pause>,
    /// Whether it ends with a typed error.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) error: bool,
    /// Whether it asks its token, after the pause.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) token: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) deadline: Option<Ticks>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) callback: Option<(Moment, Callback)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Pause {
    Sleep(Ticks),
    /// Until a client releases it, or nothing else can happen.
    Block,
}

/// When a job calls its own service.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Moment {
    Run,
    DropInput,
    DropOutput,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Callback {
    Look,
    /// Submits a job or queues a cleanup.
    Add,
    Shutdown,
    Drop,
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
    /// The service that it gives something to do, if it does.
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
            Self::SubmitBatch { count, .. } => 1 + usize::from(*count),
            _ => 1 + usize::from(self.feeds().is_some()),
        }
    }
}
