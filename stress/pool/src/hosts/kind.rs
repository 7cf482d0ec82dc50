//! The choice of host, as the command line spells it.

use serde::{Deserialize, Serialize};
use std::fmt::{self, Debug};
use std::str::FromStr;

/// What the pool runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostKind {
    /// Coroutines and virtual time. A seed fixes the whole run.
    Sim,
    /// OS threads and a real pipe. A seed fixes the workload and the faults.
    Native,
}

impl fmt::Display for HostKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Sim => "sim",
            Self::Native => "native",
        })
    }
}

impl FromStr for HostKind {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_named = |host: &Self| text.trim().eq_ignore_ascii_case(&host.to_string());
        [Self::Sim, Self::Native].into_iter().find(is_named).ok_or("the hosts are sim and native")
    }
}
