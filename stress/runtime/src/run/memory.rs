//! The engine's memory model, while it is switched on: in an instrumented build, for as long as the
//! run is searched.

use super::{Brief, Test};
use crate::global::{Global, Word};
use joggle_engine::Detail;
use joggle_engine::memory::Memory;
use serde::{Deserialize, Serialize};

/// The earlier access of a race, which a second run looks out for so as to take its stack.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Watch {
    pub(crate) address: usize,
    pub(crate) thread: u32,
    pub(crate) epoch: u64,
    /// Its `AccessKind`, as a number.
    pub(crate) kind: u8,
}

/// It outlasts runs, for the sake of its allocations.
static MEMORY: Global<Memory> = Global::unset();
static IS_ON: Word<bool> = Word::new(false);

pub(super) fn begin(test: &Test, brief: &Brief) {
    IS_ON.set(test.is_instrumented && test.settings.memory_checks);
    if is_on() {
        if !MEMORY.is_set() {
            MEMORY.set(Memory::new());
        }
        MEMORY.with(Memory::reset);
        if brief.detail == Detail::Trace {
            MEMORY.with(Memory::keep_history);
        }
    }
}

#[inline(always)]
pub(crate) fn is_on() -> bool {
    IS_ON.get()
}

pub(super) fn switch_off() {
    IS_ON.set(false);
}

/// Whether a plain access needs no more attention: the model is off, or has noted it quickly.
#[inline(always)]
pub(crate) fn try_access(address: usize, length: usize, writes: bool) -> bool {
    // SAFETY: the model is set while it is on, and the program, which calls this, does not run
    // while the runtime is using it.
    !is_on() || unsafe { MEMORY.get_unchecked() }.try_access(address, length, writes)
}

/// Uses the model, if it is on.
#[inline(always)]
pub(crate) fn with<R>(action: impl FnOnce(&mut Memory) -> R) -> Option<R> {
    if is_on() { Some(MEMORY.with(action)) } else { None }
}
