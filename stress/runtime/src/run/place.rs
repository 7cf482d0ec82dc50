//! Where in the program's code an operation is made, for the strategies that go by that.
//!
//! A backtrace for each step would be far too dear. So a place is the depth of the stack and, for an
//! atomic, the innermost few return addresses. `joggle test` builds with frame pointers for that.

use super::op::Effect;
use super::{Object, Op, Test, threads};
use crate::global::Word;
use crate::machine::{FiberId, fiber, gate};
use joggle_engine::{Access, PlaceId, Scheduler};
use rustc_hash::FxHasher;
use std::hash::Hasher;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Enough to get out of a lock's own functions, and tell two calls in one function apart.
const FRAMES: usize = 3;

/// The return address of the latest hook for an atomic, which the hook itself stores here. It is 0
/// again once that operation has had its scheduling point.
pub(crate) static CALLER: AtomicUsize = AtomicUsize::new(0);
/// The program's frame pointer at that call.
pub(crate) static FRAME: AtomicUsize = AtomicUsize::new(0);
static IS_INSTRUMENTED: Word<bool> = Word::new(false);

pub(super) fn begin(test: &Test) {
    IS_INSTRUMENTED.set(test.is_instrumented);
    take_caller();
}

/// Must be called at every step, so that no step has the caller of an earlier one.
#[inline(always)]
pub(super) fn take_caller() -> usize {
    let caller = CALLER.load(Relaxed);
    CALLER.store(0, Relaxed);
    caller
}

#[inline(always)]
fn of(op: Op, caller: usize) -> PlaceId {
    let mut floor = gate::program_stack_pointer();
    let stack = FiberId::at(floor).map(fiber::touched_stack).filter(|it| it.contains(&floor));
    let top = stack.map_or(floor, |stack| stack.end);
    let mut hasher = FxHasher::with_seed(caller);
    hasher.write_usize((top - floor) << 8 | op.name.len());
    if caller != 0 {
        let mut frame = FRAME.load(Relaxed);
        for _ in 0..FRAMES {
            // Code in C may have used the register for something else.
            if !(floor..top.saturating_sub(size_of::<[usize; 2]>())).contains(&frame) {
                break;
            }
            // SAFETY: the words are in the part of this thread's stack that is in use.
            let [outer, return_address] = unsafe { (frame as *const [usize; 2]).read_unaligned() };
            hasher.write_usize(return_address);
            (floor, frame) = (frame + 1, outer);
        }
    }
    PlaceId(hasher.finish())
}

/// Tells the engine of `op`, and says whether the strategy wants a scheduling point before it.
#[inline(always)]
pub(super) fn reach(scheduler: &mut Scheduler, op: Op, caller: usize) -> bool {
    let access = if op.effect == Effect::Write { Access::Change } else { Access::Look };
    let (object, access) = match op.object {
        // Without instrumentation, most of what threads share is never seen.
        _ if !IS_INSTRUMENTED.get() => (op.object, Access::Other),
        // Two of the system's objects can be one thing, such as the ends of a socket.
        Object::None | Object::Kernel(_) => (op.object, Access::Other),
        Object::Memory(_) => (op.object, access),
        // A join comes after its thread's end in every run, so the two do not race.
        Object::Thread(thread) => {
            if op.effect == Effect::Read {
                scheduler.join(thread.0);
            }
            (Object::Thread(threads::current()), access)
        }
    };
    scheduler.reach(of(op, caller), object.id(), access)
}
