//! One service, with its model and whatever the clients hold of it.

use super::handle::{Jobs, ServiceHandle};
use crate::catalogue::Probe;
use crate::check::Checked;
use crate::harness::{BlockedCalls, Exclusive, Output, Value, judge, without_allocating};
use crate::hosts::LabHost;
use crate::ledger::{Job, Part};
use crate::script::{Service, Shape, Work};
use crate::services::oracle::{Call, Model, SeenEpoch};
use crate::services::workload::{Op, Reading, Services};
use joggle_engine::TaskId;
use joggle_pool::{Owner, Permit, Pool, Retirement, ShutdownToken, Stopped, WakeReader};
use std::sync::{Arc, Weak};

/// What a client holds of a reservation. Any client may use it.
pub(super) enum Reservation<H: LabHost> {
    Permit(Permit<Value, Output, H>),
    Owner(Owner<Value, Output, H>),
}

/// The owner of a service's workers. A client that shuts it down takes it out meanwhile.
pub(super) enum Adapter<H: LabHost> {
    Pool(Pool<Value, Output, H>),
    Stopped(#[expect(dead_code, reason = "kept for its drop")] Stopped<Value, Output, H>),
    Retirement(Retirement<Value, Output, H>),
}

/// The one reader of the wake descriptor, which waiting clients take turns to borrow.
pub(super) struct SharedReader<H: LabHost> {
    pub(super) reader: Option<WakeReader<H>>,
    pub(super) is_lent: bool,
    /// How many turns the reader has had. Each makes the followers check again.
    pub(super) turns: u64,
    pub(super) followers: Vec<TaskId>,
}

pub(super) struct Fixture<H: LabHost> {
    pub(super) service: Service,
    pub(super) shape: Shape,
    pub(super) reading: Reading,
    /// Whether any job has a deadline for the event loop to watch.
    pub(super) has_deadlines: bool,
    pub(super) blocked: Arc<BlockedCalls>,
    this: Weak<Self>,
    state: Exclusive<H, State<H>>,
}

/// The fixture's mutable state. The lab never calls the pool or drops its values while this is locked.
pub(super) struct State<H: LabHost> {
    pub(super) model: Model,
    pub(super) adapter: Option<Adapter<H>>,
    pub(super) handle: Option<ServiceHandle<H>>,
    pub(super) shared_reader: SharedReader<H>,
    pub(super) held: Vec<(Job, Reservation<H>)>,
    pub(super) token: Option<ShutdownToken<H>>,
    /// The last epoch that a client read.
    pub(super) seen: Option<SeenEpoch>,
}

impl<H: LabHost> Fixture<H> {
    pub(super) fn new(
        service: Service,
        script: &Services,
        blocked: &Arc<BlockedCalls>,
    ) -> Option<Arc<Self>> {
        let shape = script.shape(service)?;
        Some(Arc::new_cyclic(|this| Self {
            service,
            shape,
            reading: script.reading,
            has_deadlines: service == Service::Pool && script.ops().any(Op::has_deadline),
            blocked: Arc::clone(blocked),
            this: this.clone(),
            state: Exclusive::new(State {
                model: Model::new(service, shape),
                adapter: None,
                handle: None,
                shared_reader: SharedReader {
                    reader: None,
                    is_lent: false,
                    turns: 0,
                    followers: Vec::new(),
                },
                held: Vec::new(),
                token: None,
                seen: None,
            }),
        }))
    }

    #[inline]
    pub(super) fn state<R>(&self, action: impl FnOnce(&mut State<H>) -> R) -> R {
        self.state.with(action)
    }

    #[inline]
    pub(super) fn model<R>(&self, action: impl FnOnce(&mut Model) -> R) -> R {
        self.state(|state| action(&mut state.model))
    }

    /// Tells the model something, and ends the run if it objects.
    #[inline]
    pub(super) fn check<R>(&self, action: impl FnOnce(&mut Model) -> Checked<R>) -> R {
        judge::<H, _>(self.model(action))
    }

    /// Makes a call that may neither wait nor allocate, after `announce` has told the model of it.
    /// [`Self::returned`] follows.
    #[inline]
    pub(super) fn call<R>(
        &self,
        announce: impl FnOnce(&mut Model),
        call: impl FnOnce() -> R,
    ) -> (Call, R) {
        let began = self.model(|model| {
            let began = model.enter();
            announce(model);
            began
        });
        (began, without_allocating::<H, _>(call))
    }

    #[inline]
    pub(super) fn returned<R>(&self, tell: impl FnOnce(&mut Model) -> Checked<R>) -> R {
        self.check(|model| {
            model.leave();
            tell(model)
        })
    }

    /// [`Self::returned`] for the last call of an operation, when it has no answer to judge.
    pub(super) fn ended(&self, tell: impl FnOnce(&mut Model)) -> Option<()> {
        self.returned(|model| {
            tell(model);
            Ok(Some(()))
        })
    }

    pub(super) fn handle(&self) -> Option<ServiceHandle<H>> {
        self.state(|state| state.handle.clone())
    }

    pub(super) fn jobs(&self) -> Option<Jobs<H>> {
        self.handle()?.into_jobs()
    }

    pub(super) fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("a fixture in use is alive")
    }

    pub(super) fn input(&self, job: Job, work: Work) -> Value {
        Value::new(&self.shared(), job, Part::Input, work)
    }

    pub(super) fn reach(&self, probe: Probe) {
        self.model(|model| model.reached.mark(probe, true));
    }
}
