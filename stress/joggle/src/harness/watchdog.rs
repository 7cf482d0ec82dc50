//! Watches a run from outside, for a thread that keeps the baton and takes no step.
//!
//! It judges by processor time and by the state of the threads, never by wall time alone, so a busy
//! or suspended machine is not taken for a hang.

use crate::hooks::atomics::INSTRUMENTED;
use crate::kernel::real;
use crate::model::clock::from_timespec;
use crate::run::pulse::{ENDING, LONGEST_COMPUTATION, Pulse};
use crate::run::signals::{PREEMPT, SPINNING, STUCK, TIME_SLICE};
use libc::{c_int, pid_t};
use std::time::Duration;

/// How often the watchdog looks.
pub(super) const TICK: Duration = TIME_SLICE;
/// For how many looks running every thread must be asleep.
const STUCK_TICKS: u32 = 30;

pub(super) struct Watchdog {
    child: pid_t,
    pulse: &'static Pulse,
    /// The pulse when it was last seen to change, and the processor time by then.
    last: Option<(u64, Duration)>,
    preempted_at: Duration,
    asleep_ticks: u32,
    /// How often the run has been told to end.
    barks: u32,
}

impl Watchdog {
    pub(super) fn new(child: pid_t, pulse: &'static Pulse) -> Self {
        Self { child, pulse, last: None, preempted_at: Duration::ZERO, asleep_ticks: 0, barks: 0 }
    }

    /// Call it each [`TICK`]. An error means that the run cannot report for itself.
    pub(super) fn look(&mut self) -> Result<(), String> {
        let (count, used) = (self.pulse.count(), self.processor_time());
        let Some((_, since)) = self.last.filter(|(last, _)| *last == count) else {
            (self.last, self.preempted_at, self.asleep_ticks) = (Some((count, used)), used, 0);
            return Ok(());
        };
        let asleep = self.threads().all(|thread| self.is_asleep(thread));
        self.asleep_ticks = if asleep { self.asleep_ticks + 1 } else { 0 };
        if self.asleep_ticks >= STUCK_TICKS {
            self.bark(STUCK, count, used, "a call that is not modelled has blocked")?;
        } else if count == ENDING {
            // Looking up a large program's symbols is slow, but does end.
        } else if used.saturating_sub(since) > LONGEST_COMPUTATION {
            self.bark(SPINNING, count, used, "a thread computes without end")?;
        } else if !INSTRUMENTED && used.saturating_sub(self.preempted_at) >= TIME_SLICE {
            self.preempted_at = used;
            self.signal_all(PREEMPT);
        }
        Ok(())
    }

    fn bark(
        &mut self,
        signal: c_int,
        count: u64,
        used: Duration,
        what: &str,
    ) -> Result<(), String> {
        self.barks += 1;
        if self.barks > 1 {
            return Err(format!("{what}, and does not answer a signal ({})", self.system_calls()));
        }
        (self.last, self.asleep_ticks) = (Some((count, used)), 0);
        self.signal_all(signal);
        Ok(())
    }

    fn threads(&self) -> impl Iterator<Item = pid_t> {
        let entries = std::fs::read_dir(format!("/proc/{}/task", self.child));
        entries.into_iter().flatten().filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok())
    }

    fn read(&self, thread: pid_t, file: &str) -> String {
        let bytes = std::fs::read(format!("/proc/{}/task/{thread}/{file}", self.child));
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }

    fn is_asleep(&self, thread: pid_t) -> bool {
        self.read(thread, "stat").rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('S'))
    }

    fn system_calls(&self) -> String {
        let calls = self.threads().filter(|&thread| thread != self.child).filter_map(|thread| {
            Some(self.read(thread, "syscall").split_whitespace().next()?.to_owned())
        });
        format!("its threads are in system calls {}", calls.collect::<Vec<_>>().join(", "))
    }

    /// Only the thread that has the baton acts on it.
    fn signal_all(&self, signal: c_int) {
        for thread in self.threads() {
            // SAFETY: the call takes no pointer, and the child has not been reaped.
            let _ = unsafe { real!(SYS_tgkill, self.child, thread, signal) };
        }
    }

    fn processor_time(&self) -> Duration {
        let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: both places are valid.
        unsafe {
            if libc::clock_getcpuclockid(self.child, &mut clock) == 0 {
                libc::clock_gettime(clock, &mut time);
            }
        }
        from_timespec(time).unwrap_or_default()
    }
}
