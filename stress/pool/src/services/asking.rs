//! The calls that both services have: about one job, about any, and about the epoch.

use super::port::Port;
use super::side::Side;
use crate::hosts::LabHost;
use crate::note::{Item, Note, note};
use crate::oracle::{Answer, Got, Id, Job, Model, Seen, Want, Word};
use crate::probes::Probe;
use crate::workload::Target;
use joggle_pool::{CapacityEpoch, IdError, JobId, Lifecycle, Limits, Notify};
use std::sync::{Arc, LazyLock};

/// The first identity and epoch of another service, which match any service's own but for the tag.
static STRANGERS: LazyLock<Option<(JobId, CapacityEpoch)>> = LazyLock::new(|| {
    struct Silent;
    impl Notify for Silent {
        fn notify(&self) {}
    }
    let other = Lifecycle::<(), ()>::open(Limits::new(1, 1), Arc::new(Silent)).ok()?;
    Some((other.submit(()).ok()?, other.epoch()))
});

/// Call this before the failpoints are armed, since it opens a lifecycle on the real OS.
pub(crate) fn prepare_strangers() {
    LazyLock::force(&STRANGERS);
}

impl<H: LabHost> Side<H> {
    /// Takes, or else cancels, the job that `choose` gives.
    pub(super) fn ask(
        &self,
        choose: impl FnOnce(&mut Model) -> Option<(Job, Id)>,
        cancels: bool,
    ) -> Option<()> {
        let (port, target) = self.state(|state| {
            choose(&mut state.model).and_then(|it| Some((state.port.clone()?, it)))
        })?;
        self.ask_once(&port, target, cancels);
        Some(())
    }

    fn ask_once(&self, port: &Port<H>, (job, id): (Job, Id), cancels: bool) -> Answer {
        let (call, (answer, _value)) =
            self.call(|model| model.asking(job, cancels), || port.ask(id, cancels));
        H::note(describe(self.name(job), cancels, answer));
        self.returned(|model| model.answered(&call, H::now(), (job, cancels), answer));
        answer
    }

    pub(super) fn await_outcome(&self, target: Target) -> Option<()> {
        let (port, (job, id)) = (self.port()?, self.model(|model| model.resolve(target))?);
        let is_answered = || self.ask_once(&port, (job, id), false) != Answer::Pending;
        self.wait_until(&port, Want::Outcome(job), is_answered)
    }

    /// Waits until the epoch has moved, or admission has closed.
    pub(super) fn await_room(&self, port: &Port<H>, seen: Seen) -> Option<()> {
        self.wait_until(port, Want::Room(seen), || self.epoch_moved(port, &seen) != Ok(false))?;
        self.reach(Probe::RoomAfterWait);
        Some(())
    }

    fn epoch_moved(&self, port: &Port<H>, seen: &Seen) -> Result<bool, IdError> {
        let (call, answer) = self.call(|_| (), || port.epoch_moved(seen.epoch));
        H::note(match answer {
            Ok(true) => note!(Action, "finds that the epoch has moved"),
            Ok(false) => note!(Action, "finds that the epoch has not moved"),
            Err(_) => note!(Action, "is refused an answer about the epoch"),
        });
        self.returned(|model| model.epoch_moved(&call, seen, answer));
        answer
    }

    pub(super) fn look(&self) -> Option<()> {
        let port = self.port()?;
        if let Some(seen) = self.state(|state| state.seen)
            && self.epoch_moved(&port, &seen).is_err()
        {
            let (call, answer) = self.call(|_| (), || port.has_shut_down());
            return self.returned(|model| model.has_shut_down(&call, answer).map(Some));
        }
        let (call, epoch) = self.call(|_| (), || port.epoch());
        H::note(note!(Action, "has read the epoch"));
        let seen = self.returned(|model| Ok(model.seen(&call, epoch)));
        self.state(|state| state.seen = Some(seen));
        Some(())
    }

    pub(super) fn notice(&self) -> Option<()> {
        let port = self.port()?;
        let (call, notice) = self.call(|model| model.sweeping(false), || port.next_notice());
        H::note(match notice {
            Some(_) => note!(Action, "is given a notice"),
            None => note!(Action, "is given no notice"),
        });
        self.returned(|model| {
            match notice {
                Some((id, tag)) => {
                    model.hear(Word { call, at: H::now(), id, tag: Some(tag), got: None })
                }
                None => model.found_no_more(&call, false),
            }?;
            model.swept(false);
            Ok(Some(()))
        })
    }

    pub(super) fn show_stranger(&self) -> Option<()> {
        let (port, (id, epoch)) = (self.port()?, (*STRANGERS)?);
        H::note(note!(Action, "shows another service's identity and epoch"));
        let (_, error) = self.call(|_| (), || port.epoch_moved(epoch).err());
        self.returned(|model| model.foreign(error));
        let jobs = port.into_jobs()?;
        let (_, error) = self.call(|_| (), || jobs.take_now(id).err());
        self.returned(|model| model.foreign(error).map(Some))
    }
}

fn describe(name: Item, cancels: bool, answer: Answer) -> Note {
    match answer {
        Answer::Pending => note!(Action, "is told that {} is pending", name),
        Answer::Detached => note!(Action, "has stopped waiting for {}", name),
        Answer::Got(Got::Unstarted(_)) => {
            note!(Action, "has cancelled {}, and has its input", name)
        }
        Answer::Got(_) if cancels => note!(Action, "has cancelled {}, and has its outcome", name),
        Answer::Got(Got::Output(_)) => note!(Action, "has taken the output of {}", name),
        Answer::Got(Got::Error(_)) => note!(Action, "has taken the error of {}", name),
        Answer::Got(Got::Expired(_)) => note!(Action, "is told that {} expired", name),
        Answer::Got(Got::OutOfMemory) => note!(Action, "is told that {} ran out of memory", name),
        Answer::Got(Got::Lost) => note!(Action, "is told that {} lost its worker", name),
        Answer::Refused(IdError::Gone) => note!(Action, "is told that {} is gone", name),
        Answer::Refused(IdError::Abandoned) => note!(Action, "is told that {} was abandoned", name),
        Answer::Refused(IdError::Foreign) => note!(Action, "is told that {} is foreign", name),
        Answer::Refused(IdError::Closed) => note!(Action, "asks after {}: shut down", name),
    }
}
