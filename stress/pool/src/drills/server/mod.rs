//! A stage that lives through many connections, compared with an exact model and its memory plan.
//!
//! A job either returns at once or is held until the script releases it, and the workers finish
//! after each step. So the model knows the state of every job, at any size.

mod driver;
mod model;
mod script;
mod serve;
mod state;

pub(crate) use driver::run_server;
pub(crate) use script::Server;
