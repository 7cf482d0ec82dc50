//! Joggle's engine: it searches the schedules and faults of a [`Subject`], and knows no pool.
//!
//! | Stage | Modules |
//! |---|---|
//! | A seed becomes choices | [`Seed`], [`Stream`], [`Plan`] |
//! | One run | [`Scheduler`] with its strategies and [`Injector`]; [`sim`] runs tasks as coroutines |
//! | Many runs, in worker processes | [`campaign`] |
//! | A failure becomes a finding | [`shrink`], [`diagnosis`], [`Record`], [`replay`], [`report`] |

pub mod campaign;
mod catalogue;
mod chooser;
#[cfg(feature = "cli")]
pub mod cli;
pub mod diagnosis;
mod digest;
mod exit;
pub mod files;
mod finding;
mod ids;
mod injector;
mod json;
pub mod memory;
mod plan;
mod record;
pub mod replay;
pub mod report;
mod scheduler;
mod seed;
mod shard;
pub mod shrink;
#[cfg(feature = "sim")]
pub mod sim;
mod status;
mod strategy;
mod stream;
mod subject;
mod summary;
mod sweep;
mod tasks;
mod test_result;
mod trace;
mod watched;

pub use catalogue::{Catalogue, Coverage, ExtentId, ProbeId, SiteId, SiteInfo};
pub use digest::Digest;
pub use exit::Exit;
pub use finding::Finding;
pub use ids::{ObjectId, PlaceId, TaskId};
pub use injector::{Injector, Rate};
pub use json::Json;
pub use plan::{Choice, Fault, Faults, Plan, Schedule};
pub use record::Record;
pub use scheduler::{Budget, Guide, Next, Scheduler};
pub use seed::Seed;
pub use shard::Shard;
pub use strategy::{Profile, StrategyKind};
pub use stream::{Purpose, Stream};
pub use subject::{Detail, Effort, Run, Subject, Verdict, Violation};
pub use summary::{Part, Summary};
pub use tasks::{Access, Wait};
pub use test_result::{TestResult, TestVerdict};
pub use trace::{Event, Step, StepKind, Stuck, Trace};
