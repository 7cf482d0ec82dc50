//! Thins out the scheduling points of a loop.
//!
//! A thread that spins before it sleeps takes hundreds of steps that are all alike, and a strategy
//! would spend its few changes of thread on those. So in some runs, once a thread has touched an
//! object several times in one *stint* on the processor, only its 2nd, 4th, 8th, ... further touch
//! is a scheduling point. The other runs keep every point, so no schedule is ruled out.

use super::op::Effect;
use super::{Object, Op};
use joggle_engine::{Schedule, Stream};

/// The most objects that a loop may touch and still be seen as one.
const OBJECTS: usize = 48;

pub(super) struct Stint {
    /// How many touches of an object are all points. `None` if every one is.
    allowance: Option<u32>,
    /// A script may change thread anywhere. Only a yield does so without being told to.
    scripted: bool,
    touches: Vec<(Object, u32)>,
}

impl Stint {
    pub(super) fn new(schedule: &Schedule, stream: &mut Stream) -> Self {
        let scripted = matches!(schedule, Schedule::Scripted(_));
        Self { allowance: *stream.pick(&[None, Some(2), Some(8)]), scripted, touches: Vec::new() }
    }

    /// The thread has blocked, or another has had a turn.
    pub(super) fn end(&mut self) {
        self.touches.clear();
    }

    /// Counts a touch, and says whether the strategy should be asked before it.
    #[inline]
    pub(super) fn is_point(&mut self, op: Op) -> bool {
        self.touch(op.object) || (self.scripted && op.effect != Effect::Yield)
    }

    fn touch(&mut self, object: Object) -> bool {
        let Some(allowance) = self.allowance else { return true };
        let Some((_, count)) = self.touches.iter_mut().rfind(|(seen, _)| *seen == object) else {
            if self.touches.len() == OBJECTS {
                self.end();
            }
            self.touches.push((object, 1));
            return true;
        };
        *count += 1;
        count.checked_sub(allowance).is_none_or(|further| further == 0 || further.is_power_of_two())
    }
}
