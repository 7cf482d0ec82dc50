//! Performs a script against the real services, and tells the oracle of every call.
//!
//! | File | Job |
//! |---|---|
//! | `run` | Starts the client threads, and passes each operation to its service |
//! | `fixture`, `handle` | One service with its model, and a handle to either kind of service |
//! | `start`, `stop` | Starting a service, and the ways to end it |
//! | `jobs`, `cleanups`, `queries` | The calls of the pool, of the retirement service, and of both |
//! | `waiting` | Clients that sleep on the wake descriptor |
//! | `job` | What job bodies and destructors report |

mod cleanups;
mod fixture;
mod handle;
mod job;
mod jobs;
mod queries;
mod run;
mod start;
mod stop;
mod waiting;

pub(crate) use queries::prepare_foreign_ids;
pub(crate) use run::run;
