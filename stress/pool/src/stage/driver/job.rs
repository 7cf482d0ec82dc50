//! Passes what job bodies and destructors report to the model, and spends each job's budget.

use super::fixture::Fixture;
use crate::harness::{
    BlockedCalls, Ending, Holder, JobObserver, Label, Output, Value, counted, judge, run_job,
    token_note,
};
use crate::hosts::LabHost;
use crate::ledger::{Job, Part};
use crate::note::Item;
use crate::script::{Callback, Service, Work};
use crate::stage::oracle::{Answer, check_metered, check_scratch};
use joggle_pool::JobContext;
use joggle_pool::ResourceError::{self, OutputOverBudget, ScratchOverBudget};
use joggle_pool::stage::{CallError, Meter};
use std::sync::Arc;

/// The bytes of a job's input or output. They are never zero, which is what a buffer starts as.
pub(super) fn pattern(job: Job, length: u8) -> Vec<u8> {
    vec![(job.0 % 255) as u8 + 1; length.into()]
}

/// Makes and checks a call of the budget API that would bring the job's total to `bytes`.
pub(super) fn metered<H: LabHost, T>(
    [bytes, limit]: [u8; 2],
    over: ResourceError,
    call: impl FnOnce() -> Result<T, ResourceError>,
) -> Result<T, ResourceError> {
    let got = counted(call);
    judge::<H, _>(check_metered(bytes, limit, over, got.as_ref().err().copied()));
    got
}

impl<H: LabHost> Fixture<H> {
    /// The operation of the pool, and with no `meter` the cleanup of the retirement service.
    pub(super) fn operate(
        self: &Arc<Self>,
        input: Value,
        meter: Option<&Meter<'_>>,
    ) -> Result<Output, ResourceError> {
        let job = input.job();
        let produce = || meter.map_or(Ok(Vec::new()), |meter| self.spend(job, meter));
        run_job(self, input, meter.map(|it| &**it), self.build.budget.output.into(), produce)
    }

    pub(super) fn input(self: &Arc<Self>, job: Job) -> Value {
        Value::new(self, job, Part::Input, self.model(|model| model.task(job).work))
    }

    /// Destroys what the waiter of `job` was given, and says what that was.
    pub(super) fn unpack(&self, job: Job, answer: Result<Output, CallError<Value>>) -> Answer {
        let (value, ending) = match answer {
            Ok(Ok(output)) => (output.returned(), Ending::Output),
            Ok(Err(error)) => (error.returned(), Ending::Error),
            Err(CallError { reason, input }) => {
                return Answer::Failed(reason, input.map(|input| input.returned().job()));
            }
        };
        let bytes = pattern(job, self.model(|model| model.task(job).bytes.output));
        let is_intact = ending == Ending::Error || value.bytes == bytes;
        Answer::Returned { ending, is_own: value.job() == job && is_intact }
    }

    /// Uses the job's scratch, and makes the bytes of its output.
    fn spend(&self, job: Job, meter: &Meter<'_>) -> Result<Vec<u8>, ResourceError> {
        let task = self.model(|model| model.task(job));
        let (wanted, budget) = (task.bytes, self.build.budget);
        let (half, rest) = (wanted.scratch / 2, wanted.scratch.div_ceil(2));
        let scratch = |bytes: u8| {
            let ask = || meter.scratch(bytes.into());
            let mut scratch = metered::<H, _>([bytes, budget.scratch], ScratchOverBudget, ask)?;
            judge::<H, _>(check_scratch(&mut scratch, bytes));
            Ok::<_, ResourceError>(scratch)
        };
        // Scratch that is held at once adds up, and scratch that was dropped can be used again.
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

impl<H: LabHost> JobObserver for Fixture<H> {
    type Host = H;

    fn service(&self) -> Service {
        self.build.service
    }

    fn name(&self, job: Job) -> Item {
        self.model(|model| model.name(job))
    }

    fn blocked_calls(&self) -> &BlockedCalls {
        &self.blocked
    }

    fn begin(&self, job: Job, _: Option<&JobContext<'_>>) {
        self.check(|model| model.begin(job, H::current()));
    }

    /// A cancelled job always reads its token, so that none goes unchecked.
    fn read_token(&self, job: Job, work: Work, context: &JobContext<'_>) {
        let before = self.model(|model| model.abandonment(job));
        if work.token || before.is_some() {
            let stale_before = H::stale_reads().own;
            let (is_set, now) = (context.is_cancelled(), H::now());
            // A stale read was not ordered after the cancellation, and so may miss it.
            let before = before.filter(|_| H::stale_reads().own == stale_before);
            H::note(token_note(self.name(job), is_set));
            self.check(|model| model.token(job, before, is_set, now));
        }
    }

    fn call_back(&self, _: Option<Callback>) {
        self.use_stage();
    }

    fn end(&self, job: Job, ending: Ending) {
        self.model(|model| model.end(job, ending));
    }

    fn made(&self, job: Job, part: Part) {
        self.model(|model| model.ledger.made(job, part));
    }

    fn begin_drop(&self, Label { job, part, holder, .. }: Label) -> bool {
        self.check(|model| {
            let name = model.name(job);
            model.ledger.begin_drop(job, part).map_err(|error| error.violation("L11", |_| name))?;
            let is_discarded = holder == Holder::Pool && matches!(part, Part::Input | Part::Output);
            if is_discarded { model.discarding(job, part) } else { Ok(true) }
        })
    }

    fn end_drop(&self, label: Label) {
        self.model(|model| model.ledger.end_drop(label.job, label.part));
    }
}
