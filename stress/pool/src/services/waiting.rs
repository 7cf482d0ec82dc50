//! Clients asleep on the descriptor. They have no timeout, so a lost wake is a hang and not a delay.
//!
//! The descriptor has one reader (A5). One waiting client at a time borrows it and acts as the event
//! loop, and the others sleep until it has had a turn.

use super::port::Port;
use super::side::Side;
use crate::harness::without_allocating;
use crate::hosts::LabHost;
use crate::note::note;
use crate::oracle::{Lead, Want};
use crate::probes::Probe;
use crate::workload::Reading;
use joggle_engine::{TaskId, Violation};
use joggle_pool::{Turn, WakeReader};
use std::time::{Duration, Instant};

pub(super) struct Listeners<H: LabHost> {
    pub(super) reader: Option<WakeReader<H>>,
    is_lent: bool,
    /// How often the followers have been told to look.
    turns: u64,
    followers: Vec<TaskId>,
}

impl<H: LabHost> Default for Listeners<H> {
    fn default() -> Self {
        Self { reader: None, is_lent: false, turns: 0, followers: Vec::new() }
    }
}

impl<H: LabHost> Listeners<H> {
    fn lend(&mut self) -> Option<WakeReader<H>> {
        self.reader.take().inspect(|_| self.is_lent = true)
    }

    fn tell_followers(&mut self) {
        self.turns += 1;
        self.followers.drain(..).for_each(H::unpark);
    }

    /// With every thread asleep, a reader that is lent is asleep on the descriptor.
    pub(super) fn is_readable(&self) -> Option<bool> {
        let at_hand = self.reader.as_ref().map(|reader| H::is_readable(reader.host_fd()));
        at_hand.or(self.is_lent.then_some(false))
    }
}

/// What a client does when its last look found nothing.
enum Move<H: LabHost> {
    LookAgain,
    Lead(WakeReader<H>),
    Follow,
}

impl<H: LabHost> Side<H> {
    /// Gives `None` if the reader has been dropped, so that there is no way to wait.
    pub(super) fn wait_until(
        &self,
        port: &Port<H>,
        want: Want,
        mut is_done: impl FnMut() -> bool,
    ) -> Option<()> {
        let thread = H::current();
        loop {
            let turns = self.state(|state| state.listeners.turns);
            if is_done() {
                return Some(());
            }
            let next = self.state(|state| {
                let listeners = &mut state.listeners;
                let next = if listeners.turns != turns {
                    Move::LookAgain
                } else if listeners.is_lent {
                    listeners.followers.push(thread);
                    Move::Follow
                } else {
                    Move::Lead(listeners.lend()?)
                };
                state.model.waiting(thread, Some(want));
                Some(next)
            })?;
            let done = matches!(next, Move::Lead(_));
            match next {
                Move::LookAgain => {}
                Move::Lead(reader) => self.lead(reader, port, &mut is_done),
                Move::Follow => {
                    H::note(note!(Wait, "waits for the reader's next turn"));
                    H::park("the reader of the wake descriptor");
                }
            }
            self.model(|model| model.waiting(thread, None));
            if done {
                return Some(());
            }
        }
    }

    /// An event loop. It looks only when it has been told to, and sleeps until the next deadline
    /// at most (L9).
    fn lead(&self, mut reader: WakeReader<H>, port: &Port<H>, mut is_done: impl FnMut() -> bool) {
        let jobs = self.has_deadlines.then(|| port.clone().into_jobs()).flatten();
        loop {
            let deadline = jobs.as_ref().and_then(|jobs| {
                let (_, deadline) = self.call(|_| (), || jobs.next_deadline());
                self.returned(|_| Ok(deadline))
            });
            match (self.read(&mut reader, deadline, true, &mut is_done), &jobs) {
                (Some(true), _) => return self.give_back(reader),
                (None, Some(jobs)) => _ = self.expire(jobs),
                _ => {}
            }
        }
    }

    pub(super) fn poll(&self, timeout: Duration) -> Option<()> {
        let mut reader = self.state(|state| state.listeners.lend())?;
        self.read(&mut reader, Some(H::now() + timeout), false, &mut || true);
        self.give_back(reader);
        Some(())
    }

    /// One of the followers, if there are any, takes over.
    fn give_back(&self, reader: WakeReader<H>) {
        self.state(|state| {
            (state.listeners.reader, state.listeners.is_lent) = (Some(reader), false);
            state.listeners.tell_followers();
        });
    }

    /// Waits and has a turn. Says whether `is_done`, or `None` on a timeout.
    fn read(
        &self,
        reader: &mut WakeReader<H>,
        until: Option<Instant>,
        watches_deadlines: bool,
        is_done: &mut dyn FnMut() -> bool,
    ) -> Option<bool> {
        let now = H::now();
        let due = until.map(|until| until.max(now));
        self.model(|model| model.leading(Lead { due, watches_deadlines }));
        let mut turn = without_allocating::<H, _>(|| reader.wait(due.map(|due| due - now)));
        if turn.is_none() {
            H::note(note!(Action, "times out"));
        }
        self.check(|model| model.woke(H::now(), turn.is_none()));
        turn.as_ref()?;
        loop {
            self.model(|model| model.told_of_change());
            if self.reading == Reading::Brief {
                without_allocating::<H, _>(|| turn = None);
            }
            self.state(|state| state.listeners.tell_followers());
            let done = is_done();
            let has_changed = |turn: &mut Turn<'_, H>| match self.reading {
                Reading::Lingering => turn.linger(),
                _ => turn.changed(),
            };
            if done || !without_allocating::<H, _>(|| turn.as_mut().is_some_and(has_changed)) {
                without_allocating::<H, _>(|| drop(turn));
                return Some(done);
            }
            self.reach(Probe::WakeInTurn);
        }
    }

    /// With nobody left to write, one drain leaves the descriptor silent, or a loop would spin (A5).
    pub(super) fn check_falls_silent(&self) {
        let is_readable = || self.state(|state| state.listeners.is_readable()) == Some(true);
        if H::other_workers(self.service.role()) > 0 || !is_readable() {
            return;
        }
        self.poll(Duration::ZERO);
        if is_readable() {
            let message = "The descriptor is still readable after a drain, with nobody to write.";
            H::fail(Violation::new("A5", "never-silent", message));
        }
    }

    pub(super) fn drop_reader(&self) -> Option<()> {
        let reader = self.state(|state| state.listeners.reader.take())?;
        H::note(note!(Action, "drops the reader"));
        without_allocating::<H, _>(|| drop(reader));
        Some(())
    }
}
