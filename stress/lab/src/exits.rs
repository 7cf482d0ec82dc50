//! Holds a command to its four exit codes even when the lab itself breaks down.

use joggle_engine::Exit;
use joggle_engine::campaign::give_up;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

/// From now on, this process ends with no verdict if the system refuses it memory. In a worker, that
/// would otherwise look like a crash of the pool, or like an injected fault.
pub fn on_out_of_memory() {
    joggle_baselines::alloc::on_exhaustion(|| give_up("the lab ran out of memory"));
}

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
