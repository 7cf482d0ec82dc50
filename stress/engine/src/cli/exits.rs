//! Holds a command to its four exit codes even when the lab itself breaks down.

use crate::Exit;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

/// Runs a command, in which a panic is no verdict.
pub fn on_panic(command: impl FnOnce() -> Exit) -> Exit {
    panic::catch_unwind(AssertUnwindSafe(command)).unwrap_or(Exit::LabFailed)
}

/// For a command with no findings to keep: from now on, an interrupt ends it with no verdict.
pub fn on_interrupt() -> io::Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        flag::register_conditional_shutdown(signal, Exit::LabFailed as i32, Arc::new(true.into()))?;
    }
    // With a handler, a write past `ulimit -f` fails as on a full disk.
    flag::register(SIGXFSZ, Arc::default()).map(drop)
}
