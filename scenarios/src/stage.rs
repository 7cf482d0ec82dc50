//! The `[stage]` table of a scenario.

use crate::amount::{Percent, Span, check_weights};
use crate::error::ScenarioError;
use crate::kinds::StageOperation;
use crate::size::Size;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// How each event loop is built, and what it does.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Stage {
    /// Notices that one turn may route.
    pub quota: Span,
    /// Places for actors.
    pub actors: Span,
    /// Messages that an actor's mailbox holds.
    pub mailbox: Span,
    /// Timers that the actors share.
    pub timers: Span,
    /// The share of jobs that have bytes of input, scratch and output, some past their budgets.
    pub bytes: Percent,
    /// How often a loop does each thing, as relative weights.
    pub operations: BTreeMap<StageOperation, u16>,
}

impl Stage {
    /// The most operations of one loop.
    pub const MAX_OPERATIONS: usize = 2000;
    /// The most that a quota, and the numbers of actors, messages and timers, may be.
    pub const MAX_COUNT: usize = 255;

    pub(crate) fn check(&self, size: &Size) -> Result<(), ScenarioError> {
        size.operations.check("size.operations", 1, Self::MAX_OPERATIONS)?;
        self.quota.check("stage.quota", 1, Self::MAX_COUNT)?;
        self.actors.check("stage.actors", 1, Self::MAX_COUNT)?;
        self.mailbox.check("stage.mailbox", 1, Self::MAX_COUNT)?;
        self.timers.check("stage.timers", 0, Self::MAX_COUNT)?;
        check_weights("stage.operations", &self.operations)
    }
}

impl Default for Stage {
    fn default() -> Self {
        Self {
            quota: Span::new(1, 4),
            actors: Span::new(1, 3),
            mailbox: Span::new(1, 3),
            timers: Span::new(1, 2),
            bytes: Percent::default(),
            operations: BTreeMap::new(),
        }
    }
}
