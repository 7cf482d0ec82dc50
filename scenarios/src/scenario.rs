//! The scenario file.

use crate::amount::{Percent, check_weights};
use crate::error::ScenarioError;
use crate::keys;
use crate::kinds::{Behaviour, DrillKind, FaultKind, OperationKind};
use crate::size::Size;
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
    /// How often a campaign picks it, relative to its other scenarios.
    #[serde(default = "Scenario::usual_weight")]
    pub weight: u16,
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
    /// Makes each run one drill, drawn by these weights, in place of every other table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drills: Option<BTreeMap<DrillKind, u16>>,
    /// The share of jobs and cleanups that have each behaviour.
    #[serde(default)]
    pub work: BTreeMap<Behaviour, Percent>,
    /// How often a call that can fail in each way does, in a typical run.
    #[serde(default)]
    pub faults: BTreeMap<FaultKind, Percent>,
}

impl Scenario {
    /// The newest version of the format.
    pub const VERSION: u32 = 2;
    /// The largest scenario file.
    pub const MAX_BYTES: u64 = 64 << 10;

    /// Whether a campaign that names no scenario would run it. One that is meant to fail is not run.
    pub fn is_default(&self) -> bool {
        !self.swallow_wake
    }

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
        if scenario.weight == 0 {
            return refuse("weight", "must be at least 1".to_owned());
        }
        match &scenario.stage {
            _ if let Some(drills) = &scenario.drills => {
                if let Some(key) = scenario.first_setting() {
                    return refuse(key, "cannot go with `drills`, which set their own".to_owned());
                }
                check_weights("drills", drills)?;
            }
            None => check_weights("operations", &scenario.operations)?,
            Some(stage) if scenario.operations.is_empty() => stage.check(&scenario.size)?,
            Some(_) => {
                let cause = "cannot go with `stage`, whose own are in `stage.operations`";
                return refuse("operations", cause.to_owned());
            }
        }
        Ok(scenario)
    }

    fn usual_weight() -> u16 {
        1000
    }

    /// A key that shapes any run but a drill.
    fn first_setting(&self) -> Option<&'static str> {
        let keys = [
            ("swallow_wake", self.swallow_wake),
            ("size", self.size != Size::default()),
            ("operations", !self.operations.is_empty()),
            ("stage", self.stage.is_some()),
            ("work", !self.work.is_empty()),
            ("faults", !self.faults.is_empty()),
        ];
        keys.into_iter().find_map(|(key, is_set)| is_set.then_some(key))
    }
}
