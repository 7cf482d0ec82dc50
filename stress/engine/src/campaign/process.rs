//! One worker process, from the coordinator's side.

use super::error::WorkerError;
use super::launcher::Launcher;
use super::protocol::{Ready, Reply, Request, SOCKET_FD, STATUS_FD, WORKER_VARIABLE, send};
use super::watchdog::{TICK, Watchdog};
use crate::ids::RunKey;
use crate::status::SharedStatus;
use command_fds::{CommandFdExt, FdMapping};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::Mutex;
use std::thread::{self, JoinHandle};
use std::time::Instant;

/// How much of the end of a worker's standard error is kept.
const STDERR_TAIL_BYTES: usize = 2048;
/// How often a request is made again after something outside the lab has killed its worker.
const RETRIES: usize = 2;

/// Keeps one worker going: starts it when it is needed, and replaces it when it is lost or spent.
pub(super) struct Supervisor<'a> {
    launcher: &'a Launcher,
    worker: Option<Worker>,
    /// What the workers said of their subject.
    pub(super) ready: Option<Ready>,
    /// Each time that a worker was killed from outside. The caller must report these.
    pub(super) problems: Vec<String>,
}

impl<'a> Supervisor<'a> {
    pub(super) fn new(launcher: &'a Launcher) -> Self {
        Self { launcher, worker: None, ready: None, problems: Vec::new() }
    }

    /// Has a worker answer `request`, and stops waiting a few seconds after `deadline`.
    pub(super) fn request<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        deadline: Option<Instant>,
    ) -> Result<T, WorkerError> {
        for _ in 0..RETRIES {
            match self.request_once(request, deadline) {
                Err(WorkerError::External(why)) => self.problems.push(why),
                answer => return answer,
            }
        }
        self.request_once(request, deadline)
    }

    fn request_once<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        deadline: Option<Instant>,
    ) -> Result<T, WorkerError> {
        let mut worker = self.worker.take().map_or_else(|| self.start(), Ok)?;
        if let Request::Runs { range, .. } = request {
            // A crash that comes before the worker has named a run belongs to the first.
            worker.status.set_run(RunKey { position: range.start, variant: 0 });
        }
        let reply = worker.exchange(request, Watchdog::new(self.launcher, deadline))?;
        self.worker = (!reply.spent).then_some(worker);
        Ok(reply.answer)
    }

    fn start(&mut self) -> Result<Worker, WorkerError> {
        let unstarted = |why| WorkerError::Lab(format!("a worker could not be started: {why}"));
        let mut worker = Worker::spawn(self.launcher).map_err(|it| unstarted(it.to_string()))?;
        let reply = worker.exchange(&self.launcher.setup, Watchdog::new(self.launcher, None));
        let reply = reply.map_err(|error| match error {
            WorkerError::Interrupted | WorkerError::External(_) => error,
            _ => unstarted(error.to_string()),
        })?;
        self.ready = Some(reply.answer);
        Ok(worker)
    }
}

/// Dropping it ends the process and everything that the process started.
struct Worker {
    /// `None` once it has been reaped, after which its id may be another process's.
    child: Option<Child>,
    socket: BufReader<UnixStream>,
    status: SharedStatus,
    stderr_tail: Option<JoinHandle<Vec<u8>>>,
}

impl Worker {
    fn spawn(launcher: &Launcher) -> io::Result<Self> {
        // Darwin sets close-on-exec in a second call. A worker that was started in between would
        // hold this one's socket or standard error open, and its crash would look like a hang.
        static SPAWNING: Mutex<()> = Mutex::new(());
        let _alone = cfg!(target_vendor = "apple").then(|| SPAWNING.lock());
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(TICK))?;
        let (status, status_file) = SharedStatus::create()?;
        let mut command = (launcher.command)();
        command
            .env(WORKER_VARIABLE, "1")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            // In a group of its own, a worker does not hear Ctrl-C, and can report before it ends.
            .process_group(0)
            .fd_mappings(vec![
                FdMapping { parent_fd: theirs.into(), child_fd: SOCKET_FD },
                FdMapping { parent_fd: status_file.into(), child_fd: STATUS_FD },
            ])
            .map_err(io::Error::other)?;
        // An idle or busy worker sees its socket close if the coordinator is killed. A hung one cannot.
        #[cfg(target_os = "linux")]
        // SAFETY: `prctl` is a plain system call, which may be made between `fork` and `exec`.
        unsafe {
            command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?));
        }
        let mut child = command.spawn()?;
        let stderr = child.stderr.take();
        let mut worker =
            Self { child: Some(child), socket: BufReader::new(ours), status, stderr_tail: None };
        worker.stderr_tail =
            Some(thread::Builder::new().spawn(|| stderr.map(tail).unwrap_or_default())?);
        Ok(worker)
    }

    fn exchange<T: DeserializeOwned>(
        &mut self,
        request: &impl Serialize,
        mut watchdog: Watchdog<'_>,
    ) -> Result<Reply<T>, WorkerError> {
        if send(self.socket.get_ref(), request).is_err() {
            return Err(self.reap());
        }
        let mut line = Vec::new();
        loop {
            match (self.socket.read_until(b'\n', &mut line), &self.child) {
                (Ok(_), _) if line.ends_with(b"\n") => break,
                (Err(error), Some(child)) if error.kind() == ErrorKind::WouldBlock => {
                    watchdog.tick(child.id(), &self.status)?;
                }
                _ => return Err(self.reap()),
            }
        }
        serde_json::from_slice(&line)
            .map_err(|error| WorkerError::Lab(format!("a worker's answer is unreadable: {error}")))
    }

    /// Says why a worker has closed its socket.
    fn reap(&mut self) -> WorkerError {
        // One that fails by itself closes its socket first, and only then prints why and exits.
        for _ in 0..1000 {
            if self.stderr_tail.as_ref().is_none_or(JoinHandle::is_finished) {
                break;
            }
            thread::sleep(TICK / 50);
        }
        let exit = self.end().unwrap_or_default();
        let stderr = self.stderr_tail.take().and_then(|reader| reader.join().ok());
        WorkerError::ended(
            exit,
            &String::from_utf8_lossy(&stderr.unwrap_or_default()),
            &self.status,
        )
    }

    fn end(&mut self) -> Option<ExitStatus> {
        let mut child = self.child.take()?;
        // This fails only if the group is already empty.
        let _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
        child.wait().ok()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
    }
}

/// Reads to the end, and keeps the last [`STDERR_TAIL_BYTES`].
fn tail(mut source: impl Read) -> Vec<u8> {
    let mut kept = Vec::new();
    while source
        .by_ref()
        .take(STDERR_TAIL_BYTES as u64)
        .read_to_end(&mut kept)
        .is_ok_and(|read| read > 0)
    {
        kept.drain(..kept.len().saturating_sub(STDERR_TAIL_BYTES));
    }
    kept
}
