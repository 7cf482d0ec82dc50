//! Takes the attachment's turns, by hand or through a driver, and ends it.

use super::event_loop::{Driven, EventLoop, Request, TurnTaker};
use super::fixture::Fixture;
use super::reactor::TestReactor;
use super::waker::TestWaker;
use crate::catalogue::Probe;
use crate::harness::without_allocating;
use crate::hosts::LabHost;
use crate::note::note;
use crate::stage::oracle::LoopState;
use joggle_pool::stage::{Attachment, Driver, Released};
use std::cell::Cell;
use std::future::poll_fn;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

impl<H: LabHost> TurnTaker<H> {
    pub(super) fn new(fixture: &Arc<Fixture<H>>, attachment: Attachment<H>) -> Self {
        if !fixture.build.driven {
            return Self::ByHand(attachment);
        }
        let [watch, reactor] = TestReactor::pair(attachment.share_host_fd());
        let request = Rc::new(Cell::new(None));
        let (mut driver, heard) = (Driver::new(attachment, reactor), Rc::clone(&request));
        let task = Box::pin(async move {
            let requested = poll_fn(|_| heard.take().map_or(Poll::Pending, Poll::Ready));
            let released = match driver.run_until(requested).await {
                Ok(Request::Drain(deadline)) => driver.drain(deadline).await,
                Ok(Request::Release) => Ok(driver.release()),
                Err(error) => Err(error),
            };
            released.expect("this reactor never fails")
        });
        Self::Driven(Driven { task, waker: TestWaker::new(fixture, None), watch, request })
    }
}

impl<H: LabHost> Driven<H> {
    fn poll(&mut self) -> Option<Released> {
        let waker = self.waker.for_poll(false);
        let poll = || self.task.as_mut().poll(&mut Context::from_waker(&waker));
        if let Poll::Ready(released) = without_allocating::<H, _>(poll) {
            Some(released)
        } else {
            None
        }
    }
}

impl<H: LabHost> EventLoop<H> {
    /// Whether the stage asks for a turn at once.
    pub(super) fn is_due(&self) -> bool {
        match &self.turn_taker {
            TurnTaker::ByHand(attachment) => attachment.timeout() == Some(Duration::ZERO),
            TurnTaker::Driven(driven) => driven.waker.is_woken(),
            TurnTaker::Gone => false,
        }
    }

    /// Sleeps until the stage has a turn due, or for `at_most`.
    pub(super) fn sleep(&mut self, at_most: Option<Duration>) {
        let fixture = &self.fixture;
        if fixture.model(|model| model.was_idle()) {
            let is_due = self.is_due();
            fixture.check(|model| model.after_idle_turn(is_due));
        }
        let is_nonblocking = at_most == Some(Duration::ZERO);
        if !is_nonblocking {
            fixture.model(|model| model.loop_state = LoopState::Sleeping(at_most));
        }
        match (&mut self.turn_taker, at_most) {
            (TurnTaker::ByHand(attachment), _) => {
                without_allocating::<H, _>(|| attachment.wait(at_most))
            }
            (TurnTaker::Driven(driven), _) if driven.waker.is_woken() => {}
            (TurnTaker::Driven(driven), _) => driven.watch.wait(at_most),
            (TurnTaker::Gone, _) if is_nonblocking => {}
            (TurnTaker::Gone, Some(time)) => H::sleep(time),
            (TurnTaker::Gone, None) => H::park("a stage that is gone"),
        }
        fixture.model(|model| model.loop_state = LoopState::Calling);
    }

    /// A driver is polled only if it has been woken or is `requested`.
    pub(super) fn turn(&mut self, requested: bool) {
        match &self.turn_taker {
            TurnTaker::Driven(driven) if !requested && !driven.waker.is_woken() => return,
            TurnTaker::Gone => return,
            _ => H::note(note!(Action, "takes a turn")),
        }
        self.fixture.model(|model| model.turn_begins());
        let mut turn_taker = mem::replace(&mut self.turn_taker, TurnTaker::Gone);
        let (routed, drained) = match &mut turn_taker {
            TurnTaker::ByHand(attachment) => (self.kind(attachment), attachment.drained()),
            TurnTaker::Driven(driven) => (None, driven.poll()),
            TurnTaker::Gone => (None, None),
        };
        if drained.is_none() || matches!(turn_taker, TurnTaker::ByHand(_)) {
            self.turn_taker = turn_taker;
        }
        let now = H::now();
        self.fixture.check(|model| {
            model.turn_ends(routed, drained.is_some())?;
            drained.map_or(Ok(()), |released| model.drained(released, now))
        });
    }

    /// Gives the turn's count, unless an actor's panic unwound through it.
    fn kind(&mut self, attachment: &mut Attachment<H>) -> Option<usize> {
        let turn = || without_allocating::<H, _>(|| attachment.turn(|notice| self.deliver(notice)));
        let routed = catch_unwind(AssertUnwindSafe(turn)).ok();
        if routed.is_none() {
            self.fixture.model(|model| model.reach(Probe::PanicInTurn));
        }
        routed
    }

    pub(super) fn drain(&mut self, deadline: Instant) -> Option<()> {
        let is_draining = self.fixture.model(|model| model.is_draining());
        match &mut self.turn_taker {
            TurnTaker::ByHand(attachment) => attachment.begin_drain(deadline),
            TurnTaker::Driven(driven) if !is_draining => {
                driven.request.set(Some(Request::Drain(deadline)))
            }
            TurnTaker::Driven(_) | TurnTaker::Gone => return None,
        }
        H::note(note!(Action, "begins to drain"));
        self.fixture.model(|model| model.draining(deadline));
        if self.fixture.build.driven {
            self.turn(true);
        }
        Some(())
    }

    pub(super) fn detach(&mut self, by_drop: bool) -> Option<()> {
        let turn_taker = mem::replace(&mut self.turn_taker, TurnTaker::Gone);
        if let TurnTaker::Gone = turn_taker {
            return None;
        }
        H::note(note!(Action, "releases the stage"));
        let is_draining = self.fixture.model(|model| {
            model.loop_state = LoopState::Releasing;
            model.releasing();
            model.is_draining()
        });
        let released = without_allocating::<H, _>(|| match turn_taker {
            TurnTaker::ByHand(attachment) if !by_drop => Some(attachment.release()),
            TurnTaker::Driven(mut driven) if !by_drop && !is_draining => {
                driven.request.set(Some(Request::Release));
                driven.poll()
            }
            turn_taker => {
                drop(turn_taker);
                None
            }
        });
        self.fixture.check(|model| {
            model.loop_state = LoopState::Calling;
            model.released(released)
        });
        Some(())
    }
}
