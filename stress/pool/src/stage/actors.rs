//! The loop's actors, with their bounded mailboxes and the few timers that they share.

use super::bell::Bell;
use super::event_loop::EventLoop;
use super::oracle::{Job, Tenant};
use super::start::Jobs;
use super::value::{Output, Value};
use crate::harness::{counted, without_allocating};
use crate::hosts::LabHost;
use crate::note::{Item, note};
use crate::probes::Probe;
use crate::workload::Target;
use crate::workload::stage::{Exit, Place, Reaction, Task};
use joggle_baselines::alloc::{self, Mode};
use joggle_pool::stage::{Delivery, JobOwner, Notice};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

enum Message {
    Notice(Job),
    FromPeer,
    /// The actor cancels a job.
    Timeout,
}

struct Actor<H: LabHost> {
    owner: JobOwner<Value<H>, Output<H>, H>,
    tenant: Tenant,
    bell: Bell<H>,
    is_neglectful: bool,
}

/// A place for an actor. Its mailbox and timers outlive each, so the next finds stale notices.
struct Seat<H: LabHost> {
    actor: Option<Actor<H>>,
    mailbox: VecDeque<Message>,
}

pub(super) struct Cast<H: LabHost> {
    seats: Vec<Seat<H>>,
    /// For each actor that there has been, its place and a handle that acts for it.
    tenants: Vec<(Place, Jobs<H>)>,
    pub(super) reactions: Vec<(Job, Reaction)>,
    timers: Vec<(Instant, Place)>,
}

impl<H: LabHost> Default for Cast<H> {
    fn default() -> Self {
        Self { seats: Vec::new(), tenants: Vec::new(), reactions: Vec::new(), timers: Vec::new() }
    }
}

impl<H: LabHost> Cast<H> {
    pub(super) fn next_timer(&self) -> Option<Instant> {
        self.timers.iter().map(|&(at, _)| at).min()
    }

    fn seat(&mut self, place: Place) -> &mut Seat<H> {
        let count = self.seats.len().max(usize::from(place.0) + 1);
        self.seats.resize_with(count, || Seat { actor: None, mailbox: VecDeque::new() });
        &mut self.seats[usize::from(place.0)]
    }
}

impl From<Place> for Item {
    fn from(place: Place) -> Self {
        Self { noun: "actor", number: usize::from(place.0) + 1 }
    }
}

/// Runs its closure when it is dropped.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl<H: LabHost> EventLoop<H> {
    /// Starts an actor in `place` if there is none.
    pub(super) fn tenant_of(&mut self, place: Place) -> Option<Tenant> {
        if let Some(actor) = &self.cast.seat(place).actor {
            return Some(actor.tenant);
        }
        let owner = counted(|| self.jobs().map(Jobs::new_owner))?;
        H::note(note!(Action, "starts {}", place));
        let tenant = self.lane.check(|model| model.new_tenant(owner.id()));
        self.cast.tenants.push((place, owner.handle()));
        let bell = Bell::new(&self.lane, None);
        self.cast.seat(place).actor = Some(Actor { owner, tenant, bell, is_neglectful: false });
        Some(tenant)
    }

    pub(super) fn handle(&self, tenant: Tenant) -> Option<&Jobs<H>> {
        tenant.0.checked_sub(1).map_or(self.jobs(), |index| Some(&self.cast.tenants[index].1))
    }

    pub(super) fn retire(&mut self, place: Place, exit: Exit) -> Option<()> {
        catch_unwind(AssertUnwindSafe(|| self.end_actor(place, exit))).unwrap_or(Some(()))
    }

    /// With [`Exit::Panic`] this unwinds.
    fn end_actor(&mut self, place: Place, exit: Exit) -> Option<()> {
        let tenant = self.cast.seat(place).actor.as_ref()?.tenant;
        let (step, probe) = match exit {
            Exit::Stop => (note!(Action, "stops {}", place), Probe::ActorStopped),
            Exit::Panic => (note!(Action, "has {} panic", place), Probe::ActorPanicked),
            Exit::Disconnect => (note!(Action, "disconnects {}", place), Probe::ActorDisconnected),
        };
        H::note(step);
        self.lane.model(|model| model.reached.mark(probe, model.is_busy(tenant)));
        let _ending = OnDrop(|| {
            if exit == Exit::Panic {
                self.drop_futures_of(tenant);
            }
            let actor = self.cast.seat(place).actor.take();
            self.lane.model(|model| model.retiring(tenant));
            without_allocating::<H, _>(|| drop(actor));
            self.lane.model(|model| model.left());
            if exit == Exit::Disconnect {
                self.drop_futures_of(tenant);
            }
        });
        if exit == Exit::Panic {
            resume_unwind(Box::new(()));
        }
        Some(())
    }

    fn drop_futures_of(&mut self, tenant: Tenant) {
        while let Some(index) = self.futures.iter().position(|it| it.tenant == tenant) {
            self.drop_future(index);
        }
    }

    pub(super) fn neglect(&mut self, place: Place) -> Option<()> {
        let tenant = self.tenant_of(place)?;
        H::note(note!(Action, "has {} neglect its mailbox", place));
        self.cast.seat(place).actor.as_mut()?.is_neglectful = true;
        self.lane.model(|model| model.set_neglectful(tenant, true));
        Some(())
    }

    pub(super) fn attend_to_mailboxes(&mut self) {
        for actor in self.cast.seats.iter_mut().filter_map(|seat| seat.actor.as_mut()) {
            actor.is_neglectful = false;
            self.lane.model(|model| model.set_neglectful(actor.tenant, false));
        }
    }

    pub(super) fn mail(&mut self, place: Place) -> Option<()> {
        H::note(note!(Action, "has a message from the peer of {}", place));
        self.post(place, Message::FromPeer)
    }

    fn post(&mut self, place: Place, message: Message) -> Option<()> {
        let mailbox = &mut self.cast.seat(place).mailbox;
        (mailbox.len() < self.lane.build.mailbox.into()).then(|| mailbox.push_back(message))
    }

    fn has_spare_timer(&self) -> bool {
        self.cast.timers.len() < self.lane.build.timers.into()
    }

    pub(super) fn set_timer(&mut self, place: Place, time: Duration) -> Option<()> {
        self.has_spare_timer().then(|| {
            H::note(note!(Action, "sets a timer for {}", place));
            self.cast.timers.push((H::now() + time, place));
        })
    }

    pub(super) fn fire_timers(&mut self) {
        let now = H::now();
        while let Some(index) = self.cast.timers.iter().position(|&(at, _)| at <= now) {
            let (_, place) = self.cast.timers.remove(index);
            self.post(place, Message::Timeout);
        }
    }

    /// The mailboxes, as a turn sees them.
    pub(super) fn deliver(&mut self, notice: Notice) -> Delivery {
        let (_masked, now) = (alloc::enter(Mode::Masked), H::now());
        let job = self.lane.check(|model| model.offered(notice, now));
        let tenant = self.lane.model(|model| model.tenant(job));
        let place = self.cast.tenants[tenant.0 - 1].0;
        match self.cast.reactions.iter().find(|it| it.0 == job).map(|it| it.1) {
            Some(Reaction::Retire(exit)) => _ = self.end_actor(place, exit),
            Some(reaction) => {
                self.ask(tenant, job, false);
                if reaction == Reaction::Resubmit {
                    self.submit(place, Task::default(), None);
                }
                // A notice whose job has been taken is stale, so refusing it must do no harm.
                if job.0 % 2 == 1 {
                    return Delivery::MailboxFull;
                }
            }
            None if self.post_notice(place, job).is_some() => {}
            None => {
                H::note(note!(Action, "has no room for the notice of {}", self.lane.name(job)));
                self.lane.model(|model| model.mailbox_was_full(job));
                return Delivery::MailboxFull;
            }
        }
        Delivery::Delivered
    }

    fn post_notice(&mut self, place: Place, job: Job) -> Option<()> {
        self.post(place, Message::Notice(job))?;
        H::note(note!(Action, "posts the notice of {}", self.lane.name(job)));
        self.lane
            .model(|model| model.reached.mark(Probe::TimersExhausted, !self.has_spare_timer()));
        Some(())
    }

    /// Has every actor that attends to its mailbox empty it. Says whether any did anything.
    pub(super) fn run_actors(&mut self) -> bool {
        let mut any = false;
        for place in (0..self.cast.seats.len()).map(|index| Place(index as u8)) {
            while self.act(place).is_some() {
                any = true;
            }
        }
        any
    }

    fn act(&mut self, place: Place) -> Option<()> {
        let Seat { actor, mailbox } = self.cast.seat(place);
        let tenant = actor.as_ref().filter(|actor| !actor.is_neglectful)?.tenant;
        if mailbox.len() < self.lane.build.mailbox.into()
            && let Some(job) = self.collect(place)
        {
            return self.post_notice(place, job);
        }
        match self.cast.seat(place).mailbox.pop_front() {
            Some(Message::FromPeer) => {}
            Some(Message::Timeout) => _ = self.ask_as(tenant, Target::Live(u8::MAX), true),
            Some(Message::Notice(job)) => {
                self.lane.model(|it| it.reached.mark(Probe::PlaceReused, it.tenant(job) != tenant));
                self.ask(tenant, job, false);
            }
            // In a drain, an actor stops when it has no more to do.
            None if self.lane.model(|model| model.is_draining() && !model.is_busy(tenant)) => {
                self.retire(place, Exit::Stop)?;
            }
            None => return None,
        }
        Some(())
    }

    /// The next notice that the stage holds for an actor. Under a driver, that is all of them.
    fn collect(&mut self, place: Place) -> Option<Job> {
        let Actor { owner, tenant, bell, .. } = self.cast.seat(place).actor.as_mut()?;
        let ticket = if self.lane.build.driven {
            if !bell.has_rung() {
                return None;
            }
            let waker = bell.listen(tenant.0 % 2 == 0);
            let poll = || pin!(owner.notice()).poll(&mut Context::from_waker(&waker));
            let polled = without_allocating::<H, _>(poll);
            self.lane.check(|model| model.polled_for_notice(*tenant, polled));
            let Poll::Ready(Ok(ticket)) = polled else { return None };
            // There may be more.
            waker.wake();
            Some(ticket)
        } else {
            without_allocating::<H, _>(|| owner.next_delayed())
        };
        let now = H::now();
        self.lane.check(|model| model.collected(*tenant, ticket, now))
    }
}
