//! Jobs run on workers, hear when they are given up, and have values that are destroyed once.

use super::{Doing, Fate, Job, Model, Route, Run, Why};
use crate::oracle::{Checked, require};
use crate::probes::Probe;
use crate::workload::stage::Manner;
use joggle_engine::TaskId;
use joggle_pool::ResourceError;
use std::time::Instant;

/// How an operation or a cleanup ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::stage) enum Ending {
    Output,
    Error,
    Lost,
    Failed(ResourceError),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::stage) enum Part {
    /// A job's input, or a resource.
    Input,
    Output,
}

impl Model {
    pub(in crate::stage) fn begin(&mut self, job: Job, thread: TaskId) -> Checked {
        let (name, entry) = (self.name(job), &self[job]);
        require!(self.thread != Some(thread), "S6", "run-on-stage", "{name} runs on the stage.");
        require!(
            entry.run == Run::Unstarted && !matches!(entry.fate, Fate::Settled | Fate::Held),
            "L11",
            "run-twice",
            "{name} runs, though it has run or is the loop's."
        );
        self.entries[job.0].run = Run::Running(self.begun);
        self.begun += 1;
        Ok(())
    }

    pub(in crate::stage) fn end(&mut self, job: Job, ending: Ending) {
        self.entries[job.0].run = Run::Ended(ending);
        self.refusals += usize::from(ending == Ending::Failed(ResourceError::OutOfMemory));
        self.reached.mark(Probe::JobOutlivesStage, self.doing == Doing::Gone);
    }

    /// Why the token of `job` must be set by now, if it must.
    pub(in crate::stage) fn abandonment(&self, job: Job) -> Option<Why> {
        if let Fate::Abandoned(why) = self[job].fate { Some(why) } else { None }
    }

    /// The job has asked its token. `before` is what [`Self::abandonment`] said first.
    pub(in crate::stage) fn token(
        &self,
        job: Job,
        before: Option<Why>,
        is_set: bool,
        now: Instant,
    ) -> Checked {
        let name = self.name(job);
        if let Some(why) = before {
            require!(is_set, why.clause(), "token-clear", "{name} was given up, and not told.");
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
        matches!(self[job].fate, Fate::Leaving(_) | Fate::Abandoned(_))
            || self.halting
            || self.may_be_releasing()
    }

    pub(in crate::stage) fn made(&mut self, job: Job, part: Part) {
        self.entries[job.0].alive[part as usize] = true;
    }

    pub(in crate::stage) fn destroyed(&mut self, job: Job, part: Part) -> Checked {
        let name = self.name(job);
        let was_alive = std::mem::take(&mut self.entries[job.0].alive[part as usize]);
        require!(was_alive, "L11", "destroyed-twice", "A value of {name} was destroyed twice.");
        Ok(())
    }

    /// The pool or the stage destroys a value. Says whether it must contain a panic in that.
    pub(in crate::stage) fn discarding(&self, job: Job, part: Part) -> Checked<bool> {
        let (name, entry) = (self.name(job), &self[job]);
        require!(
            self.is_pool() || part == Part::Output,
            "R1",
            "cleanup-skipped",
            "{name} was destroyed with no cleanup."
        );
        let is_lost_in_poll = match entry.route {
            Route::Call(Manner::CopyTo(_) | Manner::AppendTo(_)) => true,
            // A close that cannot have a record queues its cleanup before it gives the error.
            Route::Close => self.is_crowded(),
            _ => false,
        };
        let is_spent = (is_lost_in_poll && self.polling == Some(job))
            || matches!(entry.run, Run::Ended(Ending::Failed(_)));
        require!(
            self.may_be_unwanted(job) || (part == Part::Output && is_spent),
            "S4",
            "value-destroyed",
            "A value of {name} was destroyed while its owner still wants it."
        );
        // An input that was never admitted is its future's own, and so is a panic in it.
        let is_the_pools = part == Part::Output || entry.route == Route::Mailbox;
        Ok(is_the_pools && matches!(entry.fate, Fate::Leaving(_) | Fate::Abandoned(_)) && !is_spent)
    }

    /// At the end of a run, when the stage and the service are gone.
    pub(in crate::stage) fn check_nothing_remains(&self) -> Checked {
        for (job, entry) in self.jobs() {
            let (name, is_gone) = (self.name(job), entry.alive == [false; 2]);
            require!(is_gone, "L11", "value-leaked", "A value of {name} was never destroyed.");
        }
        Ok(())
    }
}
