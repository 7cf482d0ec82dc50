//! The calls that both services have: taking or cancelling a job, notices, and the epoch.

use super::fixture::Fixture;
use super::handle::ServiceHandle;
use crate::catalogue::Probe;
use crate::harness::JobObserver;
use crate::hosts::LabHost;
use crate::ledger::Job;
use crate::note::{Item, Note, note};
use crate::script::Target;
use crate::services::oracle::{Announcement, Answer, Awaited, Id, Model, Returned, SeenEpoch};
use joggle_pool::{CapacityEpoch, IdError, JobId, Lifecycle, Limits, Notify};
use std::sync::{Arc, LazyLock};

/// The first identity and epoch of another service. Only the service tag tells them from our own.
static FOREIGN: LazyLock<Option<(JobId, CapacityEpoch)>> = LazyLock::new(|| {
    struct Silent;
    impl Notify for Silent {
        fn notify(&self) {}
    }
    let other = Lifecycle::<(), ()>::open(Limits::new(1, 1), Arc::new(Silent)).ok()?;
    Some((other.submit(()).ok()?, other.epoch()))
});

/// Call this before the failpoints are armed, since it opens a lifecycle on the real OS.
pub(crate) fn prepare_foreign_ids() {
    LazyLock::force(&FOREIGN);
}

impl<H: LabHost> Fixture<H> {
    /// Takes, or else cancels, the job that `choose` gives.
    pub(super) fn ask(
        &self,
        choose: impl FnOnce(&mut Model) -> Option<(Job, Id)>,
        cancels: bool,
    ) -> Option<()> {
        let (handle, target) = self.state(|state| {
            choose(&mut state.model).and_then(|it| Some((state.handle.clone()?, it)))
        })?;
        self.ask_once(&handle, target, cancels);
        Some(())
    }

    fn ask_once(&self, handle: &ServiceHandle<H>, (job, id): (Job, Id), cancels: bool) -> Answer {
        if cancels {
            H::set_witness();
        }
        let (call, (answer, _value)) =
            self.call(|model| model.asking(job, cancels), || handle.ask(id, cancels));
        H::note(describe(self.name(job), cancels, answer));
        self.returned(|model| model.answered(&call, H::now(), (job, cancels), answer));
        answer
    }

    pub(super) fn await_outcome(&self, target: Target) -> Option<()> {
        let (handle, (job, id)) = (self.handle()?, self.model(|model| model.resolve(target))?);
        let is_answered = || self.ask_once(&handle, (job, id), false) != Answer::Pending;
        self.wait_until(&handle, Awaited::Outcome(job), is_answered)
    }

    /// Waits until the epoch has moved, or admission has closed.
    pub(super) fn await_room(&self, handle: &ServiceHandle<H>, seen: SeenEpoch) -> Option<()> {
        self.wait_until(handle, Awaited::Room(seen), || {
            self.epoch_moved(handle, &seen) != Ok(false)
        })?;
        self.reach(Probe::AdmittedAfterWait);
        Some(())
    }

    fn epoch_moved(&self, handle: &ServiceHandle<H>, seen: &SeenEpoch) -> Result<bool, IdError> {
        let (call, answer) = self.call(|_| (), || handle.epoch_moved(seen.epoch));
        H::note(match answer {
            Ok(true) => note!(Action, "finds that the epoch has moved"),
            Ok(false) => note!(Action, "finds that the epoch has not moved"),
            Err(_) => note!(Action, "is refused an answer about the epoch"),
        });
        self.returned(|model| model.epoch_moved(&call, seen, answer));
        answer
    }

    pub(super) fn look(&self) -> Option<()> {
        let handle = self.handle()?;
        if let Some(seen) = self.state(|state| state.seen)
            && self.epoch_moved(&handle, &seen).is_err()
        {
            let (call, answer) = self.call(|_| (), || handle.has_shut_down());
            return self.returned(|model| model.has_shut_down(&call, answer).map(Some));
        }
        let (call, epoch) = self.call(|_| (), || handle.epoch());
        H::note(note!(Action, "has read the epoch"));
        let seen = self.returned(|model| Ok(model.seen(&call, epoch)));
        self.state(|state| state.seen = Some(seen));
        Some(())
    }

    pub(super) fn notice(&self) -> Option<()> {
        let handle = self.handle()?;
        let (call, notice) =
            self.call(|model| model.begin_bulk_call(false), || handle.next_notice());
        H::note(match notice {
            Some(_) => note!(Action, "is given a notice"),
            None => note!(Action, "is given no notice"),
        });
        self.returned(|model| {
            match notice {
                Some((id, tag)) => {
                    model.hear(Announcement { call, at: H::now(), id, tag: Some(tag), got: None })
                }
                None => model.found_no_more(&call, false),
            }?;
            model.end_bulk_call(false);
            Ok(Some(()))
        })
    }

    pub(super) fn use_foreign_ids(&self) -> Option<()> {
        let (handle, (id, epoch)) = (self.handle()?, (*FOREIGN)?);
        H::note(note!(Action, "uses another service's identity and epoch"));
        let (_, error) = self.call(|_| (), || handle.epoch_moved(epoch).err());
        self.returned(|model| model.foreign(error));
        let jobs = handle.into_jobs()?;
        let (_, error) = self.call(|_| (), || jobs.take_now(id).err());
        self.returned(|model| model.foreign(error).map(Some))
    }
}

fn describe(name: Item, cancels: bool, answer: Answer) -> Note {
    match answer {
        Answer::Pending => note!(Action, "is told that {} is pending", name),
        Answer::Detached => note!(Action, "has stopped waiting for {}", name),
        Answer::Returned(Returned::Unstarted(_)) => {
            note!(Action, "has cancelled {}, and has its input", name)
        }
        Answer::Returned(_) if cancels => {
            note!(Action, "has cancelled {}, and has its outcome", name)
        }
        Answer::Returned(Returned::Output(_)) => note!(Action, "has taken the output of {}", name),
        Answer::Returned(Returned::Error(_)) => note!(Action, "has taken the error of {}", name),
        Answer::Returned(Returned::Expired(_)) => note!(Action, "is told that {} expired", name),
        Answer::Returned(Returned::OutOfMemory) => {
            note!(Action, "is told that {} ran out of memory", name)
        }
        Answer::Returned(Returned::Lost) => note!(Action, "is told that {} lost its worker", name),
        Answer::Refused(IdError::Gone) => note!(Action, "is told that {} is gone", name),
        Answer::Refused(IdError::Abandoned) => note!(Action, "is told that {} was abandoned", name),
        Answer::Refused(IdError::Foreign) => note!(Action, "is told that {} is foreign", name),
        Answer::Refused(IdError::Closed) => note!(Action, "asks after {}: shut down", name),
    }
}
