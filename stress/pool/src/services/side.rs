//! One service, with its model and whatever the clients hold of it.

use super::cleanups::Held;
use super::port::{Jobs, Port};
use super::stop::Adapter;
use super::waiting::Listeners;
use crate::harness::{Exclusive, Gate, judge, without_allocating};
use crate::hosts::LabHost;
use crate::note::Item;
use crate::oracle::{Call, Checked, Job, Model, Seen};
use crate::probes::Probe;
use crate::workload::{Op, Reading, Service, Services, Shape};
use joggle_pool::ShutdownToken;
use std::sync::{Arc, Weak};

pub(super) struct Side<H: LabHost> {
    pub(super) service: Service,
    pub(super) shape: Shape,
    pub(super) reading: Reading,
    /// Whether any job has a deadline for the event loop to watch.
    pub(super) has_deadlines: bool,
    pub(super) gate: Arc<Gate>,
    pub(super) this: Weak<Self>,
    state: Exclusive<H, State<H>>,
}

/// Nothing of the pool's is called or dropped while this is locked.
pub(super) struct State<H: LabHost> {
    pub(super) model: Model,
    pub(super) adapter: Option<Adapter<H>>,
    pub(super) port: Option<Port<H>>,
    pub(super) listeners: Listeners<H>,
    pub(super) held: Vec<(Job, Held<H>)>,
    pub(super) token: Option<ShutdownToken<H>>,
    /// The last epoch that a client read.
    pub(super) seen: Option<Seen>,
}

impl<H: LabHost> Side<H> {
    pub(super) fn new(service: Service, script: &Services, gate: &Arc<Gate>) -> Option<Arc<Self>> {
        let shape = script.shape(service)?;
        Some(Arc::new_cyclic(|this| Self {
            service,
            shape,
            reading: script.reading,
            has_deadlines: service == Service::Pool && script.ops().any(Op::has_deadline),
            gate: Arc::clone(gate),
            this: this.clone(),
            state: Exclusive::new(State {
                model: Model::new(service, shape),
                adapter: None,
                port: None,
                listeners: Listeners::default(),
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

    pub(super) fn port(&self) -> Option<Port<H>> {
        self.state(|state| state.port.clone())
    }

    pub(super) fn jobs(&self) -> Option<Jobs<H>> {
        self.port()?.into_jobs()
    }

    pub(super) fn name(&self, job: Job) -> Item {
        job.item(self.service)
    }

    pub(super) fn reach(&self, probe: Probe) {
        self.model(|model| model.reached().mark(probe, true));
    }
}
