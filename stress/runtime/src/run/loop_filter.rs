//! Thins out the scheduling points of a spin loop.
//!
//! A thread that spins before it sleeps takes hundreds of steps that are all alike, and a strategy
//! would spend its few changes of thread on those. So in some runs, once a thread has touched an
//! object several times without another thread running, only its 2nd, 4th, 8th, ... further touch
//! is a scheduling point. The other runs keep every point, so no schedule is ruled out.

use super::Object;
use crate::global::Global;
use joggle_engine::{ObjectId, Schedule, Stream};

/// Objects that hash alike push each other out, which only leaves more points.
const SLOTS: usize = 64;

#[derive(Clone, Copy)]
struct Touches {
    object: ObjectId,
    /// The [`LoopFilter::turn`] in which they were counted.
    turn: u32,
    count: u32,
}

struct LoopFilter {
    /// How many touches of an object are all points. `None` if every one is.
    allowance: Option<u32>,
    is_scripted: bool,
    /// Rises with each change of thread.
    turn: u32,
    slots: [Touches; SLOTS],
}

static FILTER: Global<LoopFilter> = Global::unset();

pub(super) fn begin(schedule: &Schedule, stream: &mut Stream) {
    FILTER.set(LoopFilter {
        allowance: *stream.pick(&[None, Some(2), Some(8)]),
        is_scripted: matches!(schedule, Schedule::Scripted(_)),
        turn: 1,
        slots: [Touches { object: ObjectId::NONE, turn: 0, count: 0 }; SLOTS],
    });
}

/// The thread has blocked, or another is about to run.
#[inline]
pub(super) fn end_turn() {
    FILTER.with(|filter| filter.turn = filter.turn.wrapping_add(1));
}

/// Counts a touch, and says whether the strategy should be asked before it. A script may change
/// thread anywhere, but a yield does so without being told to, and so is filtered as in a search.
#[inline]
pub(super) fn is_point(object: Object, is_yield: bool) -> bool {
    FILTER.with(|filter| {
        let Some(allowance) = filter.allowance else { return true };
        let (object, turn) = (object.id(), filter.turn);
        let slot = &mut filter.slots[(object.0.wrapping_mul(0x9e37_79b9) >> 24) as usize % SLOTS];
        if (slot.object, slot.turn) != (object, turn) {
            *slot = Touches { object, turn, count: 0 };
        }
        slot.count += 1;
        let further = slot.count.saturating_sub(allowance);
        further == 0 || further.is_power_of_two() || (filter.is_scripted && !is_yield)
    })
}
