//! One worker process, from the coordinator's side.

use super::beacon::Beacon;
use super::launcher::Launcher;
use super::loss::Loss;
use super::protocol::{BEACON_FD, Ready, Reply, RunKey, SOCKET_FD, WORKER_VARIABLE, send};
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
use std::time::Duration;

/// How often a waiting coordinator looks at the beacon.
const TICK: Duration = Duration::from_millis(100);
/// How long one request may keep an interrupted campaign waiting. CI systems kill soon after.
const INTERRUPT_GRACE: Duration = Duration::from_secs(2);
/// How much of the end of a worker's standard error is kept.
const LAST_WORDS_BYTES: usize = 2048;

/// A place for one worker, which is started when needed and replaced when it is lost or spent.
pub(super) struct Seat<'a> {
    launcher: &'a Launcher,
    worker: Option<Worker>,
    /// What the workers said of their subject.
    pub(super) ready: Option<Ready>,
}

impl<'a> Seat<'a> {
    pub(super) fn new(launcher: &'a Launcher) -> Self {
        Self { launcher, worker: None, ready: None }
    }

    /// `start` is the run to blame if the worker is lost before it has named another.
    pub(super) fn ask<T: DeserializeOwned>(
        &mut self,
        request: &impl Serialize,
        start: u64,
    ) -> Result<T, Loss> {
        let mut worker = match self.worker.take() {
            Some(worker) => worker,
            None => self.start()?,
        };
        worker.beacon.set(RunKey { position: start, variant: 0 });
        let reply = worker.exchange(request, self.launcher)?;
        self.worker = (!reply.spent).then_some(worker);
        Ok(reply.answer)
    }

    fn start(&mut self) -> Result<Worker, Loss> {
        let mut worker =
            Worker::spawn(self.launcher).map_err(|error| Loss::Unstarted(error.to_string()))?;
        let reply =
            worker.exchange(&self.launcher.setup, self.launcher).map_err(|loss| match loss {
                Loss::Interrupted => loss,
                _ => Loss::Unstarted(loss.to_string()),
            })?;
        self.ready = Some(reply.answer);
        Ok(worker)
    }
}

/// Dropping it ends the process and everything that the process started.
struct Worker {
    /// Until it has been reaped, after which its id may be another process's.
    child: Option<Child>,
    socket: BufReader<UnixStream>,
    beacon: Beacon,
    last_words: Option<JoinHandle<Vec<u8>>>,
}

impl Worker {
    fn spawn(launcher: &Launcher) -> io::Result<Self> {
        // Darwin sets close-on-exec in a second call. A worker that was started in between would
        // hold this one's socket or standard error open, and its crash would look like a hang.
        static SPAWNING: Mutex<()> = Mutex::new(());
        let _alone = cfg!(target_vendor = "apple").then(|| SPAWNING.lock());
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(TICK))?;
        let (beacon, beacon_file) = Beacon::create()?;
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
                FdMapping { parent_fd: beacon_file.into(), child_fd: BEACON_FD },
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
            Self { child: Some(child), socket: BufReader::new(ours), beacon, last_words: None };
        worker.last_words =
            Some(thread::Builder::new().spawn(|| stderr.map(tail).unwrap_or_default())?);
        Ok(worker)
    }

    fn exchange<T: DeserializeOwned>(
        &mut self,
        request: &impl Serialize,
        launcher: &Launcher,
    ) -> Result<Reply<T>, Loss> {
        if send(self.socket.get_ref(), request).is_err() {
            return Err(self.died());
        }
        let mut line = Vec::new();
        // Silence is counted in ticks, not read off a clock, so that suspending the machine or the
        // campaign does not look like a hang.
        let (mut beats, mut silence) = (self.beacon.beats(), Duration::ZERO);
        let mut grace = INTERRUPT_GRACE;
        loop {
            match self.socket.read_until(b'\n', &mut line) {
                Ok(_) if line.ends_with(b"\n") => {
                    return serde_json::from_slice(&line).map_err(Loss::Garbled);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                _ => return Err(self.died()),
            }
            let before = std::mem::replace(&mut beats, self.beacon.beats());
            silence = if beats == before { silence + TICK } else { Duration::ZERO };
            if silence >= launcher.run_timeout {
                return Err(Loss::Hung { after: launcher.run_timeout, at: self.beacon.key() });
            }
            if launcher.is_interrupted() {
                grace = grace.checked_sub(TICK).ok_or(Loss::Interrupted)?;
            }
        }
    }

    fn died(&mut self) -> Loss {
        // A worker that fails of its own accord closes its socket first and says why second.
        for _ in 0..100 {
            if self.last_words.as_ref().is_none_or(JoinHandle::is_finished) {
                break;
            }
            thread::sleep(TICK / 50);
        }
        let status = self.end().unwrap_or_default();
        let bytes =
            self.last_words.take().and_then(|reader| reader.join().ok()).unwrap_or_default();
        Loss::Died {
            status,
            last_words: String::from_utf8_lossy(&bytes).into_owned(),
            at: self.beacon.key(),
        }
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

/// Reads to the end, and keeps the last [`LAST_WORDS_BYTES`].
fn tail(mut source: impl Read) -> Vec<u8> {
    let mut kept = Vec::new();
    while source
        .by_ref()
        .take(LAST_WORDS_BYTES as u64)
        .read_to_end(&mut kept)
        .is_ok_and(|read| read > 0)
    {
        kept.drain(..kept.len().saturating_sub(LAST_WORDS_BYTES));
    }
    kept
}
