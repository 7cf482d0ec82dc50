//! The `joggle` command, through the real binary.

mod bad_input;
mod campaigns;
mod findings;
mod golden;
mod manual;
mod native;
mod stage;
mod support;
mod terminal;
mod trouble;
