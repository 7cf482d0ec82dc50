//! The wakers of a loop's tasks. Each checks where it runs, and calls back into the stage.

use super::lane::Lane;
use super::oracle::Job;
use crate::harness::{check_unlocked, judge};
use crate::hosts::LabHost;
use crate::note::note;
use joggle_baselines::alloc::{self, Mode};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Wake, Waker};

/// What one task is woken by.
pub(super) struct Bell<H: LabHost>(Arc<Clapper<H>>);

struct Clapper<H: LabHost> {
    lane: Arc<Lane<H>>,
    /// `None` for an actor or the driver.
    job: Option<Job>,
    has_rung: AtomicBool,
}

impl<H: LabHost> Bell<H> {
    /// It begins rung, so that its task is polled once.
    pub(super) fn new(lane: &Arc<Lane<H>>, job: Option<Job>) -> Self {
        Self(Arc::new(Clapper { lane: Arc::clone(lane), job, has_rung: AtomicBool::new(true) }))
    }

    pub(super) fn has_rung(&self) -> bool {
        self.0.has_rung.load(Relaxed)
    }

    /// The waker for the next poll. If it is `fresh`, the earlier ones no longer wake the task.
    pub(super) fn listen(&mut self, fresh: bool) -> Waker {
        if fresh {
            *self = Self::new(&self.0.lane, self.0.job);
        }
        self.0.has_rung.store(false, Relaxed);
        Waker::from(Arc::clone(&self.0))
    }
}

impl<H: LabHost> Wake for Clapper<H> {
    fn wake(self: Arc<Self>) {
        let (_masked, thread) = (alloc::enter(Mode::Masked), H::current());
        if let Some(job) = self.job {
            H::note(note!(Action, "wakes the future of {}", self.lane.name(job)));
        }
        judge::<H, _>(check_unlocked::<H>("A waker"));
        self.lane.check(|model| model.woken(self.job, thread));
        self.lane.call_back();
        self.has_rung.store(true, Relaxed);
    }
}

impl<H: LabHost> Drop for Clapper<H> {
    fn drop(&mut self) {
        self.lane.call_back();
    }
}
