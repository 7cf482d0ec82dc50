//! The operation that every job runs, which is also every cleanup.

use super::side::Side;
use super::value::{Keeper, Label, Output, Value};
use crate::harness::{check_unlocked, counted, judge};
use crate::hosts::LabHost;
use crate::note::note;
use crate::oracle::{Checked, Ending, Job, Part, require};
use crate::probes::Probe;
use crate::sites::LabSite;
use crate::workload::{Callback, Moment, Pause, Service, Work};
use joggle_baselines::alloc::{self, Mode};
use joggle_pool::{JobContext, ResourceError};

/// Tells the model how a call ended, even if that is by a panic.
struct Running<'a, H: LabHost> {
    side: &'a Side<H>,
    job: Job,
    ending: Ending,
}

impl<H: LabHost> Drop for Running<'_, H> {
    fn drop(&mut self) {
        self.side.model(|model| {
            if let Ending::Output | Ending::Error = self.ending {
                model.made(self.job, Part::Output);
            }
            model.end(H::current(), H::now(), self.job, self.ending);
        });
    }
}

impl<H: LabHost> Side<H> {
    /// A cleanup has no `context`.
    pub(super) fn operate(
        &self,
        input: Value,
        context: Option<&JobContext<'_>>,
    ) -> Result<Output, ResourceError> {
        let _masked = alloc::enter(Mode::Masked);
        let Label { job, work, .. } = input.label;
        let name = self.name(job);
        H::note(
            self.service.pick(note!(Action, "runs {}", name), note!(Action, "cleans {}", name)),
        );
        judge::<H, _>(self.check_place());
        self.check(|model| {
            model.begin(H::current(), H::now(), job)?;
            context.map_or(Ok(()), |context| model.told_deadline(job, context.deadline()))
        });
        let mut running = Running { side: self, job, ending: Ending::Lost };
        // A panic destroys it while unwinding, when a second one would abort.
        let input = input.kept_by(Keeper::Lab);

        self.gate.pause::<H>(work.pause, name);
        if let Some(context) = context.filter(|_| work.token) {
            self.ask_token(job, work, context);
        }
        if let Some((Moment::Run, callback)) = work.callback {
            self.call_back(callback);
        }
        if H::fires(self.service.pick(LabSite::OperationPanic, LabSite::CleanupPanic)) {
            self.panic(job, 0);
        }
        drop(input.kept_by(Keeper::Operation));

        if context.is_some() && H::fires(LabSite::OutputAlloc) {
            alloc::fail_after(Some(0));
            running.ending = Ending::OutOfMemory;
            counted(|| std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(1))?;
        }
        running.ending = if work.error { Ending::Error } else { Ending::Output };
        H::note(note!(Action, "returns from {}", name));
        let output = self.value(job, Part::Output, work);
        Ok(if work.error { Err(output) } else { Ok(output) })
    }

    fn check_place(&self) -> Checked {
        require!(
            self.service == Service::Pool || H::role() == Some(self.service.role()),
            "R2",
            "wrong-thread",
            "A cleanup runs on a thread that is not a cleanup worker."
        );
        check_unlocked::<H>("An operation")
    }

    fn ask_token(&self, job: Job, work: Work, context: &JobContext<'_>) {
        let before = H::now();
        let (call, is_set) = self.call(|_| (), || context.is_cancelled());
        H::note(match is_set {
            true => note!(Action, "finds the token of {} set", self.name(job)),
            false => note!(Action, "finds the token of {} clear", self.name(job)),
        });
        self.returned(|model| {
            model.reached().mark(Probe::TokenIgnored, is_set && work.pause == Some(Pause::Block));
            model.token(&call, [before, H::now()], job, is_set)
        });
    }

    /// A job, or the destructor of one of its values, calls its own service.
    pub(super) fn call_back(&self, callback: Callback) -> Option<()> {
        match (callback, self.service) {
            (Callback::Look, _) => self.look(),
            (Callback::Add, Service::Pool) => self.submit(Work::default(), false),
            (Callback::Add, Service::Retirement) => {
                self.reserve(Some(Work::default()), false).and_then(|()| self.drop_owner(0))
            }
            // A drain could wait for the very job that this is part of.
            (Callback::Shutdown, _) => self.shut_down(false, None, false),
            (Callback::Drop, _) => self.drop_adapter(),
        }
    }
}
