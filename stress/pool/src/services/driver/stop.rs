//! Closing, shutting down and dropping a service.

use super::fixture::{Adapter, Fixture};
use super::handle::unpack;
use crate::catalogue::Probe;
use crate::harness::{Output, Value, counted, without_allocating};
use crate::hosts::LabHost;
use crate::note::{Shown, note};
use crate::script::Time;
use crate::services::oracle::{Announcement, Call, Closing, Id, Returned, Shutdown};
use joggle_pool::{
    GaveUp, Leftover, Patience, Pool, Retirement, ShutdownMode, ShutdownToken, StillHeld,
};
use std::time::Instant;

impl<H: LabHost> Fixture<H> {
    pub(super) fn close(&self) -> Option<()> {
        let jobs = self.jobs()?;
        self.call(|model| model.closing(Closing::Drain), || jobs.close());
        H::note(note!(Action, "has closed admission"));
        self.ended(|model| model.closed(Closing::Drain, true))
    }

    /// Takes up to `most` leftovers, and has the pool destroy the rest.
    pub(super) fn cancel_all(&self, most: usize) -> Option<()> {
        let jobs = self.jobs()?;
        H::set_witness();
        let (call, mut leftovers) =
            self.call(|model| model.closing(Closing::Halt), || jobs.cancel_all());
        H::note(note!(Action, "has cancelled everything"));
        self.model(|model| {
            model.closed(Closing::Halt, true);
            model.begin_bulk_call(true);
        });
        for leftover in
            std::iter::from_fn(|| without_allocating::<H, _>(|| leftovers.next())).take(most)
        {
            let (id, (got, _value), probe) = match leftover {
                Leftover::Unstarted(id, input) => (
                    id,
                    (Returned::Unstarted(input.job()), Some(input.returned())),
                    Probe::UnstartedLeftover,
                ),
                Leftover::Unread(id, outcome) => (id, unpack(outcome), Probe::UnreadLeftover),
            };
            H::note(note!(Action, "has taken a leftover"));
            self.reach(probe);
            let announcement =
                Announcement { call, at: H::now(), id: Id::Job(id), tag: None, got: Some(got) };
            self.check(|model| model.hear(announcement));
        }
        without_allocating::<H, _>(|| drop(leftovers));
        self.returned(|_| Ok(()));
        self.check_emptied();
        Some(())
    }

    fn check_emptied(&self) {
        let workers = H::other_workers(self.service.role());
        self.check(|model| {
            model.found_no_leftover(H::now(), workers).map(|()| model.end_bulk_call(true))
        });
    }

    /// The one token that every shutdown of the run may wait with.
    fn token(&self) -> ShutdownToken<H> {
        self.state(|state| state.token.clone()).unwrap_or_else(|| {
            let fresh = counted(ShutdownToken::on_host);
            self.state(|state| state.token.get_or_insert_with(|| fresh.clone()).clone())
        })
    }

    pub(super) fn interrupt(&self) -> Option<()> {
        let token = self.token();
        self.call(|model| model.interrupting(), || token.cancel());
        H::note(note!(Action, "has cancelled the shutdown token"));
        self.ended(|_| ())
    }

    fn begin_stop(&self, closing: Closing, due: Option<Instant>, has_token: bool) -> Call {
        H::set_witness();
        let on_worker = H::role() == Some(self.service.role());
        let stop = Shutdown { thread: H::current(), on_worker, due, has_token };
        self.model(|model| model.stopping(closing, stop))
    }

    fn end_stop(&self, call: &Call, closing: Closing, is_drop: bool) {
        H::note(note!(Action, "has stopped the service"));
        let workers = H::other_workers(self.service.role());
        self.check(|model| model.stopped(call, H::now(), (closing, is_drop), workers));
    }

    /// The retirement service has one way to shut down, and takes none of the options.
    pub(super) fn shut_down(&self, drain: bool, deadline: Option<Time>, token: bool) -> Option<()> {
        let token = token.then(|| self.token());
        let left = match self.state(|state| state.adapter.take())? {
            Adapter::Pool(pool) => {
                let deadline = deadline.map(|time| time.deadline::<H>(H::now()));
                self.shut_pool_down(pool, drain, &Patience { deadline, token })
            }
            Adapter::Retirement(retirement) => self.shut_retirement_down(retirement)?,
            stopped @ Adapter::Stopped(_) => stopped,
        };
        self.state(|state| state.adapter = Some(left));
        Some(())
    }

    fn shut_pool_down(
        &self,
        pool: Pool<Value, Output, H>,
        drain: bool,
        patience: &Patience<H>,
    ) -> Adapter<H> {
        let (mode, closing, step) = match drain {
            true => (ShutdownMode::Drain, Closing::Drain, note!(Action, "shuts down, draining")),
            false => (ShutdownMode::Cancel, Closing::Halt, note!(Action, "shuts down, cancelling")),
        };
        H::note(step.with(Shown::due(patience.deadline, H::now())));
        let call = self.begin_stop(closing, patience.deadline, patience.token.is_some());
        match without_allocating::<H, _>(|| pool.shutdown(mode, patience)) {
            Ok(stopped) => {
                self.end_stop(&call, closing, false);
                Adapter::Stopped(stopped)
            }
            Err(GaveUp { pool, reason }) => {
                H::note(note!(Action, "gives up on the shutdown"));
                self.check(|model| model.gave_up(closing, H::now(), reason));
                Adapter::Pool(pool)
            }
        }
    }

    fn shut_retirement_down(&self, service: Retirement<Value, Output, H>) -> Option<Adapter<H>> {
        H::note(note!(Action, "shuts the retirement service down"));
        self.model(|model| model.begin_bulk_call(true));
        let call = self.begin_stop(Closing::Halt, None, false);
        let Err(StillHeld { retirement, held }) = without_allocating::<H, _>(|| service.shutdown())
        else {
            self.end_stop(&call, Closing::Halt, false);
            self.check_emptied();
            return None;
        };
        H::note(note!(Action, "is told that something is still held"));
        self.check(|model| model.still_held(&call, held).map(|()| model.end_bulk_call(true)));
        Some(Adapter::Retirement(retirement))
    }

    pub(super) fn drop_adapter(&self) -> Option<()> {
        let adapter = self.state(|state| state.adapter.take())?;
        H::note(
            self.service.pick(
                note!(Action, "drops the pool"),
                note!(Action, "drops the retirement service"),
            ),
        );
        self.model(|model| model.begin_bulk_call(true));
        let call = self.begin_stop(Closing::Halt, None, false);
        without_allocating::<H, _>(|| drop(adapter));
        self.end_stop(&call, Closing::Halt, true);
        self.check_emptied();
        Some(())
    }

    pub(super) fn drop_handle(&self) -> Option<()> {
        let handle = self.state(|state| state.handle.take())?;
        without_allocating::<H, _>(|| drop(handle));
        Some(())
    }
}
