//! Generated workloads for any thread pool, and the oracle that judges them.
//!
//! The test runtime uses all of it for `joggle::pool`. The lab of Joggle's own pool, which has a
//! finer contract, shares the first three modules. Nothing here blocks or starts a thread.
//!
//! | Module | Job |
//! |---|---|
//! | [`ledger`] | Checks that each job runs at most once, and is dropped exactly once |
//! | [`swarm`] | Draws the kinds of operation that one run uses |
//! | [`shrink`] | Picks one of the edits that would make a workload simpler |
//! | `profile` | What a pool promises, and which methods it has |
//! | `script`, `generate`, `print` | A workload, how it is drawn, and how it is shown |
//! | `session` | Gives each thread its next order |
//! | `oracle` | Judges each event, and each moment at which every thread is blocked |

mod generate;
pub mod ledger;
mod oracle;
pub mod print;
mod profile;
mod script;
mod session;
pub mod shrink;
pub mod swarm;

pub use oracle::{Injected, Oracle};
pub use profile::PoolProfile;
pub use script::Script;
pub use session::{Next, Session, Thread, Waiting};
