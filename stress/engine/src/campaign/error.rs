//! The ways in which a worker can fail to answer, and which of them are a run's fault.

use crate::ids::RunKey;
use crate::status::Status;
use crate::subject::Violation;
use nix::sys::signal::Signal::{self, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// The clause of a run that ends its process.
pub(super) const CRASH: &str = "crash";

/// Whether these are the words with which glibc or std gives up when the system refuses it memory.
/// Neither goes through the global allocator, which would have told the lab.
pub fn says_out_of_memory(text: &str) -> bool {
    let messages = [
        "failed to register TLS destructor: out of memory",
        "cannot allocate memory for thread-local data",
        "failed to allocate an alternative stack",
        "failed to set up alternative stack guard page",
    ];
    messages.iter().any(|message| text.contains(message))
}

/// Why a worker gave no answer.
#[derive(Debug, thiserror::Error)]
pub(super) enum WorkerError {
    /// The run crashed or hung. This is a finding, and no other variant is.
    #[error("{}", .1.message)]
    Run(RunKey, Violation),
    /// A person or the kernel killed or stopped the worker, so its request is worth making again.
    #[error("{0}")]
    External(String),
    /// The lab could not start the worker, or failed inside it.
    #[error("{0}")]
    Lab(String),
    #[error("the time ran out before a run had ended")]
    OutOfTime,
    /// The time ran out before a run could be shown to hang.
    #[error("a run had made no progress for {1:?} when the time ran out")]
    Stalled(RunKey, Duration),
    #[error("the campaign was interrupted")]
    Interrupted,
}

impl WorkerError {
    /// For a worker that has ended, with the end of its standard error.
    pub(super) fn ended(exit: ExitStatus, stderr: &str, status: &Status) -> Self {
        let stderr = stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        let how = format!("{exit}{}{stderr}", if stderr.is_empty() { "" } else { ", saying: " });
        match exit.signal().and_then(|signal| Signal::try_from(signal).ok()) {
            _ if status.gave_up.load(Relaxed) => {
                Self::Lab(stderr.rsplit("error: ").next().unwrap_or_default().to_owned())
            }
            _ if says_out_of_memory(&stderr) => Self::Lab("the lab ran out of memory".to_owned()),
            Some(SIGKILL | SIGTERM | SIGINT | SIGHUP | SIGQUIT | SIGXCPU | SIGXFSZ) => {
                Self::External(format!("something outside the lab killed a worker with {how}"))
            }
            None if !status.in_run.load(Relaxed) => Self::Lab(format!("a worker ended with {how}")),
            signal => {
                let message = format!("The run ended its process with {how}");
                let cause = signal.map_or("exit", Signal::as_str);
                Self::Run(status.run(), Violation::new(CRASH, cause, message))
            }
        }
    }

    /// For a run that has given no heartbeat for this long.
    pub(super) fn hung(key: RunKey, time: Duration) -> Self {
        let message = format!("The run held its process for {time:?} without making progress.");
        Self::Run(key, Violation::new("hang", "process", message))
    }
}
