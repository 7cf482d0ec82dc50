//! What one loop shares with its workers, values and wakers, and how its service starts and stops.

use crate::check::Checked;
use crate::harness::{BlockedCalls, Exclusive, Output, Value, counted, judge, without_allocating};
use crate::hosts::{LabHost, lock};
use crate::note::{Item, note};
use crate::script::Service;
use crate::stage::oracle::Model;
use crate::stage::workload::Build;
use joggle_pool::stage::{Attachment, Budget, CleanupHandle, StageHandle};
use joggle_pool::{Pool, Retirement, StartError};
use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::rc::{Rc, Weak};
use std::sync::atomic::AtomicUsize;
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
    pub(super) wakers_made: AtomicUsize,
    model: Exclusive<H, Model>,
}

/// The faults that are meant for jobs hit the start too, so it has several tries.
const TRIES: usize = 8;

pub(super) type Jobs<H> = StageHandle<Value, Output, H>;
pub(super) type Cleanups<H> = CleanupHandle<Value, Output, H>;

/// What the code on the loop is given.
pub(super) enum ServiceHandle<H: LabHost> {
    Jobs(Jobs<H>),
    Cleanups(Cleanups<H>),
}

impl<H: LabHost> Adapter for Pool<Value, Output, H> {
    fn close(&self) {
        Pool::close(self);
    }
}

impl<H: LabHost> Adapter for Retirement<Value, Output, H> {}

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
            wakers_made: AtomicUsize::new(0),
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

    pub(super) fn start(self: &Arc<Self>) -> Option<(Attachment<H>, ServiceHandle<H>)> {
        let (mut attachment, service) = (0..TRIES).find_map(|_| {
            let tell = |_: &StartError| {
                H::note(note!(Action, "is told that the service could not start"));
                self.model(|model| model.refusals += 1);
            };
            self.attach().inspect_err(tell).ok()
        })?;
        attachment.set_quota(NonZeroUsize::new(self.build.quota.into())?);
        Some((attachment, service))
    }

    fn attach(self: &Arc<Self>) -> Result<(Attachment<H>, ServiceHandle<H>), StartError> {
        let (builder, fixture) = (self.build.shape.builder::<H>(), Arc::clone(self));
        let (adapter, attachment, service): (Box<dyn Adapter>, _, _) = match self.build.service {
            Service::Pool => {
                let limits = self.build.budget;
                let [input, scratch, output] =
                    [limits.input, limits.scratch, limits.output].map(usize::from);
                let budget = Budget { input, scratch, output };
                let (pool, attachment, jobs) = counted(|| {
                    builder
                        .attach_budgeted(budget, move |input, it| fixture.operate(input, Some(it)))
                })?;
                (Box::new(pool), attachment, ServiceHandle::Jobs(jobs))
            }
            Service::Retirement => {
                let clean = move |it| fixture.operate(it, None).expect("a cleanup has no budget");
                let (retirement, attachment, cleanups) =
                    counted(|| builder.attach_retirement(clean))?;
                (Box::new(retirement), attachment, ServiceHandle::Cleanups(cleanups))
            }
        };
        *lock(&self.adapter) = Some(adapter);
        Ok((attachment, service))
    }
}
