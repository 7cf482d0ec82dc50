//! Clients that sleep on the wake descriptor. They use no timeout, so a lost wake is a hang.
//!
//! The descriptor has one reader (A5), so the clients follow the leader/followers pattern: one borrows
//! the reader and acts as the event loop, and the others sleep until it has had a turn.

use super::fixture::{Fixture, SharedReader};
use super::handle::ServiceHandle;
use crate::catalogue::Probe;
use crate::harness::without_allocating;
use crate::hosts::LabHost;
use crate::note::note;
use crate::script::Service;
use crate::services::oracle::{Awaited, ReaderWait};
use crate::services::workload::Reading;
use joggle_engine::Violation;
use joggle_pool::{Turn, WakeReader};
use std::time::{Duration, Instant};

impl<H: LabHost> SharedReader<H> {
    fn lend(&mut self) -> Option<WakeReader<H>> {
        self.reader.take().inspect(|_| self.is_lent = true)
    }

    fn tell_followers(&mut self, service: Service) {
        H::pass_reader(service as usize);
        self.turns += 1;
        self.followers.drain(..).for_each(H::unpark);
    }

    /// With every thread asleep, a reader that is lent is asleep on the descriptor.
    pub(super) fn is_readable(&self) -> Option<bool> {
        let at_hand = self.reader.as_ref().map(|reader| H::is_readable(reader.host_fd()));
        at_hand.or(self.is_lent.then_some(false))
    }
}

/// What a client does next when what it waits for has not happened.
enum Next<H: LabHost> {
    LookAgain,
    Lead(WakeReader<H>),
    Follow,
}

impl<H: LabHost> Fixture<H> {
    /// Gives `None` if the reader has been dropped, so that there is no way to wait.
    pub(super) fn wait_until(
        &self,
        handle: &ServiceHandle<H>,
        want: Awaited,
        mut is_done: impl FnMut() -> bool,
    ) -> Option<()> {
        let thread = H::current();
        loop {
            H::follow_reader(self.service as usize);
            let turns = self.state(|state| state.shared_reader.turns);
            if is_done() {
                return Some(());
            }
            let next = self.state(|state| {
                let shared_reader = &mut state.shared_reader;
                let next = if shared_reader.turns != turns {
                    Next::LookAgain
                } else if shared_reader.is_lent {
                    shared_reader.followers.push(thread);
                    Next::Follow
                } else {
                    Next::Lead(shared_reader.lend()?)
                };
                state.model.waiting(thread, Some(want));
                Some(next)
            })?;
            let done = matches!(next, Next::Lead(_));
            match next {
                Next::LookAgain => {}
                Next::Lead(reader) => self.lead(reader, handle, &mut is_done),
                Next::Follow => {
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

    /// Acts as the event loop until `is_done`. It checks only after a wake, and never sleeps past
    /// the pool's next deadline (L9).
    fn lead(
        &self,
        mut reader: WakeReader<H>,
        handle: &ServiceHandle<H>,
        mut is_done: impl FnMut() -> bool,
    ) {
        let jobs = self.has_deadlines.then(|| handle.clone().into_jobs()).flatten();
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
        let mut reader = self.state(|state| state.shared_reader.lend())?;
        H::follow_reader(self.service as usize);
        self.read(&mut reader, Some(H::now() + timeout), false, &mut || true);
        self.give_back(reader);
        Some(())
    }

    /// Returns the reader, and wakes the followers so that one of them takes it.
    fn give_back(&self, reader: WakeReader<H>) {
        self.state(|state| {
            (state.shared_reader.reader, state.shared_reader.is_lent) = (Some(reader), false);
            state.shared_reader.tell_followers(self.service);
        });
    }

    /// Waits for a wake, and then calls `is_done` and gives its answer. `None` is a timeout.
    fn read(
        &self,
        reader: &mut WakeReader<H>,
        until: Option<Instant>,
        watches_deadlines: bool,
        is_done: &mut dyn FnMut() -> bool,
    ) -> Option<bool> {
        let now = H::now();
        let due = until.map(|until| until.max(now));
        self.model(|model| model.reader_waits(ReaderWait { due, watches_deadlines }));
        // The longest timeout must be the same as none.
        let forever =
            self.state(|state| state.shared_reader.turns % 2 == 1).then_some(Duration::MAX);
        let timeout = due.map(|due| due - now).or(forever);
        let mut turn = without_allocating::<H, _>(|| reader.wait(timeout));
        if turn.is_none() {
            H::note(note!(Action, "times out"));
        }
        self.check(|model| model.woke(H::now(), turn.is_none()));
        turn.as_ref()?;
        loop {
            self.model(|model| model.told_of_change(H::stale_reads().all));
            if self.reading == Reading::Brief {
                without_allocating::<H, _>(|| turn = None);
            }
            self.state(|state| state.shared_reader.tell_followers(self.service));
            let done = is_done();
            let has_changed = |turn: &mut Turn<'_, H>| match self.reading {
                Reading::Lingering => turn.linger(),
                _ => turn.changed(),
            };
            if done || !without_allocating::<H, _>(|| turn.as_mut().is_some_and(has_changed)) {
                return Some(done);
            }
            self.reach(Probe::WakeInTurn);
        }
    }

    /// Once no thread can write, one drain must leave the descriptor unreadable. Otherwise an event
    /// loop would spin (A5).
    pub(super) fn check_falls_silent(&self) {
        let is_readable = || self.state(|state| state.shared_reader.is_readable()) == Some(true);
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
        let reader = self.state(|state| state.shared_reader.reader.take())?;
        H::note(note!(Action, "drops the reader"));
        without_allocating::<H, _>(|| drop(reader));
        Some(())
    }
}
