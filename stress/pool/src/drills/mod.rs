//! The third subject: drills, which run on the simulated host without faults.
//!
//! Where threads race, an oracle has to allow every answer that some order could give. A drill lets
//! the workers finish before each step, so it can compare every answer with an exact model. Each
//! file holds one drill's script, generator and checks.
//!
//! | File | Checks |
//! |---|---|
//! | `bare` | Every answer and wake of a lifecycle, against a plain list of jobs (L, A4, M2) |
//! | `line` | The order in which waiting futures get a slot (M5) |
//! | `plan`, `footprint` | The stage's sums of bytes, against the allocator's (S8) |
//! | `traffic` | The spins and system calls that steady traffic costs (M1, M2) |
//! | `tour` | The defaults, and that printing a value takes no lock (M6) |

mod bare;
mod footprint;
mod line;
mod plan;
mod script;
mod support;
mod tour;
mod traffic;

pub(crate) use script::{Drill, execute};
