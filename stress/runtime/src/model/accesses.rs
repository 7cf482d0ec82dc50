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

/// Counts an access, and deals with it if that is quick. Otherwise [`access`] must be called. This
/// runs on the program's stack, so it must stay small.
#[inline(always)]
pub(crate) fn try_access(address: usize, length: usize, writes: bool) -> bool {
    LEFT.set(LEFT.get() - 1);
    LEFT.get() > 0 && !races::is_watching() && memory::try_access(address, length, writes)
}

#[inline(always)]
pub(crate) fn access(address: usize, length: usize, writes: bool) {
    if LEFT.get() == 0 {
        compute();
    }
    let length = length.min(races::CHECKED_BYTES);
    let kind = if writes { AccessKind::Write } else { AccessKind::Read };
    races::check(
        (address, length),
        kind,
        #[inline(always)]
        |it| if writes { it.write(address, length) } else { it.read(address, length) },
    );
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
