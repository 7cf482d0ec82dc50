//! Passes what job bodies and destructors report to the model.

use super::fixture::Fixture;
use crate::catalogue::{LabSite, Probe};
use crate::check::require;
use crate::harness::{
    BlockedCalls, Ending, Holder, JobObserver, Label, Output, Value, counted, run_job, token_note,
};
use crate::hosts::LabHost;
use crate::ledger::{Job, Part};
use crate::note::Item;
use crate::script::{Callback, Moment, Pause, Service, Work};
use crate::services::oracle::job_name;
use joggle_baselines::alloc;
use joggle_pool::{JobContext, ResourceError};

impl<H: LabHost> Fixture<H> {
    /// The operation of the pool, and with no `context` the cleanup of the retirement service.
    pub(super) fn operate(
        &self,
        input: Value,
        context: Option<&JobContext<'_>>,
    ) -> Result<Output, ResourceError> {
        run_job(&self.shared(), input, context, usize::MAX, || {
            let mut bytes = Vec::new();
            if context.is_some() && H::fires(LabSite::OutputAlloc) {
                alloc::fail_after(Some(0));
                counted(|| std::hint::black_box(&mut bytes).try_reserve_exact(1))?;
            }
            Ok(bytes)
        })
    }
}

impl<H: LabHost> JobObserver for Fixture<H> {
    type Host = H;

    fn service(&self) -> Service {
        self.service
    }

    fn name(&self, job: Job) -> Item {
        job_name(self.service, job)
    }

    fn blocked_calls(&self) -> &BlockedCalls {
        &self.blocked
    }

    fn begin(&self, job: Job, context: Option<&JobContext<'_>>) {
        self.check(|model| {
            require!(
                self.service == Service::Pool || H::role() == Some(self.service.role()),
                "R2",
                "wrong-thread",
                "A cleanup runs on a thread that is not a cleanup worker."
            );
            model.begin(H::current(), H::now(), job)?;
            context.map_or(Ok(()), |context| model.told_deadline(job, context.deadline()))
        });
    }

    fn read_token(&self, job: Job, work: Work, context: &JobContext<'_>) {
        if !work.token {
            return;
        }
        let (before, stale_before) = (H::now(), H::stale_reads().own);
        let (call, is_set) = self.call(|_| (), || context.is_cancelled());
        let is_stale = H::stale_reads().own > stale_before;
        H::note(token_note(self.name(job), is_set));
        self.returned(|model| {
            model.reached.mark(Probe::TokenIgnored, is_set && work.pause == Some(Pause::Block));
            model.token(&call, [before, H::now()], job, is_set, is_stale)
        });
        if is_set && context.deadline().is_none_or(|deadline| deadline > H::now()) {
            let (name, is_ordered) = (self.name(job), H::sees_witness());
            self.check(|_| {
                require!(
                    is_ordered,
                    "L8",
                    "token-overtakes",
                    "{name} finds its token set, and misses a write made before the cancellation."
                );
                Ok(())
            });
        }
    }

    fn call_back(&self, callback: Option<Callback>) {
        callback.and_then(|callback| match (callback, self.service) {
            (Callback::Look, _) => self.look(),
            (Callback::Add, Service::Pool) => self.submit(Work::default(), false),
            (Callback::Add, Service::Retirement) => {
                self.reserve(Some(Work::default()), false).and_then(|()| self.drop_owner(0))
            }
            // It cancels, because a drain could wait for the very job that makes this call.
            (Callback::Shutdown, _) => self.shut_down(false, None, false),
            (Callback::Drop, _) => self.drop_adapter(),
        });
    }

    fn end(&self, job: Job, ending: Ending) {
        self.model(|model| model.end(H::current(), H::now(), job, ending));
    }

    fn made(&self, job: Job, part: Part) {
        self.model(|model| model.made(job, part));
    }

    fn begin_drop(&self, label: Label) -> bool {
        let calls_back = label.work.callback.is_some_and(|callback| callback.0 != Moment::Run);
        self.check(|model| {
            model
                .reached
                .mark(Probe::DestructorCallsBack, calls_back && label.holder == Holder::Pool);
            model.begin_drop(H::current(), H::now(), label)
        });
        true
    }

    fn end_drop(&self, label: Label) {
        self.model(|model| model.end_drop(H::current(), H::now(), label.job, label.part));
    }
}
