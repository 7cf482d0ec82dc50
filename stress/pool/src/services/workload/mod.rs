//! What the clients of one run do.

mod generate;
mod script;
mod shrink;

pub(crate) use script::{Claiming, Op, Reading, Services};
