//! The wakers of a loop's tasks. Each checks where it is run, and calls back into the stage.

use super::fixture::Fixture;
use crate::harness::{JobObserver, check_unlocked, judge};
use crate::hosts::{LabHost, number_waker};
use crate::ledger::Job;
use crate::note::{Shown, note};
use joggle_baselines::alloc::{self, Mode};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Wake, Waker};

/// What one task is woken by.
pub(super) struct TestWaker<H: LabHost>(Arc<WakeFlag<H>>);

struct WakeFlag<H: LabHost> {
    fixture: Arc<Fixture<H>>,
    /// `None` for an actor or the driver.
    job: Option<Job>,
    /// What a trace calls it.
    number: usize,
    is_woken: AtomicBool,
}

impl<H: LabHost> TestWaker<H> {
    /// It starts as woken, so that its task is polled once.
    pub(super) fn new(fixture: &Arc<Fixture<H>>, job: Option<Job>) -> Self {
        let (fixture, number) =
            (Arc::clone(fixture), fixture.wakers_made.fetch_add(1, Relaxed) + 1);
        let flag = Arc::new(WakeFlag { fixture, job, number, is_woken: AtomicBool::new(true) });
        number_waker(Arc::as_ptr(&flag).addr(), Some(number));
        Self(flag)
    }

    /// The value for a step that polls with this waker.
    pub(super) fn shown(&self) -> Shown {
        Shown::Waker(self.0.number)
    }

    pub(super) fn is_woken(&self) -> bool {
        self.0.is_woken.load(Relaxed)
    }

    /// The waker for the next poll. If it is `fresh`, the earlier ones no longer wake the task.
    pub(super) fn for_poll(&mut self, fresh: bool) -> Waker {
        if fresh {
            *self = Self::new(&self.0.fixture, self.0.job);
        }
        self.0.is_woken.store(false, Relaxed);
        Waker::from(Arc::clone(&self.0))
    }
}

impl<H: LabHost> Wake for WakeFlag<H> {
    fn wake(self: Arc<Self>) {
        let (_masked, thread) = (alloc::enter(Mode::Masked), H::current());
        if let Some(job) = self.job {
            H::note(
                note!(Action, "wakes the future of {}", self.fixture.name(job))
                    .with(Shown::Waker(self.number)),
            );
        }
        judge::<H, _>(check_unlocked::<H>("A waker"));
        self.fixture.check(|model| model.woken(self.job, thread));
        self.fixture.use_stage();
        self.is_woken.store(true, Relaxed);
    }
}

impl<H: LabHost> Drop for WakeFlag<H> {
    fn drop(&mut self) {
        number_waker(std::ptr::from_ref(self).addr(), None);
        self.fixture.use_stage();
    }
}
