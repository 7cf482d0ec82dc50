//! The second subject: event loops, each on its own thread with a service attached.

mod driver;
mod oracle;
mod workload;

pub(super) use self::driver::run;

pub(crate) use workload::Stages;
