//! A few words of memory, shared with the coordinator, in which a worker says what it is doing.
//!
//! They outlive the worker, so a crash of any kind can be traced to its run at no cost per run.

use crate::exit::Exit;
use crate::ids::RunKey;
use memmap2::MmapRaw;
use std::fs::File;
use std::io::{self, IoSlice};
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::Relaxed};

#[repr(C)]
pub(crate) struct Status {
    position: AtomicU64,
    variant: AtomicU64,
    pub(crate) heartbeats: AtomicU64,
    /// Whether the subject's code is running, and not only the engine's.
    pub(crate) in_run: AtomicBool,
    /// Whether the process ended through [`give_up`].
    pub(crate) gave_up: AtomicBool,
}

/// The status of a process that is not a worker.
static UNSHARED: Status = Status {
    position: AtomicU64::new(0),
    variant: AtomicU64::new(0),
    heartbeats: AtomicU64::new(0),
    in_run: AtomicBool::new(false),
    gave_up: AtomicBool::new(false),
};
static OWN: AtomicPtr<Status> = AtomicPtr::new((&raw const UNSHARED).cast_mut());

impl Status {
    /// This process's status.
    #[inline]
    pub(crate) fn own() -> &'static Self {
        // SAFETY: `OWN` only ever holds the address of a `&'static Status`.
        unsafe { &*OWN.load(Relaxed) }
    }

    pub(crate) fn set_run(&self, key: RunKey) {
        self.position.store(key.position, Relaxed);
        self.variant.store(key.variant, Relaxed);
    }

    pub(crate) fn run(&self) -> RunKey {
        RunKey { position: self.position.load(Relaxed), variant: self.variant.load(Relaxed) }
    }
}

/// Shows that the current run is making progress, so that its worker is not taken for hung.
///
/// It is async-signal-safe and cheap, and works from any thread of a worker and from its forks.
#[inline]
pub fn heartbeat() {
    // A watchdog looks only for a change, so an increment that is lost in a race does no harm.
    let count = &Status::own().heartbeats;
    count.store(count.load(Relaxed).wrapping_add(1), Relaxed);
}

/// A number that [`heartbeat`] changes, for a watchdog inside the process.
#[inline]
pub fn heartbeats() -> u64 {
    Status::own().heartbeats.load(Relaxed)
}

/// Ends this process with no verdict, because the lab cannot go on. No run is blamed for it.
///
/// It is async-signal-safe and does not allocate.
pub fn give_up(why: &str) -> ! {
    Status::own().gave_up.store(true, Relaxed);
    // One write, since several threads may give up at once.
    let line = ["error: ", why, "\n"].map(|part| IoSlice::new(part.as_bytes()));
    let _ = nix::sys::uio::writev(io::stderr(), &line);
    signal_hook::low_level::exit(Exit::LabFailed as i32)
}

/// Calls the subject's code. A hang inside `run` is the subject's, and one outside is the lab's.
pub(crate) fn in_run<T>(run: impl FnOnce() -> T) -> T {
    heartbeat();
    Status::own().in_run.store(true, Relaxed);
    let result = run();
    Status::own().in_run.store(false, Relaxed);
    heartbeat();
    result
}

/// A [`Status`] in a file that the coordinator and one worker both map.
pub(crate) struct SharedStatus(MmapRaw);

impl SharedStatus {
    /// A new status, and the file to pass to its worker.
    pub(crate) fn create() -> io::Result<(Self, File)> {
        // In memory where possible, so that a full disk does not stop a campaign.
        #[cfg(target_os = "linux")]
        let file = {
            use nix::sys::memfd::{MFdFlags, memfd_create};
            File::from(memfd_create("joggle-status", MFdFlags::MFD_CLOEXEC)?)
        };
        #[cfg(not(target_os = "linux"))]
        let file = tempfile::tempfile()?;
        file.set_len(size_of::<Status>() as u64)?;
        Ok((Self::open(&file)?, file))
    }

    fn open(file: &File) -> io::Result<Self> {
        let map = MmapRaw::map_raw(file)?;
        if map.len() != size_of::<Status>() {
            return Err(io::Error::other("the worker's status has the wrong size"));
        }
        Ok(Self(map))
    }

    /// Makes the status in `file` this process's own, for the rest of its life.
    pub(crate) fn adopt(file: &File) -> io::Result<()> {
        let status: &'static Status = Box::leak(Box::new(Self::open(file)?));
        OWN.store(std::ptr::from_ref(status).cast_mut(), Relaxed);
        Ok(())
    }
}

impl Deref for SharedStatus {
    type Target = Status;

    fn deref(&self) -> &Status {
        // SAFETY: the mapping is page-aligned, has this size, starts as zeros and lives as long as
        // `self`. Both processes touch it only through these atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }
}
