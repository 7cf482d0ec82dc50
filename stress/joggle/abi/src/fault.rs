//! The faults that a test can ask for.

use crate::SettingsError;
use std::str::FromStr;

/// Something that can go wrong. The attribute takes these names in snake case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[repr(u8)]
pub enum Fault {
    /// A futex wait, and so a condition variable, returns for no reason. Correct code must tolerate
    /// this, so it is injected without being asked for.
    Spurious,
    /// Starting a thread fails with `EAGAIN`.
    Spawn,
    /// Opening or duplicating a descriptor fails with `EMFILE`.
    Descriptors,
    /// A read, write, sleep or wait that would block fails with `EINTR`.
    Eintr,
    /// A read or write moves fewer bytes than it could, where Linux allows that.
    ShortIo,
    /// A pipe or socket pair that holds anything is full: a write gets `EAGAIN`, or blocks until
    /// the reader has caught up. An empty one is never full.
    FullPipe,
    /// `malloc` returns null. Seeded and swept failures strike only within
    /// `joggle::fallible_allocations`.
    Alloc,
    /// As a thread begins to wait or is woken, the clock jumps to the next deadline though threads
    /// could still run, as on a machine that is overloaded.
    Stall,
    /// A connection is refused, reset or delayed, or a datagram is lost or overtaken.
    Network,
    /// Writing, syncing, creating or renaming a file fails with `ENOSPC` or `EIO`.
    Disk,
}

impl Fault {
    /// Every fault with its name, in the order of the variants.
    pub const ALL: [(Self, &str); 10] = [
        (Self::Spurious, "spurious"),
        (Self::Spawn, "spawn"),
        (Self::Descriptors, "descriptors"),
        (Self::Eintr, "eintr"),
        (Self::ShortIo, "short_io"),
        (Self::FullPipe, "full_pipe"),
        (Self::Alloc, "alloc"),
        (Self::Stall, "stall"),
        (Self::Network, "network"),
        (Self::Disk, "disk"),
    ];

    /// What the attribute and the command line call it.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

/// Reads the name of a fault that has to be asked for, which [`Fault::Spurious`] does not.
impl FromStr for Fault {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        let optional = || Self::ALL.into_iter().filter(|(fault, _)| *fault != Self::Spurious);
        optional().find(|(_, name)| *name == text).map(|(fault, _)| fault).ok_or_else(|| {
            let names = optional().map(|(_, name)| name).collect::<Vec<_>>().join(", ");
            SettingsError(format!("unknown fault `{text}`: expected one of {names}"))
        })
    }
}
