//! Jobs run on workers, hear when they are given up, and have values that are destroyed once.

use super::entry::{CancelCause, Interest, LoopState, Progress, WaiterKind};
use super::model::Model;
use crate::catalogue::Probe;
use crate::check::{Checked, require};
use crate::harness::Ending;
use crate::ledger::{Job, Part};
use crate::stage::workload::AwaitStyle;
use joggle_engine::TaskId;
use joggle_pool::ResourceError;
use std::time::Instant;

impl Model {
    pub(crate) fn begin(&mut self, job: Job, thread: TaskId) -> Checked {
        let (name, entry) = (self.name(job), &self[job]);
        require!(self.thread != Some(thread), "S6", "run-on-stage", "{name} runs on the stage.");
        let is_given_back = matches!(entry.interest, Interest::Settled | Interest::Held);
        require!(!is_given_back, "L11", "run-twice", "{name} runs, though the loop has it.");
        self.ledger.begin_run(job).map_err(|error| error.violation("L11", |_| name))?;
        self.entries[job.0].progress = Progress::Running(self.begun);
        self.begun += 1;
        Ok(())
    }

    pub(crate) fn end(&mut self, job: Job, ending: Ending) {
        self.entries[job.0].progress = Progress::Ended(ending);
        self.refusals += usize::from(ending == Ending::Failed(ResourceError::OutOfMemory));
        self.reached.mark(Probe::JobOutlivesStage, self.loop_state == LoopState::Gone);
    }

    /// Why the token of `job` must be set by now, if it must.
    pub(crate) fn abandonment(&self, job: Job) -> Option<CancelCause> {
        if let Interest::Abandoned(cause) = self[job].interest { Some(cause) } else { None }
    }

    /// The job has read its token. `before` is what [`Self::abandonment`] said just before that.
    pub(crate) fn token(
        &self,
        job: Job,
        before: Option<CancelCause>,
        is_set: bool,
        now: Instant,
    ) -> Checked {
        let name = self.name(job);
        if let Some(cause) = before {
            require!(is_set, cause.clause(), "token-clear", "{name} was given up, and not told.");
        }
        require!(
            !is_set || self.may_be_unwanted(job) || self[job].deadline.is_some_and(|at| at <= now),
            "S4",
            "token-set",
            "{name} was told to stop while its owner still wants it."
        );
        Ok(())
    }

    fn may_be_unwanted(&self, job: Job) -> bool {
        matches!(self[job].interest, Interest::Leaving(_) | Interest::Abandoned(_))
            || self.halting
            || self.may_be_releasing()
    }

    /// The pool or the stage destroys a value. Says whether it must contain a panic in that.
    pub(crate) fn discarding(&self, job: Job, part: Part) -> Checked<bool> {
        let (name, entry) = (self.name(job), &self[job]);
        require!(
            self.is_pool() || part == Part::Output,
            "R1",
            "cleanup-skipped",
            "{name} was destroyed with no cleanup."
        );
        let is_lost_in_poll = match entry.kind {
            WaiterKind::Call(AwaitStyle::CopyTo(_) | AwaitStyle::AppendTo(_)) => true,
            // A close that cannot have a record queues its cleanup before it gives the error.
            WaiterKind::Close => self.is_crowded(),
            _ => false,
        };
        let is_spent = (is_lost_in_poll && self.polling == Some(job))
            || matches!(entry.progress, Progress::Ended(Ending::Failed(_)));
        require!(
            self.may_be_unwanted(job) || (part == Part::Output && is_spent),
            "S4",
            "value-destroyed",
            "A value of {name} was destroyed while its owner still wants it."
        );
        // A future drops an input that was never admitted, and need not contain a panic in that.
        let is_the_pools = part == Part::Output || entry.kind == WaiterKind::Mailbox;
        Ok(is_the_pools
            && matches!(entry.interest, Interest::Leaving(_) | Interest::Abandoned(_))
            && !is_spent)
    }

    /// The last check of a run, when the stage and the service are gone.
    pub(crate) fn check_nothing_remains(&self) -> Checked {
        self.ledger.check_empty().map_err(|error| error.violation("L11", |job| self.name(job)))
    }
}
