//! The third subject: drills, which run on the simulated host without faults.
//!
//! Where threads race, an oracle has to allow every answer that some order could give. A drill lets
//! the workers finish before each step, so it can compare every answer with an exact model. Each
//! module holds one drill's script, generator and checks.
//!
//! | File | Checks |
//! |---|---|
//! | `bare` | Every answer and wake of a lifecycle, against a plain list of jobs (L, A4, M2) |
//! | `server` | Every answer of a stage that lives on, and its memory plan (S) |
//! | `budget` | Each step of spending a budget, and the plan's arithmetic (S8) |
//! | `fleet` | Shutdowns of several pools that share tokens (A7, A8) |
//! | `fork` | What a forked child may do (M7) |
//! | `line` | The order in which waiting futures get a slot (M5) |
//! | `plan`, `footprint` | The stage's sums of bytes, against the allocator's (S8) |
//! | `traffic` | The spins and system calls that steady traffic costs (M1, M2) |
//! | `tour` | The defaults, and that printing a value takes no lock (M6) |

mod bare;
mod budget;
mod fleet;
mod footprint;
mod fork;
mod line;
mod plan;
mod script;
mod server;
mod support;
mod tour;
mod traffic;

pub(crate) use script::{Drill, execute};
