//! Reads what this process holds.

use crate::alloc::{self, Mode};
use serde::{Deserialize, Serialize};
use std::fmt;
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// Something that a process holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gauge {
    /// Threads, as the kernel counts them.
    Threads,
    /// Open descriptors.
    Descriptors,
    /// Bytes that Rust code has allocated and not freed.
    TrackedBytes,
    /// Bytes that `malloc` has handed out, to Rust or to C. Read from glibc only.
    MallocBytes,
    /// The resident set, in bytes.
    ResidentBytes,
}

impl Gauge {
    /// Every gauge.
    pub const ALL: [Self; 5] = [
        Self::Threads,
        Self::Descriptors,
        Self::TrackedBytes,
        Self::MallocBytes,
        Self::ResidentBytes,
    ];
}

impl fmt::Display for Gauge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Threads => "threads",
            Self::Descriptors => "descriptors",
            Self::TrackedBytes => "tracked bytes",
            Self::MallocBytes => "malloc bytes",
            Self::ResidentBytes => "resident bytes",
        })
    }
}

/// A reading of every gauge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sample {
    /// See [`Gauge::Threads`].
    pub threads: u64,
    /// See [`Gauge::Descriptors`].
    pub descriptors: u64,
    /// See [`Gauge::TrackedBytes`].
    pub tracked_bytes: u64,
    /// See [`Gauge::MallocBytes`].
    pub malloc_bytes: Option<u64>,
    /// See [`Gauge::ResidentBytes`].
    pub resident_bytes: u64,
}

impl Sample {
    /// The reading of `gauge`, if this platform has it.
    pub fn get(&self, gauge: Gauge) -> Option<u64> {
        match gauge {
            Gauge::Threads => Some(self.threads),
            Gauge::Descriptors => Some(self.descriptors),
            Gauge::TrackedBytes => Some(self.tracked_bytes),
            Gauge::MallocBytes => self.malloc_bytes,
            Gauge::ResidentBytes => Some(self.resident_bytes),
        }
    }
}

/// Something could not be measured. That is never taken for a reading of zero.
#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    /// The operating system gave no answer.
    #[error("the operating system does not report this process's {0}")]
    Unreadable(Gauge),
    /// Allocations are not being counted.
    #[error("the counting allocator is not this program's global allocator")]
    Uninstrumented,
    /// sysinfo cannot inspect processes here.
    #[error("processes cannot be inspected: {0}")]
    Unsupported(String),
}

/// Reads the gauges of this process. Its own allocations are not tracked.
#[derive(Debug)]
pub struct Probe {
    system: System,
    process: Pid,
}

impl Probe {
    /// The environment variable to start a measured process with. glibc counts the blocks in its
    /// per-thread caches as in use, and those fill slowly enough to look like a leak.
    pub const ENVIRONMENT: (&str, &str) = ("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");

    /// A probe of the calling process.
    pub fn new() -> Result<Self, ProbeError> {
        let _masked = alloc::enter(Mode::Masked);
        let system = System::new().map_err(|error| ProbeError::Unsupported(error.to_string()))?;
        Ok(Self { system, process: Pid::from_u32(std::process::id()) })
    }

    /// Reads every gauge. A thread that was joined a moment ago may still be counted.
    pub fn sample(&mut self) -> Result<Sample, ProbeError> {
        let _masked = alloc::enter(Mode::Masked);
        let wanted = ProcessRefreshKind::nothing().with_memory().with_tasks();
        self.system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&[self.process]),
            true,
            wanted,
        );
        let process = self.system.process(self.process);
        // On Darwin a failed call reads as zero, which no live process has of any of these.
        let read = |gauge, get: fn(&Process) -> Option<u64>| {
            process.and_then(get).filter(|&count| count > 0).ok_or(ProbeError::Unreadable(gauge))
        };
        Ok(Sample {
            threads: read(Gauge::Threads, threads)?,
            descriptors: read(Gauge::Descriptors, descriptors)?,
            tracked_bytes: alloc::counts().live_bytes as u64,
            malloc_bytes: malloc_bytes(),
            resident_bytes: read(Gauge::ResidentBytes, |process| Some(process.memory()))?,
        })
    }
}

fn descriptors(process: &Process) -> Option<u64> {
    // On Linux the listing includes the descriptor through which it is read.
    (process.open_files()? as u64).checked_sub(cfg!(target_os = "linux").into())
}

#[cfg(not(target_vendor = "apple"))]
fn threads(process: &Process) -> Option<u64> {
    // The tasks leave out the main thread.
    Some(process.tasks()?.len() as u64 + 1)
}

/// sysinfo lists no tasks on Darwin.
#[cfg(target_vendor = "apple")]
fn threads(process: &Process) -> Option<u64> {
    let pid = process.pid().as_u32().try_into().ok()?;
    let mut info = std::mem::MaybeUninit::<libc::proc_taskinfo>::uninit();
    let size = size_of_val(&info) as libc::c_int;
    // SAFETY: the buffer is as long as stated, and is read only if the call filled all of it.
    unsafe {
        let filled =
            libc::proc_pidinfo(pid, libc::PROC_PIDTASKINFO, 0, info.as_mut_ptr().cast(), size);
        (filled == size).then(|| info.assume_init().pti_threadnum)?.try_into().ok()
    }
}

#[cfg(target_env = "gnu")]
fn malloc_bytes() -> Option<u64> {
    // `mallinfo2` would need glibc 2.33. These fields wrap at 4 GiB, far above any cycle.
    // SAFETY: the call has no preconditions.
    let info = unsafe { libc::mallinfo() };
    Some(u64::from(info.uordblks.cast_unsigned()) + u64::from(info.hblkhd.cast_unsigned()))
}

#[cfg(not(target_env = "gnu"))]
fn malloc_bytes() -> Option<u64> {
    None
}
