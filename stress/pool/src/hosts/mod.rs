//! What the pool runs on in the lab.

mod kind;
mod lab_host;
mod native;
pub mod rules;
mod sim;

pub use kind::HostKind;
pub use lab_host::{Conditions, HostResources, LabHost, ORIGIN, YIELD};
pub use sim::Sim;

pub(crate) use lab_host::lock;
pub(crate) use native::Native;
pub(crate) use sim::Usage;
