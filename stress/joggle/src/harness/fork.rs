//! Makes each run in a fork of this process, so that no global carries over from one to the next.

use super::affinity::Affinity;
use super::watchdog::{TICK, Watchdog};
use crate::kernel::real;
use crate::run::pulse::Pulse;
use crate::run::{self, Audience, Brief, Outcome, Ready};
use libc::pid_t;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// Why a run gave no report.
pub(super) enum Silence {
    /// The process ended in a way that no handler sees.
    Died(ExitStatus),
    Lab(String),
}

impl From<io::Error> for Silence {
    fn from(error: io::Error) -> Self {
        Self::Lab(format!("cannot make a process for the run: {error}"))
    }
}

pub(super) struct Forker {
    pub(super) ready: Ready,
    pulse: &'static Pulse,
    affinity: Affinity,
}

impl Forker {
    pub(super) fn new(ready: Ready) -> io::Result<Self> {
        // SAFETY: these only set policies. One arena spares each thread from mapping its own, and
        // under `SCHED_BATCH` a thread that is woken does not preempt the one about to sleep.
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, 1);
            libc::sched_setscheduler(
                0,
                libc::SCHED_BATCH,
                &libc::sched_param { sched_priority: 0 },
            );
        }
        Ok(Self { ready, pulse: Pulse::new()?, affinity: Affinity::new() })
    }

    pub(super) fn run(&mut self, brief: &Brief<'_>) -> Result<Outcome, Silence> {
        let (reader, writer) = io::pipe()?;
        self.pulse.beat(0);
        self.affinity.before_fork();
        // SAFETY: the only other thread is libtest's, which is waiting for this one and holds no lock.
        let child = match unsafe { libc::fork() } {
            -1 => return Err(io::Error::last_os_error().into()),
            0 => {
                drop(reader);
                // SAFETY: the call takes no pointer.
                unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
                run::perform(
                    self.ready,
                    brief,
                    Audience::Parent(OwnedFd::from(writer).into(), self.pulse),
                )
            }
            child => child,
        };
        drop(writer);
        self.affinity.after_fork();
        let report = self.listen(child, OwnedFd::from(reader).into());
        let mut status = 0;
        // SAFETY: the child is ours and has not been reaped, and the place is valid.
        unsafe {
            if report.is_err() {
                libc::kill(child, libc::SIGKILL);
            }
            while real!(SYS_wait4, child, &raw mut status, 0, 0)
                .is_err_and(|it| it.0 == libc::EINTR)
            {}
        }
        serde_json::from_slice(&report?).map_err(|_| Silence::Died(ExitStatus::from_raw(status)))
    }

    fn listen(&self, child: pid_t, mut pipe: File) -> Result<Vec<u8>, Silence> {
        let mut watchdog = Watchdog::new(child, self.pulse);
        let mut wanted = libc::pollfd { fd: pipe.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the array has one entry.
        while unsafe { real!(SYS_poll, &raw mut wanted, 1, TICK.as_millis()) } != Ok(1) {
            watchdog.look().map_err(Silence::Lab)?;
        }
        let mut report = Vec::with_capacity(1024);
        pipe.read_to_end(&mut report)?;
        Ok(report)
    }
}
