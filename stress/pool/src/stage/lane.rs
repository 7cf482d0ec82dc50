//! What one loop shares with its workers, its values, its wakers and the auditor.

use super::oracle::{Job, Model};
use crate::harness::{Exclusive, Gate, judge, without_allocating};
use crate::hosts::{LabHost, lock};
use crate::note::{Item, note};
use crate::oracle::Checked;
use crate::workload::stage::Build;
use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::{Arc, Mutex};

/// A pool or a retirement service, with its types erased, since its values point back here.
pub(super) trait Adapter: Send {
    fn close(&self) {}
}

type CallBack = Option<Weak<dyn Fn()>>;

thread_local! {
    /// By lane, a call into its stage. Simulated threads share this, and real ones need not.
    static CALLS_BACK: RefCell<Vec<CallBack>> = RefCell::default();
}

pub(super) struct Lane<H> {
    index: usize,
    pub(super) build: Build,
    pub(super) gate: Arc<Gate>,
    pub(super) adapter: Mutex<Option<Box<dyn Adapter>>>,
    model: Exclusive<H, Model>,
}

impl<H: LabHost> Lane<H> {
    pub(super) fn new(index: usize, build: Build, first_number: usize, gate: &Arc<Gate>) -> Self {
        Self {
            index,
            build,
            gate: Arc::clone(gate),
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

    pub(super) fn name(&self, job: Job) -> Item {
        self.model(|model| model.name(job))
    }

    /// Has [`Self::call_back`] make `call` for as long as that lives.
    pub(super) fn set_call_back(&self, call: &Rc<dyn Fn()>) {
        CALLS_BACK.with_borrow_mut(|calls| {
            calls.resize(calls.len().max(self.index + 1), None);
            calls[self.index] = Some(Rc::downgrade(call));
        });
    }

    /// On the loop's thread, uses the stage as any waker or destructor may. A stage that runs one
    /// in the middle of its bookkeeping panics here.
    pub(super) fn call_back(&self) {
        if self.model(|model| model.thread) == Some(H::current())
            && let Some(call) =
                CALLS_BACK.with_borrow(|all| all.get(self.index)?.as_ref()?.upgrade())
        {
            call();
        }
    }

    /// Has another thread close admission or, if it `halts`, drop the service, which may wait.
    pub(super) fn stop_service(self: &Arc<Self>, halts: bool) -> Option<()> {
        let (lane, adapter) = (Arc::clone(self), lock(&self.adapter).take()?);
        self.model(|model| model.stopping(halts));
        H::start(Item { noun: "janitor", number: self.index + 1 }, move || {
            if halts {
                H::note(note!(Action, "drops the service"));
                without_allocating::<H, _>(|| drop(adapter));
            } else {
                H::note(note!(Action, "closes admission"));
                without_allocating::<H, _>(|| adapter.close());
                *lock(&lane.adapter) = Some(adapter);
            }
        });
        Some(())
    }
}
