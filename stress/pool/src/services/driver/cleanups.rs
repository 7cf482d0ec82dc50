//! The calls that only the retirement service has.

use super::fixture::{Fixture, Reservation};
use super::handle::{Cleanups, ServiceHandle};
use crate::harness::{JobObserver, without_allocating};
use crate::hosts::LabHost;
use crate::ledger::Job;
use crate::note::note;
use crate::script::Work;
use crate::services::oracle::{Id, SeenEpoch, tag_of};

impl<H: LabHost> Fixture<H> {
    pub(super) fn reserve(&self, work: Option<Work>, retry: bool) -> Option<()> {
        let handle = self.handle()?;
        let ServiceHandle::Cleanups(cleanups) = &handle else { return None };
        loop {
            match self.reserve_once(cleanups, work) {
                Ok(()) => return Some(()),
                Err(seen) => self.await_room(&handle, seen.filter(|_| retry)?)?,
            }
        }
    }

    /// The error has the epoch if the service is full.
    fn reserve_once(
        &self,
        cleanups: &Cleanups<H>,
        work: Option<Work>,
    ) -> Result<(), Option<SeenEpoch>> {
        let (call, job) = self.model(|model| (model.enter(), model.ask(H::now(), None)));
        let permit = without_allocating::<H, _>(|| cleanups.reserve())
            .map_err(|reason| self.refused(&call, &[job], reason))?;
        H::note(note!(Action, "has reserved room for {}", self.name(job)));
        self.returned(|model| model.reserved(&call, job));
        let held = match work {
            Some(work) => Reservation::Owner(permit.own(self.input(job, work))),
            None => Reservation::Permit(permit),
        };
        self.state(|state| state.held.push((job, held)));
        Ok(())
    }

    fn pick_held(&self, back: u8) -> Option<(Job, Reservation<H>)> {
        self.state(|state| {
            let newest = state.held.len().checked_sub(1)?;
            Some(state.held.remove(newest.saturating_sub(back.into())))
        })
    }

    pub(super) fn drop_owner(&self, back: u8) -> Option<()> {
        let (job, held) = self.pick_held(back)?;
        match held {
            Reservation::Permit(permit) => {
                let (call, ()) = self.call(|model| model.releasing(job), || drop(permit));
                H::note(note!(Action, "has dropped the permit of {}", self.name(job)));
                self.ended(|model| model.released(&call, job))
            }
            Reservation::Owner(owner) => {
                self.call(|model| model.retiring(job, false), || drop(owner));
                H::note(note!(Action, "has dropped the owner of {}", self.name(job)));
                self.returned(|model| model.queued(job, None).map(Some))
            }
        }
    }

    pub(super) fn close_owner(&self, back: u8) -> Option<()> {
        let (job, held) = self.pick_held(back)?;
        let owner = match held {
            Reservation::Permit(permit) => permit.own(self.input(job, Work::default())),
            Reservation::Owner(owner) => owner,
        };
        let (_, id) =
            self.call(|model| model.retiring(job, true), || owner.close_with(tag_of(job)));
        H::note(note!(Action, "has closed {}", self.name(job)));
        self.returned(|model| model.queued(job, Some(Id::Close(id))).map(Some))
    }
}
