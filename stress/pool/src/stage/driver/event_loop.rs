//! The state of one event loop: its actors, its futures, and whatever takes its turns.

use super::fixture::{Fixture, Jobs, ServiceHandle};
use super::reactor::TestReactor;
use super::waker::TestWaker;
use crate::harness::{Output, Value};
use crate::hosts::LabHost;
use crate::ledger::Job;
use crate::stage::oracle::OwnerIndex;
use crate::stage::workload::{ActorIndex, Reaction};
use joggle_pool::stage::{Attachment, CallError, JobOwner, Released};
use joggle_pool::{Owner, Permit};
use std::cell::Cell;
use std::collections::VecDeque;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

pub(super) struct EventLoop<H: LabHost> {
    pub(super) fixture: Arc<Fixture<H>>,
    pub(super) turn_taker: TurnTaker<H>,
    pub(super) service: ServiceHandle<H>,
    pub(super) actors: Actors<H>,
    /// Oldest first.
    pub(super) futures: Vec<Spawned<H>>,
    pub(super) resources: Vec<Resource<H>>,
}

pub(super) enum Message {
    Notice(Job),
    FromPeer,
    /// The actor cancels a job.
    Timeout,
}

pub(super) struct Actor<H: LabHost> {
    pub(super) owner: JobOwner<Value, Output, H>,
    pub(super) owner_index: OwnerIndex,
    pub(super) waker: TestWaker<H>,
    pub(super) is_neglectful: bool,
}

/// Holds one actor at a time. The mailbox outlives each, so the next actor finds stale notices in it.
pub(super) struct ActorSlot<H: LabHost> {
    pub(super) actor: Option<Actor<H>>,
    pub(super) mailbox: VecDeque<Message>,
}

pub(super) struct Actors<H: LabHost> {
    pub(super) slots: Vec<ActorSlot<H>>,
    /// For every actor so far, retired ones too: its slot, and a handle that acts for it.
    pub(super) handles: Vec<(ActorIndex, Jobs<H>)>,
    pub(super) reactions: Vec<(Job, Reaction)>,
    pub(super) timers: Vec<(Instant, ActorIndex)>,
}

pub(super) type Resource<H> = Owner<Value, Output, H>;

/// What a future resolves to. The lab examines it after the poll, when it may allocate again.
pub(super) enum Resolved<H: LabHost> {
    Whole(Result<Output, CallError<Value>>),
    /// The result of a copy, the buffer, and how many zeros the buffer held beforehand.
    Copied(Result<Result<usize, Value>, CallError<Value>>, Vec<u8>, usize),
    Permit(Permit<Value, Output, H>),
}

pub(super) type Boxed<H> = Pin<Box<dyn Future<Output = Resolved<H>>>>;

pub(super) struct Spawned<H: LabHost> {
    pub(super) job: Job,
    pub(super) owner_index: OwnerIndex,
    pub(super) future: Boxed<H>,
    pub(super) waker: TestWaker<H>,
}

pub(super) enum TurnTaker<H: LabHost> {
    ByHand(Attachment<H>),
    Driven(Driven<H>),
    Gone,
}

pub(super) struct Driven<H: LabHost> {
    pub(super) task: Pin<Box<dyn Future<Output = Released>>>,
    pub(super) waker: TestWaker<H>,
    pub(super) watch: TestReactor<H>,
    pub(super) request: Rc<Cell<Option<Request>>>,
}

/// What the script asks of the task that awaits a `Driver`.
#[derive(Debug, Clone, Copy)]
pub(super) enum Request {
    Drain(Instant),
    Release,
    Restart,
}
