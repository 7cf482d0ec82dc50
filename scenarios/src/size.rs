//! The `[size]` table of a scenario.

use crate::amount::Span;
use crate::error::ScenarioError;
use serde::{Deserialize, Serialize};

/// The ranges that a run's sizes are drawn from, mostly near the lower end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Size {
    /// Threads that call the services.
    pub clients: Span,
    /// Operations of each client.
    pub operations: Span,
    /// Workers of each service.
    pub workers: Span,
    /// Slots of each service.
    pub max_jobs: Span,
    /// Jobs in one call of `submit_batch` or `take_batch`.
    pub batch: Span,
    /// How often `repeat` performs its operations.
    pub repeats: Span,
}

impl Size {
    /// The most client threads.
    pub const MAX_CLIENTS: usize = 64;
    /// The most operations in a run, over all clients.
    pub const MAX_OPERATIONS: usize = 1_000_000;
    /// The most workers of a service.
    pub const MAX_WORKERS: usize = 1000;
    /// The most slots of a service.
    pub const MAX_JOBS: usize = 100_000;

    pub(crate) fn check(&self) -> Result<(), ScenarioError> {
        let each = Self::MAX_OPERATIONS / self.clients.most().max(1);
        for (key, span, most) in [
            ("size.clients", self.clients, Self::MAX_CLIENTS),
            ("size.operations", self.operations, each),
            ("size.workers", self.workers, Self::MAX_WORKERS),
            ("size.max_jobs", self.max_jobs, Self::MAX_JOBS),
            ("size.batch", self.batch, Self::MAX_JOBS),
            ("size.repeats", self.repeats, Self::MAX_OPERATIONS),
        ] {
            span.check(key, 1, most)?;
        }
        Ok(())
    }
}

impl Default for Size {
    fn default() -> Self {
        Self {
            clients: Span::new(1, 3),
            operations: Span::new(2, 10),
            workers: Span::new(1, 3),
            max_jobs: Span::new(1, 6),
            batch: Span::new(1, 5),
            repeats: Span::new(2, 8),
        }
    }
}
