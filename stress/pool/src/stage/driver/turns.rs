//! Takes the attachment's turns, by hand or through a driver, and ends it.

use super::event_loop::{Driven, EventLoop, Request, TurnTaker};
use super::fixture::Fixture;
use super::reactor::TestReactor;
use super::waker::TestWaker;
use crate::catalogue::Probe;
use crate::check::require;
use crate::harness::without_allocating;
use crate::hosts::LabHost;
use crate::note::{Shown, note};
use crate::stage::oracle::LoopState;
use joggle_engine::Violation;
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
        let watch = TestReactor::new(attachment.share_host_fd(), fixture.build.tokio);
        let request = Rc::new(Cell::new(None));
        let (mut driver, heard) = (Driver::new(attachment, watch.clone()), Rc::clone(&request));
        let error_seen = watch.clone();
        let task = Box::pin(async move {
            let ended = loop {
                let requested = poll_fn(|_| heard.take().map_or(Poll::Pending, Poll::Ready));
                match driver.run_until(requested).await {
                    Ok(Request::Restart) => {}
                    Ok(Request::Drain(deadline)) => break driver.drain(deadline).await,
                    Ok(Request::Release) => return driver.release(),
                    Err(error) => break Err(error),
                }
            };
            match ended {
                Ok(released) => released,
                Err(_) => {
                    // The driver is kept, because dropping it would release the stage anyway.
                    error_seen.clear_failure();
                    std::future::pending().await
                }
            }
        });
        Self::Driven(Driven { task, waker: TestWaker::new(fixture, None), watch, request })
    }
}

impl<H: LabHost> Driven<H> {
    fn poll(&mut self, has_moved: bool) -> Option<Released> {
        let waker = self.waker.for_poll(has_moved);
        H::note(note!(Action, "polls the driver").with(self.waker.shown()));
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
            (TurnTaker::Driven(driven), _) => {
                if driven.watch.wait(at_most) && !driven.waker.is_woken() {
                    let message = "The reactor did not wake the driver, whose descriptor is readable or whose deadline has passed.";
                    H::fail(Violation::new("S3", "reactor-missed-wake", message));
                }
            }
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
            TurnTaker::Driven(driven) => (None, driven.poll(requested)),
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
        H::note(note!(Action, "begins to drain").with(Shown::due(Some(deadline), H::now())));
        self.fixture.model(|model| model.draining(deadline));
        if self.fixture.build.driven {
            self.turn(true);
        }
        Some(())
    }

    pub(super) fn set_quota(&mut self, quota: u8) -> Option<()> {
        let TurnTaker::ByHand(attachment) = &mut self.turn_taker else { return None };
        attachment.set_quota(std::num::NonZeroUsize::new(quota.into())?);
        H::note(note!(Action, "changes the quota").with(Shown::Count(quota.into(), "notices")));
        self.fixture.model(|model| model.set_quota(quota));
        Some(())
    }

    pub(super) fn move_driver(&mut self, restart: bool) -> Option<()> {
        let TurnTaker::Driven(driven) = &self.turn_taker else { return None };
        H::note(match restart {
            true => note!(Action, "drops the driver's future, and awaits a new one"),
            false => note!(Action, "moves the driver to another task"),
        });
        driven.request.set(restart.then_some(Request::Restart));
        self.fixture.model(|model| model.reach(Probe::DriverMoved));
        self.turn(true);
        Some(())
    }

    /// The driver must be asleep. It must then release the stage, and return the reactor's error.
    pub(super) fn fail_reactor(&mut self) -> Option<()> {
        let TurnTaker::Driven(driven) = &mut self.turn_taker else { return None };
        self.fixture.model(|model| (!model.is_released()).then(|| model.releasing()))?;
        H::note(note!(Fault, "has the reactor fail"));
        driven.watch.fail_next_poll();
        driven.poll(false);
        let is_reported = !driven.watch.clear_failure();
        self.fixture.check(|model| {
            require!(is_reported, "S5", "error-swallowed", "The driver hid its reactor's error.");
            model.reach(Probe::ReactorFailed);
            model.released(None)
        });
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
                driven.poll(false)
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
