//! What one loop shares with its workers, its values, its wakers and the auditor.

use crate::check::Checked;
use crate::harness::{BlockedCalls, Exclusive, judge, without_allocating};
use crate::hosts::{LabHost, lock};
use crate::note::{Item, note};
use crate::stage::oracle::Model;
use crate::stage::workload::Build;
use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::{Arc, Mutex};

/// A pool or a retirement service, for the thread that stops it.
pub(super) trait Adapter: Send {
    fn close(&self) {}
}

type CallBack = Option<Weak<dyn Fn()>>;

thread_local! {
    /// For each loop, a closure that uses its stage. A stage handle cannot leave its thread.
    static CALLS_BACK: RefCell<Vec<CallBack>> = RefCell::default();
}

pub(super) struct Fixture<H> {
    index: usize,
    pub(super) build: Build,
    pub(super) blocked: Arc<BlockedCalls>,
    pub(super) adapter: Mutex<Option<Box<dyn Adapter>>>,
    model: Exclusive<H, Model>,
}

impl<H: LabHost> Fixture<H> {
    pub(super) fn new(
        index: usize,
        build: Build,
        first_number: usize,
        blocked: &Arc<BlockedCalls>,
    ) -> Self {
        Self {
            index,
            build,
            blocked: Arc::clone(blocked),
            adapter: Mutex::default(),
            model: Exclusive::new(Model::new(build, first_number)),
        }
    }

    #[inline]
    pub(super) fn model<R>(&self, tell: impl FnOnce(&mut Model) -> R) -> R {
        self.model.with(tell)
    }

    #[inline]
    pub(super) fn check<R>(&self, check: impl FnOnce(&mut Model) -> Checked<R>) -> R {
        judge::<H, _>(self.model(check))
    }

    /// Has [`Self::use_stage`] make `call` for as long as that lives.
    pub(super) fn set_call_back(&self, call: &Rc<dyn Fn()>) {
        CALLS_BACK.with_borrow_mut(|calls| {
            calls.resize(calls.len().max(self.index + 1), None);
            calls[self.index] = Some(Rc::downgrade(call));
        });
    }

    /// Uses the stage, as any waker or destructor on the loop's thread may. If the stage runs one
    /// while its own state is borrowed, this panics.
    pub(super) fn use_stage(&self) {
        if self.model(|model| model.thread) == Some(H::current())
            && let Some(call) =
                CALLS_BACK.with_borrow(|all| all.get(self.index)?.as_ref()?.upgrade())
        {
            call();
        }
    }

    /// Has another thread close admission or, if it `halts`, drop the service, which may wait.
    pub(super) fn stop_service(self: &Arc<Self>, halts: bool) -> Option<()> {
        let (fixture, adapter) = (Arc::clone(self), lock(&self.adapter).take()?);
        self.model(|model| model.stopping(halts));
        H::start(Item { noun: "stopper", number: self.index + 1 }, move || {
            if halts {
                H::note(note!(Action, "drops the service"));
                without_allocating::<H, _>(|| drop(adapter));
            } else {
                H::note(note!(Action, "closes admission"));
                without_allocating::<H, _>(|| adapter.close());
                *lock(&fixture.adapter) = Some(adapter);
            }
        });
        Some(())
    }
}
