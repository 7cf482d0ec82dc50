//! What the model is asked about, and what it answers.

use crate::ids::TaskId;
use std::sync::atomic::Ordering;

/// The place of an atomic value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cell {
    /// Where it starts.
    pub address: usize,
    /// Its width in bytes, from 1 to 16.
    pub size: u8,
}

/// What an atomic load read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Loaded {
    /// The value for the program.
    pub value: u128,
    /// For a stale read, the first later store that would have made a difference.
    pub missed: Option<MissedStore>,
}

/// A store that had been made, and that a load did not see.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MissedStore {
    /// Who made it.
    pub task: TaskId,
    /// The caller's step at the time.
    pub step: u64,
}

/// What a compare-and-swap did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Compared {
    /// Whether it succeeded, in which case the caller must write the new value to real memory.
    pub stored: bool,
    /// The value that it compared.
    pub seen: Loaded,
}

/// Two accesses that the program must not make.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Race {
    /// What is wrong with them.
    pub kind: RaceKind,
    /// A byte that both touch.
    pub address: usize,
    /// The access that is being made.
    pub current: Access,
    /// The access that it conflicts with.
    pub earlier: Access,
}

/// Why two accesses conflict.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RaceKind {
    /// Neither happens before the other, one writes, and one is not atomic.
    DataRace,
    /// The earlier one freed the memory.
    UseAfterFree,
}

/// One side of a [`Race`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Access {
    /// Who made it.
    pub task: TaskId,
    /// What it did.
    pub kind: AccessKind,
    /// What [`Memory::epoch`](super::Memory::epoch) returned just before it. If the task made
    /// several accesses of this kind to the byte in one epoch, each of them is part of the race.
    pub epoch: u64,
}

/// What an access does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AccessKind {
    /// A plain read.
    Read,
    /// A plain write.
    Write,
    /// An atomic load, or a compare-and-swap that failed.
    AtomicRead,
    /// An atomic store or update.
    AtomicWrite,
    /// The end of an allocation.
    Free,
}

/// The atomic operations whose orderings are too weak to order the two sides of a [`Race`].
/// At least one of the two is present.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WeakLink {
    /// The store or update that should release, and does not.
    pub release: Option<WeakOperation>,
    /// The load or update that should acquire, and does not.
    pub acquire: Option<WeakOperation>,
}

/// One end of a [`WeakLink`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WeakOperation {
    /// Who made it.
    pub task: TaskId,
    /// The caller's step at the time.
    pub step: u64,
    /// The ordering that it has.
    pub ordering: Ordering,
    /// The atomic's address.
    pub address: usize,
}
