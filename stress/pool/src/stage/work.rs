//! The operation that every job runs, which is also every cleanup.

use super::lane::Lane;
use super::oracle::{Ending, Job, Part, check_metered, check_scratch};
use super::value::{Output, Value, pattern};
use crate::harness::{check_unlocked, counted, judge};
use crate::hosts::LabHost;
use crate::note::note;
use crate::sites::LabSite;
use crate::workload::stage::Task;
use joggle_baselines::alloc::{self, Mode};
use joggle_pool::ResourceError::{self, OutputOverBudget, ScratchOverBudget};
use joggle_pool::stage::Meter;
use std::panic::resume_unwind;
use std::sync::Arc;

/// Makes a call of the budget API, which brings what the job holds to `bytes` of `limit`.
pub(super) fn metered<H: LabHost, T>(
    [bytes, limit]: [u8; 2],
    over: ResourceError,
    call: impl FnOnce() -> Result<T, ResourceError>,
) -> Result<T, ResourceError> {
    let got = counted(call);
    judge::<H, _>(check_metered(bytes, limit, over, got.as_ref().err().copied()));
    got
}

impl<H: LabHost> Lane<H> {
    /// A cleanup has no `meter`.
    pub(super) fn operate(
        self: &Arc<Self>,
        input: Value<H>,
        meter: Option<&Meter<'_>>,
    ) -> Result<Output<H>, ResourceError> {
        let _masked = alloc::enter(Mode::Masked);
        let (job, thread, service) = (input.job, H::current(), self.build.service);
        let (name, task) = self.model(|model| (model.name(job), model.task(job)));
        H::note(service.pick(note!(Action, "runs {}", name), note!(Action, "cleans {}", name)));
        judge::<H, _>(check_unlocked::<H>("An operation"));
        self.check(|model| model.begin(job, thread));
        input.back();
        self.gate.pause::<H>(task.work.pause, name);
        if let Some(meter) = meter {
            self.ask_token(job, task, meter);
        }
        if H::fires(service.pick(LabSite::OperationPanic, LabSite::CleanupPanic)) {
            self.model(|model| model.end(job, Ending::Lost));
            resume_unwind(Box::new(()));
        }
        let bytes = meter.map_or(Ok(Vec::new()), |meter| self.spend(job, task, meter));
        let ending = match &bytes {
            Err(error) => Ending::Failed(*error),
            Ok(bytes) if bytes.len() > self.build.budget.output.into() => {
                Ending::Failed(OutputOverBudget)
            }
            Ok(_) if task.work.error => Ending::Error,
            Ok(_) => Ending::Output,
        };
        H::note(note!(Action, "returns from {}", name));
        let output = bytes.map(|bytes| self.value(job, Part::Output, bytes));
        self.model(|model| model.end(job, ending));
        output.map(|output| if task.work.error { Err(output) } else { Ok(output) })
    }

    /// A job that has been given up always asks, so that no such job goes unchecked.
    fn ask_token(&self, job: Job, task: Task, meter: &Meter<'_>) {
        let before = self.model(|model| model.abandonment(job));
        if task.work.token || before.is_some() {
            let (is_set, now) = (meter.is_cancelled(), H::now());
            H::note(match is_set {
                true => note!(Action, "finds the token of {} set", self.name(job)),
                false => note!(Action, "finds the token of {} clear", self.name(job)),
            });
            self.check(|model| model.token(job, before, is_set, now));
        }
    }

    /// Uses the job's scratch, and makes the bytes of its output.
    fn spend(&self, job: Job, task: Task, meter: &Meter<'_>) -> Result<Vec<u8>, ResourceError> {
        let (wanted, budget) = (task.bytes, self.build.budget);
        let (half, rest) = (wanted.scratch / 2, wanted.scratch.div_ceil(2));
        let scratch = |bytes: u8| {
            let ask = || meter.scratch(bytes.into());
            let mut scratch = metered::<H, _>([bytes, budget.scratch], ScratchOverBudget, ask)?;
            judge::<H, _>(check_scratch(&mut scratch, bytes));
            Ok::<_, ResourceError>(scratch)
        };
        // What is held at once adds up, and what is dropped can be had again.
        let first = scratch(half)?;
        let all = [wanted.scratch, budget.scratch];
        drop((metered::<H, _>(all, ScratchOverBudget, || meter.charge(rest.into()))?, first));
        drop(scratch(wanted.scratch)?);

        let bytes = pattern(job, wanted.output);
        if task.unmetered {
            return Ok(bytes);
        }
        // A job's buffers add up too.
        let (half, rest) = (wanted.output / 2, wanted.output.div_ceil(2));
        for (total, more) in [(half, half), (wanted.output, rest)] {
            let copy = || meter.copy_output(&bytes[..more.into()]);
            metered::<H, _>([total, budget.output], OutputOverBudget, copy)?;
        }
        Ok(bytes)
    }
}
