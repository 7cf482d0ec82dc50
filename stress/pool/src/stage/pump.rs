//! Takes the attachment's turns, by hand or through a driver, and ends it.

use super::bell::Bell;
use super::event_loop::EventLoop;
use super::lane::Lane;
use super::oracle::Doing;
use super::reactor::Watch;
use crate::harness::without_allocating;
use crate::hosts::LabHost;
use crate::note::note;
use crate::probes::Probe;
use joggle_pool::stage::{Attachment, Driver, Released};
use std::cell::Cell;
use std::future::poll_fn;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

pub(super) enum Pump<H: LabHost> {
    ByHand(Attachment<H>),
    Driven(Driven<H>),
    Gone,
}

pub(super) struct Driven<H: LabHost> {
    task: Pin<Box<dyn Future<Output = Released>>>,
    bell: Bell<H>,
    watch: Watch<H>,
    order: Rc<Cell<Option<Order>>>,
}

/// How a driver is to end.
#[derive(Debug, Clone, Copy)]
enum Order {
    Drain(Instant),
    Release,
}

impl<H: LabHost> Pump<H> {
    pub(super) fn new(lane: &Arc<Lane<H>>, attachment: Attachment<H>) -> Self {
        if !lane.build.driven {
            return Self::ByHand(attachment);
        }
        let [watch, reactor] = Watch::pair(attachment.share_host_fd());
        let order = Rc::new(Cell::new(None));
        let (mut driver, heard) = (Driver::new(attachment, reactor), Rc::clone(&order));
        let task = Box::pin(async move {
            let ordered = poll_fn(|_| heard.take().map_or(Poll::Pending, Poll::Ready));
            let released = match driver.run_until(ordered).await {
                Ok(Order::Drain(deadline)) => driver.drain(deadline).await,
                Ok(Order::Release) => Ok(driver.release()),
                Err(error) => Err(error),
            };
            released.expect("this reactor never fails")
        });
        Self::Driven(Driven { task, bell: Bell::new(lane, None), watch, order })
    }
}

impl<H: LabHost> Driven<H> {
    fn poll(&mut self) -> Option<Released> {
        let waker = self.bell.listen(false);
        let poll = || self.task.as_mut().poll(&mut Context::from_waker(&waker));
        if let Poll::Ready(tally) = without_allocating::<H, _>(poll) { Some(tally) } else { None }
    }
}

impl<H: LabHost> EventLoop<H> {
    /// Whether the stage asks for a turn at once.
    pub(super) fn is_due(&self) -> bool {
        match &self.pump {
            Pump::ByHand(attachment) => attachment.timeout() == Some(Duration::ZERO),
            Pump::Driven(driven) => driven.bell.has_rung(),
            Pump::Gone => false,
        }
    }

    /// Sleeps until the stage has a turn due, or for `at_most`.
    pub(super) fn sleep(&mut self, at_most: Option<Duration>) {
        let lane = &self.lane;
        if lane.model(|model| model.was_idle()) {
            let is_due = self.is_due();
            lane.check(|model| model.after_idle_turn(is_due));
        }
        let is_glance = at_most == Some(Duration::ZERO);
        if !is_glance {
            lane.model(|model| model.doing = Doing::Sleeping(at_most));
        }
        match (&mut self.pump, at_most) {
            (Pump::ByHand(attachment), _) => {
                without_allocating::<H, _>(|| attachment.wait(at_most))
            }
            (Pump::Driven(driven), _) if driven.bell.has_rung() => {}
            (Pump::Driven(driven), _) => driven.watch.wait(at_most),
            (Pump::Gone, _) if is_glance => {}
            (Pump::Gone, Some(time)) => H::sleep(time),
            (Pump::Gone, None) => H::park("a stage that is gone"),
        }
        lane.model(|model| model.doing = Doing::Calling);
    }

    /// A driver is polled only if it has been woken or is `ordered`.
    pub(super) fn turn(&mut self, ordered: bool) {
        match &self.pump {
            Pump::Driven(driven) if !ordered && !driven.bell.has_rung() => return,
            Pump::Gone => return,
            _ => H::note(note!(Action, "takes a turn")),
        }
        self.lane.model(|model| model.turn_begins());
        let mut pump = mem::replace(&mut self.pump, Pump::Gone);
        let (routed, drained) = match &mut pump {
            Pump::ByHand(attachment) => (self.route(attachment), attachment.drained()),
            Pump::Driven(driven) => (None, driven.poll()),
            Pump::Gone => (None, None),
        };
        if drained.is_none() || matches!(pump, Pump::ByHand(_)) {
            self.pump = pump;
        }
        let now = H::now();
        self.lane.check(|model| {
            model.turn_ends(routed, drained.is_some())?;
            drained.map_or(Ok(()), |tally| model.drained(tally, now))
        });
    }

    /// Gives the turn's count, unless an actor's panic unwound through it.
    fn route(&mut self, attachment: &mut Attachment<H>) -> Option<usize> {
        let turn = || without_allocating::<H, _>(|| attachment.turn(|notice| self.deliver(notice)));
        let routed = catch_unwind(AssertUnwindSafe(turn)).ok();
        if routed.is_none() {
            self.lane.model(|model| model.reach(Probe::PanicInTurn));
        }
        routed
    }

    pub(super) fn drain(&mut self, deadline: Instant) -> Option<()> {
        let is_draining = self.lane.model(|model| model.is_draining());
        match &mut self.pump {
            Pump::ByHand(attachment) => attachment.begin_drain(deadline),
            Pump::Driven(driven) if !is_draining => driven.order.set(Some(Order::Drain(deadline))),
            Pump::Driven(_) | Pump::Gone => return None,
        }
        H::note(note!(Action, "begins to drain"));
        self.lane.model(|model| model.draining(deadline));
        if self.lane.build.driven {
            self.turn(true);
        }
        Some(())
    }

    pub(super) fn detach(&mut self, by_drop: bool) -> Option<()> {
        let pump = mem::replace(&mut self.pump, Pump::Gone);
        if let Pump::Gone = pump {
            return None;
        }
        H::note(note!(Action, "releases the stage"));
        let is_draining = self.lane.model(|model| {
            model.doing = Doing::Releasing;
            model.releasing();
            model.is_draining()
        });
        let tally = without_allocating::<H, _>(|| match pump {
            Pump::ByHand(attachment) if !by_drop => Some(attachment.release()),
            Pump::Driven(mut driven) if !by_drop && !is_draining => {
                driven.order.set(Some(Order::Release));
                driven.poll()
            }
            pump => {
                drop(pump);
                None
            }
        });
        self.lane.check(|model| {
            model.doing = Doing::Calling;
            model.released(tally)
        });
        Some(())
    }
}
