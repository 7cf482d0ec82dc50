//! The code around the pool that every subject shares.

mod auditor;
mod calls;
mod job;
mod resources;

pub(crate) use auditor::{Audited, BlockedCalls, audit_to_end};
pub(crate) use calls::{Exclusive, check_unlocked, counted, judge, without_allocating};
pub(crate) use job::{Ending, Holder, JobObserver, Label, Output, Value, run_job, token_note};
pub(crate) use resources::{Resources, failed_without_fault};
