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
            let done = match next {
                Move::LookAgain => false,
                Move::Lead(reader) => self.lead(reader, port, &mut is_done),
                Move::Follow => {
                    H::note(note!(Wait, "waits for the reader's next turn"));
                    H::park("the reader of the wake descriptor");
                    false
                }
            };
            self.model(|model| model.waiting(thread, None));
            if done {
                return Some(());
            }
        }
    }

    /// One round of an event loop, which sleeps until the next deadline at most (L9).
    fn lead(&self, reader: WakeReader<H>, port: &Port<H>, is_done: impl FnMut() -> bool) -> bool {
        let Some(jobs) = self.has_deadlines.then(|| port.clone().into_jobs()).flatten() else {
            return self.read(reader, None, true, is_done).unwrap_or(false);
        };
        let (_, deadline) = self.call(|_| (), || jobs.next_deadline());
        self.returned(|_| Ok(()));
        self.read(reader, deadline, true, is_done).unwrap_or_else(|| {
            self.expire(&jobs);
            false
        })
    }

    pub(super) fn poll(&self, timeout: Duration) -> Option<()> {
        let reader = self.state(|state| state.listeners.lend())?;
        self.read(reader, Some(H::now() + timeout), false, || true);
        Some(())
    }

    /// Waits, has a turn and gives the reader back. Says whether `is_done`, or `None` on a timeout.
    fn read(
        &self,
        mut reader: WakeReader<H>,
        until: Option<Instant>,
        watches_deadlines: bool,
        is_done: impl FnMut() -> bool,
    ) -> Option<bool> {
        let now = H::now();
        let due = until.map(|until| until.max(now));
        self.model(|model| model.leading(Lead { due, watches_deadlines }));
        let turn = without_allocating::<H, _>(|| reader.wait(due.map(|due| due - now)));
        if turn.is_none() {
            H::note(note!(Action, "times out"));
        }
        self.check(|model| model.woke(H::now(), turn.is_none()));
        let done = turn.map(|turn| self.take_turn(turn, is_done));
        self.state(|state| {
            if done.is_some() {
                state.model.turn_is_over();
            }
            (state.listeners.reader, state.listeners.is_lent) = (Some(reader), false);
            state.listeners.tell_followers();
        });
        done
    }

    fn take_turn(&self, mut turn: Turn<'_, H>, mut is_done: impl FnMut() -> bool) -> bool {
        let mut done = false;
        while self.reading != Reading::Brief && !done {
            self.state(|state| state.listeners.tell_followers());
            done = is_done();
            let has_changed = || match self.reading {
                Reading::Lingering => turn.linger(),
                _ => turn.changed(),
            };
            if done || !without_allocating::<H, _>(has_changed) {
                break;
            }
            self.reach(Probe::WakeInTurn);
        }
        without_allocating::<H, _>(|| drop(turn));
        done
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
