//! What the pool runs on in the lab.

mod clock;
mod lab_host;
mod native;
pub mod rules;
mod sim;
mod wakers;

pub use clock::{ORIGIN, YIELD, saturating_add};
pub use lab_host::{Conditions, HostKind, HostResources, LabHost, StaleReads};
pub use sim::Sim;

pub(crate) use clock::{FAR, FOREVER, wakes_in_time};
pub(crate) use lab_host::lock;
pub(crate) use native::Native;
pub(crate) use sim::{Inspection, LockWait, PROCESS_ID, Usage, inspect};
pub(crate) use wakers::number_waker;
