//! What the clients of one run do.

mod generate;
mod script;

pub(crate) use script::{Claiming, Op, Reading, Services};
