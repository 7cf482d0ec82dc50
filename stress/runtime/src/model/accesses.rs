//! Reads and writes of plain memory.

use super::races;
use crate::global::Word;
use crate::run::{Object, Op, fairness, memory, schedule};
use joggle_engine::memory::AccessKind;

/// So many accesses with no atomic operation among them count as a stretch of computing.
const STRETCH: u32 = 4096;
/// What such a stretch costs, in steps.
const STRETCH_COST: u64 = 256;

static LEFT: Word<u32> = Word::new(STRETCH);

pub(super) fn begin() {
    end_stretch();
}

#[inline(always)]
pub(super) fn end_stretch() {
    LEFT.set(STRETCH);
}

/// Counts an access, and says whether [`access`] must be called for it. It is called on the
/// program's stack, so it must stay small.
#[inline(always)]
pub(crate) fn needs_runtime() -> bool {
    LEFT.set(LEFT.get().wrapping_sub(1));
    LEFT.get() == 0 || memory::is_on()
}

#[inline(always)]
pub(crate) fn access(address: usize, length: usize, writes: bool) {
    if LEFT.get() == 0 {
        compute();
    }
    match writes {
        true => races::check((address, length), AccessKind::Write, |it| it.write(address, length)),
        false => races::check((address, length), AccessKind::Read, |it| it.read(address, length)),
    };
}

#[cold]
fn compute() {
    end_stretch();
    fairness::note_change();
    schedule::compute(STRETCH_COST);
}

/// Code that races on purpose does so through volatile accesses. So each is a scheduling point, and
/// none is checked.
pub(crate) fn volatile(address: usize, writes: bool) {
    let object = Object::Memory(address);
    match writes {
        true => schedule::step(Op::write("volatile write", object).minor()),
        false => schedule::step(Op::read("volatile read", object).minor()),
    }
    if writes {
        fairness::note_change();
    }
}
