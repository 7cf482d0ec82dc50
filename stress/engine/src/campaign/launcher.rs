//! What a campaign needs to start workers.

#[cfg(target_os = "linux")]
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// How to start the workers of one subject.
pub struct Launcher {
    /// A command whose process calls [`serve`](super::serve).
    pub command: Box<dyn Fn() -> Command + Sync>,
    /// What `serve` makes its subject from.
    pub setup: serde_json::Value,
    /// How long a run may go without a [`heartbeat`](super::heartbeat) before it counts as hung.
    pub run_timeout: Duration,
    /// Once set, the campaign ends early and keeps what it has found.
    pub interrupted: Arc<AtomicBool>,
}

impl Launcher {
    /// The arguments that have a libtest binary run only `test`, with its output left alone.
    pub fn test_arguments(test: &str) -> [&str; 5] {
        ["--exact", test, "--include-ignored", "--nocapture", "--test-threads=1"]
    }

    /// For workers that are one test of a libtest binary, which watches its own runs.
    pub fn for_test(
        binary: impl Fn() -> Command + Sync + 'static,
        test: &str,
        setup: serde_json::Value,
    ) -> Self {
        let arguments = Self::test_arguments(test).map(str::to_owned);
        let command = move || {
            let mut command = binary();
            command.args(&arguments);
            // Code that hashes the address of a static repeats only if the address does. Some
            // sandboxes refuse this, and all other code repeats without it.
            #[cfg(target_os = "linux")]
            // SAFETY: `personality` is a plain system call, which may be made between `fork` and `exec`.
            unsafe {
                command.pre_exec(|| {
                    libc::personality(libc::ADDR_NO_RANDOMIZE as libc::c_ulong);
                    Ok(())
                });
            }
            command
        };
        let run_timeout = Duration::from_secs(600);
        Self { command: Box::new(command), setup, run_timeout, interrupted: Arc::default() }
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}
