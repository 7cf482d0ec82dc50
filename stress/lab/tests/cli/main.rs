//! The `joggle` command, through the real binary.

mod bad_input;
mod baseline;
mod campaigns;
mod findings;
mod golden;
mod manual;
mod native;
mod nightly;
mod stage;
mod support;
mod terminal;
mod trouble;
