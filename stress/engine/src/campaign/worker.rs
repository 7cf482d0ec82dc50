//! A worker's main loop.

use super::protocol::{Ready, Reply, Request, SOCKET_FD, STATUS_FD, Tally, WORKER_VARIABLE, send};
use super::{batch, explain};
use crate::replay::replay_within;
use crate::status::SharedStatus;
use crate::subject::Subject;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use serde::de::DeserializeOwned;
use serde_json::value::to_raw_value;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};

/// Whether a [`Launcher`](super::Launcher) started this process.
pub fn is_worker() -> bool {
    std::env::var_os(WORKER_VARIABLE).is_some()
}

/// Makes a subject from the launcher's setup, and runs it for the coordinator until that hangs up
/// or the subject is spent. The process should then exit.
pub fn serve<Setup: DeserializeOwned, S: Subject>(make: impl FnOnce(Setup) -> S) -> io::Result<()> {
    static SERVED: AtomicBool = AtomicBool::new(false);
    if !is_worker() || SERVED.swap(true, Ordering::Relaxed) {
        return Err(io::Error::other("only a campaign can start a worker"));
    }
    let socket = UnixStream::from(inherit(SOCKET_FD)?);
    SharedStatus::adopt(&File::from(inherit(STATUS_FD)?))?;
    let mut lines = BufReader::new(&socket).lines();
    let Some(setup) = lines.next() else { return Ok(()) };
    let subject = &mut make(serde_json::from_str(&setup?)?);
    let ready =
        Ready { catalogue: subject.catalogue().clone(), repeatable: subject.is_repeatable() };
    send(&socket, &Reply { answer: ready, spent: false })?;

    let mut reported = Tally::default();
    for line in lines {
        subject.set_deadline(None);
        let answer = match serde_json::from_str(&line?)? {
            Request::Runs { series, range, time } => {
                to_raw_value(&batch::run(subject, &mut reported, series, range, time))
            }
            Request::Shrink { series, failure, time } => {
                to_raw_value(&explain::shrink(subject, series, failure, time)?)
            }
            Request::Describe { series, failure } => {
                to_raw_value(&explain::describe(subject, series, failure)?)
            }
            Request::Replay { record, time } => {
                to_raw_value(&replay_within(subject, &record, time))
            }
        }?;
        let spent = subject.is_spent();
        send(&socket, &Reply { answer, spent })?;
        if spent {
            break;
        }
    }
    Ok(())
}

fn inherit(fd: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: the launcher put this descriptor here for `serve`, which takes it only once.
    let fd = unsafe { OwnedFd::from_raw_fd(fd) };
    fcntl(&fd, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    Ok(fd)
}
