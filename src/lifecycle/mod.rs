//! Admission, identity, state, cancellation and shutdown (clauses L and R).
//!
//! Nothing here knows of threads, descriptors or kinds of operation (L1).
//!
//! | File | Job |
//! |---|---|
//! | `table` | The state machine, with no locking (L2, L7) |
//! | `shared` | The one lock around it, and the signals that follow a transition (L13, A2, A4) |
//! | `idle` | Which idle worker to wake |
//! | `handle`, `control`, `running` | What a waiter, an owner and a worker may do |
//! | `retirement` | Cleanups, as jobs whose slots are reserved ahead (R) |

mod control;
mod deadlines;
mod handle;
mod identity;
mod idle;
mod limits;
mod outcome;
mod retirement;
mod running;
mod shared;
mod slot;
mod table;

pub use control::{Leftovers, Lifecycle};
pub use handle::{Handle, SubmitOptions};
pub use identity::{CapacityEpoch, JobId, OwnerTag, RetirementId};
pub use limits::{Limits, OpenError};
pub use outcome::{
    Cancelled, CleanupPanicked, Completion, IdError, JobError, Leftover, Notice, Outcome, Refusal,
    Refused, ResourceError,
};
pub use retirement::{Owner, Permit, RetirementHandle};
pub use running::{JobContext, RunningJob, RunningJobCompletion};
pub use shared::Notify;
pub(crate) use table::Audience;
