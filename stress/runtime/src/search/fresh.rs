//! Runs in fresh processes.
//!
//! A *fork server* is split off before any run has been made, and so stays as start-up left it. It
//! forks once for each request. The request and its answer pass through a file in memory.

use super::verdict::Outcome;
use crate::kernel::{self, real};
use crate::machine::traps;
use crate::run::{Brief, Test};
use joggle_engine::{Verdict, Violation};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// A file that a process and its forks share.
pub(super) struct Mailbox(File);

impl Mailbox {
    pub(super) fn new() -> io::Result<Self> {
        // SAFETY: the name is a C string, and the descriptor is new.
        unsafe {
            let fd = real!(SYS_memfd_create, c"joggle".as_ptr(), libc::MFD_CLOEXEC);
            Ok(Self(File::from_raw_fd(fd.map_err(kernel::describe)? as i32)))
        }
    }

    pub(super) fn put(&self, message: &impl Serialize) -> io::Result<()> {
        let mut file = &self.0;
        file.set_len(0)?;
        file.rewind()?;
        file.write_all(&serde_json::to_vec(message)?)
    }

    pub(super) fn get<T: DeserializeOwned>(&self) -> io::Result<T> {
        let (mut file, mut bytes) = (&self.0, Vec::new());
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(serde_json::from_slice(&bytes)?)
    }
}

/// Runs `work` in a fork, which ends with it, and gives the fork's id. With `CLONE_PARENT` among
/// the flags it is a child of this process's parent.
pub(super) fn fork(flags: libc::c_int, work: impl FnOnce() -> io::Result<()>) -> io::Result<i32> {
    // SAFETY: this process has one thread. The system call leaves out the handlers that the program
    // may have given to libc's `fork`.
    match unsafe { real!(SYS_clone, flags | libc::SIGCHLD) }.map_err(kernel::describe)? {
        0 => {
            // SAFETY: the call takes no pointer.
            let _ = unsafe { real!(SYS_prctl, libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
            kernel::exit(i32::from(work().is_err()))
        }
        child => Ok(child as i32),
    }
}

pub(super) fn wait_for(child: i32) -> ExitStatus {
    let mut status = 0;
    // SAFETY: the place is valid.
    let mut wait = || unsafe { real!(SYS_wait4, child, &raw mut status, 0, 0) };
    while wait().is_err_and(|error| error.0 == libc::EINTR) {}
    ExitStatus::from_raw(status)
}

pub(super) struct Fresh {
    server: UnixStream,
    mailbox: Mailbox,
}

impl Fresh {
    pub(super) fn new(run: impl Fn(&Brief) -> Outcome) -> Result<Self, String> {
        let start = || {
            let ((server, mut requests), mailbox) = (UnixStream::pair()?, Mailbox::new()?);
            let answer = || {
                traps::arm_this_thread().map_err(io::Error::other)?;
                traps::start_ticking();
                mailbox.put(&run(&mailbox.get()?))
            };
            fork(0, || {
                loop {
                    requests.read_exact(&mut [0])?;
                    // As the worker's own children, they count in its processor time.
                    requests.write_all(&fork(libc::CLONE_PARENT, answer)?.to_ne_bytes())?;
                }
            })?;
            Ok(Self { server, mailbox })
        };
        start().map_err(|error: io::Error| format!("cannot start a process: {error}"))
    }

    pub(super) fn run(&mut self, brief: &Brief, test: &Test) -> Outcome {
        let verdict = match self.request(brief) {
            Ok(Ok(outcome)) => return outcome,
            // Crashes are caught, so this one has damaged the runtime too.
            Ok(Err(status)) if status.signal() == Some(libc::SIGSEGV) => {
                let message = format!("The test's process ended with {status}.");
                Verdict::Broke(Violation::new("crash", "process", message))
            }
            Ok(Err(status)) => Verdict::LabFailed(format!("the run's process ended with {status}")),
            Err(error) => Verdict::LabFailed(format!("cannot make a process for the run: {error}")),
        };
        let mut outcome = Outcome::bare(verdict, &test.catalogue);
        outcome.run.plan = Some(brief.plan.clone());
        outcome
    }

    fn request(&mut self, brief: &Brief) -> io::Result<Result<Outcome, ExitStatus>> {
        let mut child = [0; 4];
        self.mailbox.put(brief)?;
        self.server.write_all(&[0])?;
        self.server.read_exact(&mut child)?;
        let status = wait_for(i32::from_ne_bytes(child));
        if status.success() { self.mailbox.get().map(Ok) } else { Ok(Err(status)) }
    }
}
