//! What a waiter may do: submit, take and cancel.

use super::identity::{CapacityEpoch, JobId, OwnerTag};
use super::limits::Limits;
use super::outcome::{Cancelled, Completion, IdError, Notice, Outcome, Refusal, Refused};
use super::shared::Shared;
use super::table::Audience;
use crate::failpoint::Site;
use crate::host::{Host, Os};
use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

/// What a job carries beside its input.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct SubmitOptions {
    /// From this moment a queued job expires and a running one has its token set (L9).
    pub deadline: Option<Instant>,
    /// Comes back with the job's [`Notice`] or [`Completion`].
    pub owner: OwnerTag,
}

/// Submits, takes and cancels jobs from any thread. No method waits for a worker or a free slot.
///
/// A job holds its slot until it is taken or cancelled, so do one or the other for each.
pub struct Handle<I: Send, O: Send, H: Host = Os> {
    pub(super) shared: Arc<Shared<I, O, H>>,
}

impl<I: Send, O: Send, H: Host> Handle<I, O, H> {
    /// Queues a job, or gives the input back.
    pub fn submit(&self, input: I) -> Result<JobId, Refused<I>> {
        self.submit_with(input, SubmitOptions::default())
    }

    /// Queues a job with a deadline or a tag, or gives the input back.
    pub fn submit_with(&self, input: I, options: SubmitOptions) -> Result<JobId, Refused<I>> {
        self.submit_for(Audience::Direct, input, options)
    }

    pub(crate) fn submit_for(
        &self,
        audience: Audience,
        input: I,
        options: SubmitOptions,
    ) -> Result<JobId, Refused<I>> {
        self.shared.transition(Site::Submit, |table| match table.reserve() {
            Ok(id) => {
                table.enqueue(id, input, Some((audience, options.owner)), options.deadline);
                Ok(id)
            }
            Err(reason) => Err(Refused { input, reason }),
        })
    }

    /// Queues inputs from the front of `inputs` in one transition, and appends their identities to
    /// `ids`. On a refusal the rest stay in `inputs`. Allocates only if `ids` is too small.
    pub fn submit_batch(
        &self,
        inputs: &mut VecDeque<I>,
        options: SubmitOptions,
        ids: &mut Vec<JobId>,
    ) -> Result<(), Refusal> {
        let waiter = Some((Audience::Direct, options.owner));
        ids.reserve(inputs.len().min(self.limits().max_jobs));
        self.shared.transition(Site::Submit, |table| {
            while let Some(input) = inputs.pop_front() {
                match table.reserve() {
                    Ok(id) => {
                        table.enqueue(id, input, waiter, options.deadline);
                        ids.push(id);
                    }
                    Err(reason) => {
                        inputs.push_front(input);
                        return Err(reason);
                    }
                }
            }
            Ok(())
        })
    }

    /// Takes a job's outcome and frees its slot, or says that it has not ended yet.
    pub fn take_now(&self, id: JobId) -> Result<Poll<Outcome<I, O>>, IdError> {
        self.shared.transition(Site::Take, |table| table.take(id))
    }

    /// Takes up to `most` completed jobs in one transition, and appends them to `completions`. Jobs
    /// that a [stage](crate::stage) submitted are left to it. Allocates only if `completions` is
    /// too small.
    pub fn take_batch(&self, most: usize, completions: &mut Vec<Completion<I, O>>) {
        completions.reserve(most.min(self.limits().max_jobs));
        self.shared.transition(Site::Take, |table| {
            completions.extend(std::iter::from_fn(|| table.take_any()).take(most));
        });
    }

    /// Names the oldest completed job that has not been named before, and leaves it to be taken.
    /// Jobs that a [stage](crate::stage) submitted are left to it.
    pub fn next_notice(&self) -> Option<Notice> {
        self.shared.transition(Site::Notice, |table| table.notice(Audience::Direct))
    }

    /// All that a stage's turn needs, in one transition: expires overdue jobs, and passes up to
    /// `most` of the stage's notices to `record`, which runs under the lock. Gives their number, or
    /// `None` if the service has shut down.
    pub(crate) fn collect_for_stage(
        &self,
        most: usize,
        record: impl FnMut(Notice),
    ) -> Option<usize> {
        self.shared.transition(Site::Notice, |table| {
            table.expire(H::now);
            let notices = std::iter::from_fn(|| table.notice(Audience::Stage));
            let count = notices.take(most).map(record).count();
            (!table.has_shut_down()).then_some(count)
        })
    }

    /// Ends the caller's interest in a job, and gives back whatever there is to give (L8).
    pub fn cancel(&self, id: JobId) -> Result<Cancelled<I, O>, IdError> {
        self.shared.transition(Site::Cancel, |table| {
            let cancelled = table.cancel(id)?;
            if let Cancelled::Running = cancelled {
                self.shared.set_token(id, true);
            }
            Ok(cancelled)
        })
    }

    /// Completes every overdue queued job as expired, and says how many there were. An event loop
    /// calls this at [`next_deadline`](Self::next_deadline), in case every worker is stuck.
    pub fn expire(&self) -> usize {
        self.shared.transition(Site::Expire, |table| table.expire(H::now))
    }

    /// The earliest deadline of a queued job. A submission that makes it earlier publishes a wake.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.shared.inspect(|table| table.next_deadline())
    }

    /// The current epoch.
    pub fn epoch(&self) -> CapacityEpoch {
        self.shared.inspect(|table| table.epoch())
    }

    /// Whether a slot has been freed since `seen`. Once admission has closed there is no point in
    /// waiting for one, and the answer is [`IdError::Closed`].
    pub fn epoch_moved(&self, seen: CapacityEpoch) -> Result<bool, IdError> {
        self.shared.inspect(|table| table.epoch_moved(seen))
    }

    /// Whether every waiter has been detached, so that no notice will ever come again (L12).
    pub fn has_shut_down(&self) -> bool {
        self.shared.inspect(|table| table.has_shut_down())
    }

    /// The limits that the service was opened with.
    pub fn limits(&self) -> Limits {
        self.shared.limits
    }

    /// Whether the caller is a forked child, in which destructors must leave the service alone.
    pub(crate) fn is_forked(&self) -> bool {
        self.shared.is_forked()
    }
}

impl<I: Send, O: Send, H: Host> Clone for Handle<I, O, H> {
    fn clone(&self) -> Self {
        Self { shared: Arc::clone(&self.shared) }
    }
}

impl<I: Send, O: Send, H: Host> fmt::Debug for Handle<I, O, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").field("limits", &self.limits()).finish_non_exhaustive()
    }
}
