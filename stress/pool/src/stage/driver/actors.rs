//! The loop's actors, with their bounded mailboxes and the few timers that they share.

use super::event_loop::{Actor, ActorSlot, Actors, EventLoop, Message};
use super::fixture::Jobs;
use super::waker::TestWaker;
use crate::catalogue::Probe;
use crate::harness::{JobObserver, counted, without_allocating};
use crate::hosts::LabHost;
use crate::ledger::Job;
use crate::note::{Item, note};
use crate::script::Target;
use crate::stage::oracle::OwnerIndex;
use crate::stage::workload::{ActorIndex, Exit, Reaction, Task};
use joggle_baselines::alloc::{self, Mode};
use joggle_pool::stage::{Delivery, Notice};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

impl<H: LabHost> Actors<H> {
    pub(super) fn next_timer(&self) -> Option<Instant> {
        self.timers.iter().map(|&(at, _)| at).min()
    }

    fn slot(&mut self, place: ActorIndex) -> &mut ActorSlot<H> {
        let count = self.slots.len().max(usize::from(place.0) + 1);
        self.slots.resize_with(count, || ActorSlot { actor: None, mailbox: VecDeque::new() });
        &mut self.slots[usize::from(place.0)]
    }
}

impl From<ActorIndex> for Item {
    fn from(place: ActorIndex) -> Self {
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
    pub(super) fn owner_at(&mut self, place: ActorIndex) -> Option<OwnerIndex> {
        if let Some(actor) = &self.actors.slot(place).actor {
            return Some(actor.owner_index);
        }
        // The new owner must not depend on the handle that makes it, which may have retired.
        let maker = self.handle(OwnerIndex(self.actors.handles.len()))?;
        let owner = counted(|| maker.new_owner());
        H::note(note!(Action, "starts {}", place));
        let owner_index = self.fixture.check(|model| model.new_owner(owner.id()));
        self.actors.handles.push((place, owner.handle()));
        let waker = TestWaker::new(&self.fixture, None);
        self.actors.slot(place).actor =
            Some(Actor { owner, owner_index, waker, is_neglectful: false });
        Some(owner_index)
    }

    pub(super) fn handle(&self, owner_index: OwnerIndex) -> Option<&Jobs<H>> {
        owner_index
            .0
            .checked_sub(1)
            .map_or(self.jobs(), |index| Some(&self.actors.handles[index].1))
    }

    /// Checks `is_retired` for the stage's own handle and for the newest actor's.
    pub(super) fn check_retirement(&self) {
        for owner in [OwnerIndex::STAGE, OwnerIndex(self.actors.handles.len())] {
            if let Some(is_retired) = self.handle(owner).map(Jobs::is_retired) {
                self.fixture.check(|model| model.check_is_retired(owner, is_retired));
            }
        }
    }

    pub(super) fn retire(&mut self, place: ActorIndex, exit: Exit) -> Option<()> {
        catch_unwind(AssertUnwindSafe(|| self.end_actor(place, exit))).unwrap_or(Some(()))
    }

    /// With [`Exit::Panic`] this unwinds.
    fn end_actor(&mut self, place: ActorIndex, exit: Exit) -> Option<()> {
        let owner_index = self.actors.slot(place).actor.as_ref()?.owner_index;
        let (step, probe) = match exit {
            Exit::Stop => (note!(Action, "stops {}", place), Probe::ActorStopped),
            Exit::Panic => (note!(Action, "has {} panic", place), Probe::ActorPanicked),
            Exit::Disconnect => (note!(Action, "disconnects {}", place), Probe::ActorDisconnected),
        };
        H::note(step);
        self.fixture.model(|model| model.reached.mark(probe, model.is_busy(owner_index)));
        let _ending = OnDrop(|| {
            if exit == Exit::Panic {
                self.drop_futures_of(owner_index);
            }
            let actor = self.actors.slot(place).actor.take();
            self.fixture.model(|model| model.retiring(owner_index));
            without_allocating::<H, _>(|| drop(actor));
            self.fixture.model(|model| model.left());
            if exit == Exit::Disconnect {
                self.drop_futures_of(owner_index);
            }
        });
        if exit == Exit::Panic {
            resume_unwind(Box::new(()));
        }
        Some(())
    }

    fn drop_futures_of(&mut self, owner_index: OwnerIndex) {
        while let Some(index) = self.futures.iter().position(|it| it.owner_index == owner_index) {
            self.drop_future(index);
        }
    }

    pub(super) fn neglect(&mut self, place: ActorIndex) -> Option<()> {
        let owner_index = self.owner_at(place)?;
        H::note(note!(Action, "has {} neglect its mailbox", place));
        self.actors.slot(place).actor.as_mut()?.is_neglectful = true;
        self.fixture.model(|model| model.set_neglectful(owner_index, true));
        Some(())
    }

    pub(super) fn attend_to_mailboxes(&mut self) {
        for actor in self.actors.slots.iter_mut().filter_map(|slot| slot.actor.as_mut()) {
            actor.is_neglectful = false;
            self.fixture.model(|model| model.set_neglectful(actor.owner_index, false));
        }
    }

    pub(super) fn mail(&mut self, place: ActorIndex) -> Option<()> {
        H::note(note!(Action, "has a message from the peer of {}", place));
        self.post(place, Message::FromPeer)
    }

    fn post(&mut self, place: ActorIndex, message: Message) -> Option<()> {
        let mailbox = &mut self.actors.slot(place).mailbox;
        (mailbox.len() < self.fixture.build.mailbox.into()).then(|| mailbox.push_back(message))
    }

    fn has_spare_timer(&self) -> bool {
        self.actors.timers.len() < self.fixture.build.timers.into()
    }

    pub(super) fn set_timer(&mut self, place: ActorIndex, time: Duration) -> Option<()> {
        self.has_spare_timer().then(|| {
            H::note(note!(Action, "sets a timer for {}", place));
            self.actors.timers.push((H::now() + time, place));
        })
    }

    pub(super) fn fire_timers(&mut self) {
        let now = H::now();
        while let Some(index) = self.actors.timers.iter().position(|&(at, _)| at <= now) {
            let (_, place) = self.actors.timers.remove(index);
            self.post(place, Message::Timeout);
        }
    }

    /// What a turn calls to offer a notice to its actor's mailbox.
    pub(super) fn deliver(&mut self, notice: Notice) -> Delivery {
        let (_masked, now) = (alloc::enter(Mode::Masked), H::now());
        let job = self.fixture.check(|model| model.offered(notice, now));
        let owner_index = self.fixture.model(|model| model.owner_index(job));
        let place = self.actors.handles[owner_index.0 - 1].0;
        match self.actors.reactions.iter().find(|it| it.0 == job).map(|it| it.1) {
            Some(Reaction::Retire(exit)) => _ = self.end_actor(place, exit),
            Some(reaction) => {
                self.ask(owner_index, job, false);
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
                H::note(note!(Action, "has no room for the notice of {}", self.fixture.name(job)));
                self.fixture.model(|model| model.mailbox_was_full(job));
                return Delivery::MailboxFull;
            }
        }
        Delivery::Delivered
    }

    fn post_notice(&mut self, place: ActorIndex, job: Job) -> Option<()> {
        self.post(place, Message::Notice(job))?;
        H::note(note!(Action, "posts the notice of {}", self.fixture.name(job)));
        self.fixture
            .model(|model| model.reached.mark(Probe::TimersExhausted, !self.has_spare_timer()));
        Some(())
    }

    /// Has every actor that attends to its mailbox empty it. Says whether any did anything.
    pub(super) fn run_actors(&mut self) -> bool {
        let mut any = false;
        for place in (0..self.actors.slots.len()).map(|index| ActorIndex(index as u8)) {
            while self.act(place).is_some() {
                any = true;
            }
        }
        any
    }

    fn act(&mut self, place: ActorIndex) -> Option<()> {
        let ActorSlot { actor, mailbox } = self.actors.slot(place);
        let owner_index = actor.as_ref().filter(|actor| !actor.is_neglectful)?.owner_index;
        if mailbox.len() < self.fixture.build.mailbox.into()
            && let Some(job) = self.collect(place)
        {
            return self.post_notice(place, job);
        }
        match self.actors.slot(place).mailbox.pop_front() {
            Some(Message::FromPeer) => {}
            Some(Message::Timeout) => _ = self.ask_as(owner_index, Target::Live(u8::MAX), true),
            Some(Message::Notice(job)) => {
                self.fixture.model(|it| {
                    it.reached.mark(Probe::SlotReused, it.owner_index(job) != owner_index)
                });
                self.ask(owner_index, job, false);
            }
            // In a drain, an actor stops when it has no more to do.
            None if self
                .fixture
                .model(|model| model.is_draining() && !model.is_busy(owner_index)) =>
            {
                self.retire(place, Exit::Stop)?;
            }
            None => return None,
        }
        Some(())
    }

    /// The next notice that the stage holds for an actor. Under a driver, every notice comes so.
    fn collect(&mut self, place: ActorIndex) -> Option<Job> {
        let Actor { owner, owner_index, waker, .. } = self.actors.slot(place).actor.as_mut()?;
        let ticket = if self.fixture.build.driven {
            if !waker.is_woken() {
                return None;
            }
            let waker = waker.for_poll(owner_index.0 % 2 == 0);
            let poll = || pin!(owner.notice()).poll(&mut Context::from_waker(&waker));
            let polled = without_allocating::<H, _>(poll);
            self.fixture.check(|model| model.polled_for_notice(*owner_index, polled));
            let Poll::Ready(Ok(ticket)) = polled else { return None };
            // There may be more notices, so have the actor polled again.
            waker.wake();
            Some(ticket)
        } else {
            without_allocating::<H, _>(|| owner.next_delayed())
        };
        let now = H::now();
        self.fixture.check(|model| model.collected(*owner_index, ticket, now))
    }
}
