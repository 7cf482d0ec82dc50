//! The engine's scheduler, which makes every choice of the run from its plan.

use crate::global::{Global, Word};
use joggle_engine::Scheduler;

static SCHEDULER: Global<Scheduler> = Global::unset();
static HAD_CHOICE: Word<bool> = Word::new(false);

pub(super) fn begin(scheduler: Scheduler) {
    SCHEDULER.set(scheduler);
    HAD_CHOICE.set(false);
}

#[inline(always)]
pub(super) fn scheduler<R>(action: impl FnOnce(&mut Scheduler) -> R) -> R {
    SCHEDULER.with(action)
}

/// Takes the scheduler of a run that has ended.
pub(crate) fn finish() -> Option<Scheduler> {
    SCHEDULER.take()
}

/// One of `count` options. The first is the plain one, which shrinking prefers.
pub(crate) fn choose(count: usize) -> usize {
    if count > 1 {
        note_choice();
    }
    scheduler(|scheduler| scheduler.choose(count))
}

/// Records that another seed could have made this run go differently.
#[inline]
pub(crate) fn note_choice() {
    HAD_CHOICE.set(true);
}

pub(crate) fn had_choice() -> bool {
    HAD_CHOICE.get()
}
