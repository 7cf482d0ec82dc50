//! A worker's main loop.

use super::beacon::{Beacon, heartbeat};
use super::protocol::{BEACON_FD, Ready, Reply, Request, SOCKET_FD, Tally, WORKER_VARIABLE, send};
use super::{batch, explain};
use crate::catalogue::Catalogue;
use crate::plan::Plan;
use crate::replay::replay;
use crate::seed::Seed;
use crate::subject::{Detail, Effort, Run, Subject};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use serde::de::DeserializeOwned;
use serde_json::value::to_raw_value;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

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
    let beacon = &*Box::leak(Box::new(Beacon::open(&File::from(inherit(BEACON_FD)?))?));
    beacon.install();
    let mut lines = BufReader::new(&socket).lines();
    let Some(setup) = lines.next() else { return Ok(()) };
    let mut subject = Watched { subject: make(serde_json::from_str(&setup?)?) };
    let ready =
        Ready { catalogue: subject.catalogue().clone(), repeatable: subject.is_repeatable() };
    send(&socket, &Reply { answer: ready, spent: false })?;

    let mut reported = Tally::default();
    for line in lines {
        let subject = &mut subject;
        subject.set_deadline(None);
        let answer = match serde_json::from_str(&line?)? {
            Request::Runs(hand) => to_raw_value(&batch::run(subject, beacon, &mut reported, hand)),
            Request::Explain(series, failure) => {
                to_raw_value(&explain::shrink(subject, series, failure)?)
            }
            Request::Describe(series, failure) => {
                to_raw_value(&explain::describe(subject, series, failure)?)
            }
            Request::Replay(record) => to_raw_value(&replay(subject, &record)),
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

/// A subject that gives a heartbeat before each run, and caps the text that the run hands back.
struct Watched<S> {
    subject: S,
}

impl<S: Subject> Subject for Watched<S> {
    type Workload = S::Workload;

    fn run(&mut self, workload: &S::Workload, plan: &Plan, detail: Detail) -> Run {
        heartbeat();
        self.subject.run(workload, plan, detail).capped()
    }

    fn simulate(&mut self, workload: &S::Workload, plan: &Plan, detail: Detail) -> Run {
        heartbeat();
        self.subject.simulate(workload, plan, detail).capped()
    }

    fn catalogue(&self) -> &Catalogue {
        self.subject.catalogue()
    }

    fn generate(&self, seed: Seed) -> S::Workload {
        self.subject.generate(seed)
    }

    fn scenario(&self, seed: Seed) -> String {
        self.subject.scenario(seed)
    }

    fn validate(&self, workload: &S::Workload) -> Result<(), String> {
        self.subject.validate(workload)
    }

    fn simpler(&self, workload: &S::Workload, nth: usize) -> Option<S::Workload> {
        self.subject.simpler(workload, nth)
    }

    fn is_repeatable(&self) -> bool {
        self.subject.is_repeatable()
    }

    fn is_spent(&self) -> bool {
        self.subject.is_spent()
    }

    fn effort(&self) -> Effort {
        self.subject.effort()
    }

    fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.subject.set_deadline(deadline);
    }

    fn is_exhausted(&self) -> bool {
        self.subject.is_exhausted()
    }

    fn diagnose(&mut self, workload: &S::Workload, plan: &Plan) -> Vec<String> {
        heartbeat();
        self.subject.diagnose(workload, plan)
    }
}
