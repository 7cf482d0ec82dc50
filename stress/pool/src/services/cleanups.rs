//! The calls that only the retirement service has.

use super::port::{Cleanups, Port};
use super::side::Side;
use super::value::{Output, Value};
use crate::harness::without_allocating;
use crate::hosts::LabHost;
use crate::note::note;
use crate::oracle::{Id, Job, Part, Seen};
use crate::workload::Work;
use joggle_pool::{Owner, Permit};

/// What a client holds of a reservation. Any client may use it.
pub(super) enum Held<H: LabHost> {
    Permit(Permit<Value, Output, H>),
    Owner(Owner<Value, Output, H>),
}

impl<H: LabHost> Side<H> {
    pub(super) fn reserve(&self, work: Option<Work>, retry: bool) -> Option<()> {
        let port = self.port()?;
        let Port::Cleanups(cleanups) = &port else { return None };
        loop {
            match self.reserve_once(cleanups, work) {
                Ok(()) => return Some(()),
                Err(seen) => self.await_room(&port, seen.filter(|_| retry)?)?,
            }
        }
    }

    /// The error has the epoch if the service is full.
    fn reserve_once(&self, cleanups: &Cleanups<H>, work: Option<Work>) -> Result<(), Option<Seen>> {
        let (call, job) = self.model(|model| (model.enter(), model.ask(H::now(), None)));
        let permit = without_allocating::<H, _>(|| cleanups.reserve())
            .map_err(|reason| self.refused(&call, &[job], reason))?;
        H::note(note!(Action, "has reserved room for {}", self.name(job)));
        self.returned(|model| model.reserved(&call, job));
        let held = match work {
            Some(work) => Held::Owner(self.own(job, permit, work)),
            None => Held::Permit(permit),
        };
        self.state(|state| state.held.push((job, held)));
        Ok(())
    }

    fn own(
        &self,
        job: Job,
        permit: Permit<Value, Output, H>,
        work: Work,
    ) -> Owner<Value, Output, H> {
        self.model(|model| model.made(job, Part::Input));
        permit.own(self.value(job, Part::Input, work))
    }

    fn pick_held(&self, back: u8) -> Option<(Job, Held<H>)> {
        self.state(|state| {
            let newest = state.held.len().checked_sub(1)?;
            Some(state.held.remove(newest.saturating_sub(back.into())))
        })
    }

    pub(super) fn drop_owner(&self, back: u8) -> Option<()> {
        let (job, held) = self.pick_held(back)?;
        match held {
            Held::Permit(permit) => {
                let (call, ()) = self.call(|model| model.releasing(job), || drop(permit));
                H::note(note!(Action, "has dropped the permit of {}", self.name(job)));
                self.ended(|model| model.released(&call, job))
            }
            Held::Owner(owner) => {
                self.call(|model| model.retiring(job, false), || drop(owner));
                H::note(note!(Action, "has dropped the owner of {}", self.name(job)));
                self.returned(|model| model.queued(job, None).map(Some))
            }
        }
    }

    pub(super) fn close_owner(&self, back: u8) -> Option<()> {
        let (job, held) = self.pick_held(back)?;
        let owner = match held {
            Held::Permit(permit) => self.own(job, permit, Work::default()),
            Held::Owner(owner) => owner,
        };
        let (_, id) = self.call(|model| model.retiring(job, true), || owner.close_with(job.tag()));
        H::note(note!(Action, "has closed {}", self.name(job)));
        self.returned(|model| model.queued(job, Some(Id::Close(id))).map(Some))
    }
}
