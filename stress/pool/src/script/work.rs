//! What a job does, and the units in which a script speaks of services, jobs and time.

use super::shrink::Nth;
use super::time::Time;
use serde::{Deserialize, Serialize};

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

/// Picks a job by counting back from the one that was admitted last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Target {
    /// Among those that have not been taken or cancelled.
    Live(u8),
    /// Among all jobs, so its identity may be stale.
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
    /// Whether it reads its cancellation token, after the pause.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) token: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) deadline: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) callback: Option<(Moment, Callback)>,
}

impl Work {
    /// The call that the job makes into its own service at `moment`, if any.
    pub(crate) fn callback_at(self, moment: Moment) -> Option<Callback> {
        self.callback.filter(|callback| callback.0 == moment).map(|callback| callback.1)
    }

    pub(crate) fn simplify(&mut self, nth: &mut Nth) -> bool {
        nth.set(&mut self.callback, None)
            || nth.set(&mut self.pause, None)
            || nth.set(&mut self.deadline, None)
            || nth.set(&mut self.token, false)
            || nth.set(&mut self.error, false)
            || self.deadline.as_mut().is_some_and(|time| time.simplify(nth))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Pause {
    Sleep(Time),
    /// Blocks until the script releases it, or until every other thread is asleep.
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
    /// Reads the epoch.
    Look,
    /// Submits a job or queues a cleanup.
    Add,
    Shutdown,
    Drop,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
