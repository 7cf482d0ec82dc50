//! A few words of shared memory in which a worker says which run it is on.
//!
//! They outlive the worker, so a crash of any kind can be pinned on a seed at no cost per run.

use super::protocol::RunKey;
use memmap2::MmapRaw;
use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};

/// Counts heartbeats in a process that is not a worker.
static UNWATCHED: AtomicU64 = AtomicU64::new(0);
/// Always points to a counter that lives as long as the process.
static BEATS: AtomicPtr<AtomicU64> = AtomicPtr::new((&raw const UNWATCHED).cast_mut());

fn counter() -> &'static AtomicU64 {
    // SAFETY: `BEATS` only ever holds the address of a `&'static AtomicU64`.
    unsafe { &*BEATS.load(Relaxed) }
}

/// Shows that the current run is making progress, so that its worker is not taken for hung.
///
/// It is async-signal-safe, costs two loads and a store, and works from any thread of a worker and
/// from its forks.
#[inline]
pub fn heartbeat() {
    // A watcher looks only for a change, so an increment that is lost in a race does no harm.
    counter().store(heartbeats().wrapping_add(1), Relaxed);
}

/// A number that [`heartbeat`] changes, for a watchdog inside the process.
#[inline]
pub fn heartbeats() -> u64 {
    counter().load(Relaxed)
}

#[repr(C)]
struct Words {
    position: AtomicU64,
    variant: AtomicU64,
    /// Changed by [`heartbeat`].
    beats: AtomicU64,
}

pub(super) struct Beacon(MmapRaw);

impl Beacon {
    /// A new beacon, and the file to pass to its worker.
    pub(super) fn create() -> io::Result<(Self, File)> {
        // Not on disk where that can be helped, so that a full disk does not stop a campaign.
        #[cfg(target_os = "linux")]
        let file = {
            use nix::sys::memfd::{MFdFlags, memfd_create};
            File::from(memfd_create("joggle-beacon", MFdFlags::MFD_CLOEXEC)?)
        };
        #[cfg(not(target_os = "linux"))]
        let file = tempfile::tempfile()?;
        file.set_len(size_of::<Words>() as u64)?;
        Ok((Self::open(&file)?, file))
    }

    pub(super) fn open(file: &File) -> io::Result<Self> {
        let map = MmapRaw::map_raw(file)?;
        if map.len() != size_of::<Words>() {
            return Err(io::Error::other("the beacon has the wrong size"));
        }
        Ok(Self(map))
    }

    fn words(&self) -> &Words {
        // SAFETY: the mapping is page-aligned, has this size and lives as long as `self`. Both
        // processes touch it only through these atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }

    pub(super) fn set(&self, key: RunKey) {
        self.words().position.store(key.position, Relaxed);
        self.words().variant.store(key.variant, Relaxed);
    }

    pub(super) fn key(&self) -> RunKey {
        let words = self.words();
        RunKey { position: words.position.load(Relaxed), variant: words.variant.load(Relaxed) }
    }

    /// Directs this process's heartbeats here.
    pub(super) fn install(&'static self) {
        BEATS.store((&raw const self.words().beats).cast_mut(), Relaxed);
    }

    pub(super) fn beats(&self) -> u64 {
        self.words().beats.load(Relaxed)
    }
}
