//! An independent model of one stage, which judges what the real one does.
//!
//! The model never asks the stage. The loop is the only caller, so the model knows exactly which jobs are
//! wanted and by whom. It is unsure only of the workers, and of a thread that stops the service.
//!
//! | File | Holds or checks |
//! |---|---|
//! | `entry`, `model` | The state: what is known of each job and owner, and of the stage |
//! | `answers` | What futures, submissions and tickets give (S3, S4, S6) |
//! | `budgets` | Each limit on bytes, and each allocation that fails (S8) |
//! | `notices` | One notice a job, for its own owner, and in request when held back (S3) |
//! | `turns` | The quota, busy polling and where wakers run (S2, S5) |
//! | `ending` | Retiring owners, the drain and the release (S4, S5, S7) |
//! | `running` | Where jobs run, their tokens and the life of their values (S4 to S6) |
//! | `audit` | With every thread asleep: who still waits, and for what (S1 to S7, S9) |

mod answers;
mod audit;
mod budgets;
mod ending;
mod entry;
mod model;
mod notices;
mod running;
mod turns;

pub(crate) use budgets::{check_metered, check_scratch};
pub(crate) use entry::{Answer, LoopState, OwnerIndex, WaiterKind};
pub(crate) use model::Model;
