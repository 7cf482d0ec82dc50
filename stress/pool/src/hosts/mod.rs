//! What the pool runs on in the lab.

mod lab_host;
mod native;
pub mod rules;
mod sim;

pub use lab_host::{Conditions, HostKind, HostResources, LabHost, ORIGIN, YIELD};
pub use sim::Sim;

pub(crate) use lab_host::lock;
pub(crate) use native::Native;
pub(crate) use sim::Usage;
