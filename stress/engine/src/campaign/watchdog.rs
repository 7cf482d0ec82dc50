//! Decides how long the coordinator waits for a worker's answer.
//!
//! Time is counted in ticks and not read from a clock, so that suspending the machine or the
//! campaign does not look like a hang.

use super::error::WorkerError;
use super::launcher::Launcher;
use crate::status::Status;
use std::fs;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

pub(super) const TICK: Duration = Duration::from_millis(100);
/// How long one request may keep an interrupted campaign waiting. CI systems kill soon after.
const INTERRUPT_GRACE: Duration = Duration::from_secs(2);
/// How long a request that is making progress may go on past its deadline.
const DEADLINE_GRACE: Duration = Duration::from_secs(3);
/// The same for a run that has stopped making progress, which may yet be shown to hang.
const STALLED_GRACE: Duration = Duration::from_secs(6);
/// How long the engine's own code may take between runs, as to read a large record.
const LAB_TIMEOUT: Duration = Duration::from_secs(120);

/// Watches one request.
pub(super) struct Watchdog<'a> {
    launcher: &'a Launcher,
    deadline: Option<Instant>,
    heartbeats: u64,
    silence: Silence,
    past_deadline: Duration,
    past_interrupt: Duration,
}

/// The time since the last heartbeat.
#[derive(Default)]
struct Silence {
    wall: Duration,
    /// The part that the worker spent computing or asleep, and not waiting for a processor.
    own: Duration,
    /// The part that it spent stopped by a signal, or waiting for a disk.
    suspended: Duration,
    /// Its processor time when that was last read.
    cpu: Option<Duration>,
}

impl<'a> Watchdog<'a> {
    pub(super) fn new(launcher: &'a Launcher, deadline: Option<Instant>) -> Self {
        let (heartbeats, silence, past_deadline, past_interrupt) = Default::default();
        Self { launcher, deadline, heartbeats, silence, past_deadline, past_interrupt }
    }

    /// Counts a [`TICK`] in which the worker `pid` has not answered.
    pub(super) fn tick(&mut self, pid: u32, status: &Status) -> Result<(), WorkerError> {
        let before = std::mem::replace(&mut self.heartbeats, status.heartbeats.load(Relaxed));
        if self.heartbeats == before {
            self.silence.add_tick(activity(pid).unwrap_or(Activity::Asleep));
        } else {
            self.silence = Silence::default();
        }
        if self.launcher.is_interrupted() {
            self.past_interrupt += TICK;
        }
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            self.past_deadline += TICK;
        }

        let (Silence { wall, own, suspended, .. }, in_run) =
            (&self.silence, status.in_run.load(Relaxed));
        let timeout = self.launcher.run_timeout;
        let is_stalled = in_run && *wall >= Duration::from_secs(1);
        Err(if in_run && *own >= timeout {
            WorkerError::hung(status.run(), timeout)
        } else if *own >= timeout.max(LAB_TIMEOUT) {
            WorkerError::Lab(format!("a worker did not answer for {own:.0?}"))
        } else if *suspended >= timeout.max(STALLED_GRACE) {
            WorkerError::External(format!(
                "something outside the lab stopped a worker for {suspended:?}"
            ))
        } else if self.past_interrupt > INTERRUPT_GRACE {
            WorkerError::Interrupted
        } else if is_stalled && self.past_deadline >= STALLED_GRACE {
            WorkerError::Stalled(status.run(), *wall)
        } else if !is_stalled && self.past_deadline >= DEADLINE_GRACE {
            WorkerError::OutOfTime
        } else {
            return Ok(());
        })
    }
}

impl Silence {
    fn add_tick(&mut self, activity: Activity) {
        self.wall += TICK;
        match activity {
            Activity::Asleep => self.own += TICK,
            Activity::Suspended => self.suspended += TICK,
            Activity::Runnable { cpu } => {
                self.own += cpu.saturating_sub(self.cpu.replace(cpu).unwrap_or(cpu)).min(TICK);
            }
        }
    }
}

enum Activity {
    Asleep,
    Suspended,
    /// Some thread wants a processor. The process has had `cpu` so far.
    Runnable {
        cpu: Duration,
    },
}

/// What Linux says that a process is doing. Other systems give `None`.
fn activity(pid: u32) -> Option<Activity> {
    // The fields of proc_pid_stat(5) from the state on. The name before them may hold anything.
    let fields = |folder: &std::path::Path| {
        let stat = fs::read(folder.join("stat")).ok()?;
        Some(String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.to_owned())
    };
    let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
    let states: String = threads.filter_map(|it| fields(&it.path())?.chars().next()).collect();
    if !states.contains('R') {
        let is_suspended = states.contains(['T', 't', 'D']);
        return Some(if is_suspended { Activity::Suspended } else { Activity::Asleep });
    }
    let process = fields(format!("/proc/{pid}").as_ref())?;
    let user_and_system = process.split(' ').skip(11).take(2);
    let hundredths: u64 = user_and_system.filter_map(|time| time.parse::<u64>().ok()).sum();
    Some(Activity::Runnable { cpu: Duration::from_millis(10 * hundredths) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_for_a_processor_is_not_the_workers_own_time() {
        let mut silence = Silence::default();
        for tick in 0..=100 {
            silence.add_tick(Activity::Runnable { cpu: Duration::from_millis(7000 + tick) });
        }
        assert_eq!((silence.wall, silence.own), (101 * TICK, TICK));
    }
}
