//! The ways to lose a worker, and which of them are a run's fault.

use super::protocol::RunKey;
use crate::subject::Violation;
use nix::sys::signal::Signal;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

/// Why a worker gave no answer.
#[derive(Debug, thiserror::Error)]
pub(super) enum Loss {
    #[error("a worker could not be started: {0}")]
    Unstarted(String),
    #[error("a worker's answer could not be read: {0}")]
    Garbled(serde_json::Error),
    #[error("a worker ended with {status}{}", said(last_words))]
    Died { status: ExitStatus, last_words: String, at: RunKey },
    #[error("a run did not end within {after:?}")]
    Hung { after: Duration, at: RunKey },
    #[error("the campaign was interrupted")]
    Interrupted,
}

fn said(last_words: &str) -> String {
    match last_words.split_whitespace().collect::<Vec<_>>().join(" ") {
        words if words.is_empty() => words,
        words => format!(", saying: {words}"),
    }
}

impl Loss {
    /// The clause of a run that ends its process.
    pub(super) const CRASH: &str = "crash";

    /// The finding that this is, and its run, if the run is to blame.
    pub(super) fn blame(&self) -> Option<(RunKey, Violation)> {
        match self {
            Self::Died { status, last_words, at } => {
                let signal = status.signal().and_then(|signal| Signal::try_from(signal).ok());
                let cause = signal.map_or("exit", Signal::as_str);
                let message =
                    format!("The run ended its process with {status}{}", said(last_words));
                Some((*at, Violation::new(Self::CRASH, cause, message)))
            }
            Self::Hung { after, at } => {
                let message = format!("The run held its process for {after:?} without ending.");
                Some((*at, Violation::new("hang", "process", message)))
            }
            _ => None,
        }
    }

    /// Whether a person or the kernel may have ended the worker, whatever it was running.
    pub(super) fn may_be_external(&self) -> bool {
        let external = [libc::SIGKILL, libc::SIGTERM, libc::SIGINT, libc::SIGHUP];
        matches!(self, Self::Died { status, .. } if status.signal().is_some_and(|s| external.contains(&s)))
    }
}
