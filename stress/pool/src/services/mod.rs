//! The first subject: client threads that call the pool and the retirement service.

mod driver;
mod oracle;
mod workload;

pub(super) use self::driver::{prepare_foreign_ids, run};

pub(crate) use workload::Services;
