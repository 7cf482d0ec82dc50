//! The scenario file.

use crate::amount::{Percent, Span};
use crate::keys;
use crate::kinds::{FaultKind, OperationKind, Quirk};
use crate::stage::Stage;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A family of workloads. Each run draws its sizes, and a subset of the operations and faults.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// The version of the format.
    pub version: u32,
    /// What findings call it.
    pub name: String,
    /// One line on what it is after.
    #[serde(default)]
    pub description: String,
    /// Has the host swallow a wake write, so that runs fail.
    #[serde(default)]
    pub swallow_wake: bool,
    /// How large a run is.
    #[serde(default)]
    pub size: Size,
    /// How often clients do each thing, as relative weights.
    #[serde(default)]
    pub operations: BTreeMap<OperationKind, u16>,
    /// Makes each client an event loop with a service of its own, in place of `operations`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    /// The share of jobs and cleanups that have each quirk.
    #[serde(default)]
    pub work: BTreeMap<Quirk, Percent>,
    /// How often a call that can fail in each way does, in a typical run.
    #[serde(default)]
    pub faults: BTreeMap<FaultKind, Percent>,
}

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
}

impl Size {
    /// The most client threads.
    pub const MAX_CLIENTS: usize = 64;
    /// The most operations in a run, over all clients.
    pub const MAX_OPERATIONS: usize = 1_000_000;
    /// The most workers of a service.
    pub const MAX_WORKERS: usize = 256;
    /// The most slots of a service.
    pub const MAX_JOBS: usize = 100_000;

    fn check(&self) -> Result<(), ScenarioError> {
        let each = Self::MAX_OPERATIONS / self.clients.most().max(1);
        for (key, span, most) in [
            ("size.clients", self.clients, Self::MAX_CLIENTS),
            ("size.operations", self.operations, each),
            ("size.workers", self.workers, Self::MAX_WORKERS),
            ("size.max_jobs", self.max_jobs, Self::MAX_JOBS),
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
        }
    }
}

/// What is wrong with a scenario's text.
#[derive(Debug, thiserror::Error)]
pub enum ScenarioError {
    /// It is not TOML, or a key is unknown or has the wrong type. The message shows the line.
    #[error(transparent)]
    Syntax(#[from] toml::de::Error),
    /// A line that is not TOML has a space that TOML does not allow.
    #[error("line {line} has a no-break space (U+00A0); type a plain space in its place")]
    NoBreakSpace {
        /// The line, from 1.
        line: usize,
    },
    /// One table has two spellings of this key.
    #[error("`{0}` is given twice")]
    Twice(String),
    /// A value is out of range.
    #[error("`{key}` {cause}")]
    Value {
        /// The key.
        key: &'static str,
        /// What is wrong with its value.
        cause: String,
    },
}

impl Scenario {
    /// The newest version of the format.
    pub const VERSION: u32 = 1;
    /// The largest scenario file.
    pub const MAX_BYTES: u64 = 64 << 10;

    /// Reads a scenario from its text.
    pub fn parse(text: &str) -> Result<Self, ScenarioError> {
        /// Read first, so that a later release's file is not blamed for its new keys.
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let refuse = |key, cause: String| Err(ScenarioError::Value { key, cause });
        let Header { version } = keys::read(text)?;
        if !(1..=Self::VERSION).contains(&version) {
            let newest = Self::VERSION;
            return refuse(
                "version",
                format!("is {version}, and this release reads 1 to {newest}"),
            );
        }
        let scenario: Self = keys::read(text)?;
        scenario.size.check()?;
        if scenario.name.trim().is_empty() {
            return refuse("name", "is empty".to_owned());
        }
        match &scenario.stage {
            None => check_weights("operations", &scenario.operations)?,
            Some(stage) if scenario.operations.is_empty() => stage.check(&scenario.size)?,
            Some(_) => {
                let cause = "cannot go with `stage`, whose own are in `stage.operations`";
                return refuse("operations", cause.to_owned());
            }
        }
        Ok(scenario)
    }
}

pub(crate) fn check_weights<K>(
    key: &'static str,
    weights: &BTreeMap<K, u16>,
) -> Result<(), ScenarioError> {
    if weights.values().all(|&weight| weight == 0) {
        let cause = "needs a weight above 0, as in `submit = 1`".to_owned();
        return Err(ScenarioError::Value { key, cause });
    }
    Ok(())
}
