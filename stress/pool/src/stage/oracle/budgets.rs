//! A job fails if and only if it goes over a limit or cannot have its memory, and alone (S8).

use super::entry::{Answer, Interest, Progress, WaiterKind};
use super::model::Model;
use crate::catalogue::Probe;
use crate::check::{Checked, require};
use crate::harness::Ending;
use crate::ledger::Job;
use crate::stage::workload::AwaitStyle;
use joggle_pool::ResourceError::{self, BufferTooSmall, InputOverBudget, OutOfMemory};
use joggle_pool::stage::{Reason, Scratch};

/// Judges a fallible allocation that brings what a job holds to `bytes`.
pub(crate) fn check_metered(
    bytes: u8,
    limit: u8,
    over: ResourceError,
    got: Option<ResourceError>,
) -> Checked {
    let is_right = match got {
        None => bytes <= limit,
        Some(OutOfMemory) => (1..=limit).contains(&bytes),
        Some(error) => error == over && bytes > limit,
    };
    require!(
        is_right,
        "S8",
        "wrong-budget",
        "With a budget of {limit}, a job that asked for {bytes} bytes was told: {}.",
        got.map_or("yes".to_owned(), |error| error.to_string())
    );
    Ok(())
}

/// Uses all of a job's new scratch, which must be `bytes` zeros that keep what is written to them.
pub(crate) fn check_scratch(scratch: &mut Scratch<'_>, bytes: u8) -> Checked {
    scratch.iter_mut().for_each(|byte| *byte = !*byte);
    let is_right =
        scratch.len() == usize::from(bytes) && scratch.iter().all(|&byte| byte == u8::MAX);
    require!(
        is_right,
        "S8",
        "wrong-scratch",
        "A job's scratch is not the zeros that it asked for."
    );
    Ok(())
}

impl Model {
    /// Whether the stage may need memory to take one more step with `job`.
    pub(crate) fn may_allocate(&self, job: Job) -> bool {
        matches!(self[job].kind, WaiterKind::Call(AwaitStyle::AppendTo(_))) || self.is_crowded()
    }

    /// Whether there are more waiters than the stage made records for when it started.
    pub(super) fn is_crowded(&self) -> bool {
        self.count(|entry| entry.interest == Interest::Wanted) > self.build.shape.max_jobs
    }

    pub(super) fn is_over_budget(&self, job: Job, got: Answer) -> bool {
        self[job].task.bytes.input > self.build.budget.input
            && got == Answer::Failed(Reason::Resource(InputOverBudget), Some(job))
    }

    pub(super) fn check_input_budget(&self, job: Job, got: Answer) -> Checked {
        let name = self.name(job);
        require!(
            self[job].task.bytes.input <= self.build.budget.input || self.is_over_budget(job, got),
            "S8",
            "input-over-budget",
            "The input of {name} is over its budget, and was not refused for that."
        );
        Ok(())
    }

    /// A buffer that held `zeros` zeros has had `copied` bytes put in it. Only a call that gave an
    /// output may have changed it, and then by exactly the bytes that were `due`.
    pub(crate) fn check_buffer(
        &self,
        job: Job,
        got: Answer,
        (copied, due): (usize, &[u8]),
        (buffer, zeros): (&Vec<u8>, usize),
    ) -> Checked {
        let has_output = matches!(got, Answer::Returned { ending: Ending::Output, .. });
        let (due, name) = (if has_output { due } else { &[] }, self.name(job));
        let expected = match self[job].kind {
            WaiterKind::Call(AwaitStyle::AppendTo(_)) => [&vec![0; zeros], due].concat(),
            _ => [due, &vec![0; zeros.saturating_sub(due.len())]].concat(),
        };
        require!(
            *buffer == expected && copied == due.len(),
            "S6",
            "wrong-bytes",
            "The caller's buffer does not hold what {name} handed over, and that alone."
        );
        if let WaiterKind::Call(AwaitStyle::AppendTo(room)) = self[job].kind {
            let is_exact = buffer.capacity() == zeros + due.len().max(room.into());
            require!(is_exact, "S8", "buffer-overgrown", "The buffer of {name} grew by too much.");
        }
        Ok(())
    }

    /// Whether `error` has a cause. The input comes back from a job that was not admitted.
    pub(super) fn explain(&mut self, job: Job, error: ResourceError, is_refused: bool) -> bool {
        let entry = &self[job];
        let is_tight = |room: u8| room < entry.task.bytes.output;
        let (has_cause, probe) = match (entry.progress, error, entry.kind) {
            (Progress::Ended(Ending::Failed(cause)), ..) => {
                self.reached.mark(Probe::OverBudget, error != OutOfMemory);
                return cause == error;
            }
            (Progress::Unstarted, InputOverBudget, _) => {
                (entry.task.bytes.input > self.build.budget.input && is_refused, Probe::OverBudget)
            }
            (
                Progress::Ended(Ending::Output),
                BufferTooSmall,
                WaiterKind::Call(AwaitStyle::CopyTo(room)),
            )
            | (
                Progress::Ended(Ending::Output),
                OutOfMemory,
                WaiterKind::Call(AwaitStyle::AppendTo(room)),
            ) => (is_tight(room), Probe::HandOverFailed),
            (_, OutOfMemory, kind) => {
                let is_unsent =
                    is_refused || matches!(kind, WaiterKind::Reserve | WaiterKind::Close);
                (is_unsent && self.is_crowded(), Probe::NoRecord)
            }
            _ => return false,
        };
        self.refusals += usize::from(error == OutOfMemory);
        self.reach(probe);
        has_cause
    }
}
