//! Judges a call as it returns.

use super::{Ban, Checked, Entry, Oracle, Pending, Phase, Stop, clause};
use crate::ledger::{Job, Part};
use crate::print::{self, name};
use joggle_abi::pool::{Answer, Call, JobNumber, Promise};
use joggle_engine::Violation;

impl Oracle {
    /// Whether a shutdown or a drop joins, drains and discards.
    fn terms_of(&self, stop: Call) -> [bool; 3] {
        use Promise::*;
        let promises = match stop {
            Call::Drop => [DropJoins, DropDrains, DropDiscards],
            _ => [ShutDownJoins, ShutDownDrains, ShutDownDiscards],
        };
        promises.map(|promise| self.profile.promises(promise))
    }

    /// A call begins. Gives the number by which to end it.
    pub(crate) fn begin_call(&mut self, call: Call) -> u64 {
        let began = self.tick();
        let found_pool_at_rest = std::mem::take(&mut self.is_at_rest);
        self.pending.iter_mut().for_each(|other| other.found_pool_at_rest = false);
        match call {
            Call::Submit(job) => {
                self.ledger.made(Job(job.into()), Part::Input);
                *self.job(job) =
                    Entry { phase: Phase::Waiting, submitted: began, ..Entry::default() };
            }
            Call::Cancel(job) => self.job(job).is_cancel_asked = true,
            Call::ShutDown | Call::Drop => {
                let [_, drains, discards] = self.terms_of(call);
                // A drop may discard what a shutdown that did not wait has left.
                if self.stop.is_none_or(|earlier| earlier.drains && !drains) {
                    self.stop = Some(Stop { call, drains, discards });
                }
            }
            _ => {}
        }
        self.pending.push(Pending {
            call,
            began,
            injected: self.injected,
            found_pool_at_rest,
            is_blocked: false,
            is_overtaken: false,
        });
        began
    }

    /// The adapter lacks the method, so the call does nothing.
    pub(crate) fn note_missing(&mut self, call: Call) {
        self.profile.note_missing(call);
        self.stop.take_if(|stop| stop.call == call);
    }

    /// A call returns, to a job if `is_by_job`. Gives the jobs whose work the caller must now see.
    pub(crate) fn end_call(
        &mut self,
        began: u64,
        answer: Answer,
        is_by_job: bool,
    ) -> Result<Vec<JobNumber>, Violation> {
        let now = self.tick();
        let place = self.pending.iter().position(|it| it.began == began).expect("it has begun");
        let pending = self.pending.remove(place);
        let call = pending.call;
        if let Call::Wait(job) | Call::Cancel(job) | Call::Detach(job) = call {
            self.job(job).has_handle = false;
        }
        if answer != Answer::Yes {
            self.check_failure(&pending, answer)?;
        }
        let mut awaited = Vec::new();
        match (call, answer) {
            _ if !self.profile.supports(call) => {}
            (Call::Submit(job), Answer::Yes) => {
                (self.job(job).accepted, self.job(job).has_handle) = (Some(now), true);
                self.check_discard(job)?;
            }
            (Call::Submit(job), _) => self.ban(job, Ban::Refused)?,
            (Call::Cancel(job), Answer::Yes) => self.ban(job, Ban::Cancelled)?,
            _ if self.is_broken_by_panic() => {}
            (Call::Wait(job), _) => awaited.push(job),
            (Call::WaitIdle, Answer::Yes) => {
                let is_before = |job: &Entry| job.accepted.is_some_and(|it| it < began);
                awaited.extend(self.find_all(|job| is_before(job) && !job.is_cancel_asked));
                for other in self.pending.iter_mut().filter(|it| it.call == Call::WaitIdle) {
                    other.is_overtaken |= other.is_blocked && pending.is_blocked;
                }
            }
            (Call::ShutDown | Call::Drop, Answer::Yes) if !is_by_job && self.terms_of(call)[0] => {
                self.joined_by = Some(call);
                let is_covered = |job: &Entry| match job.start {
                    Some(is_on_worker) => is_on_worker,
                    None => job.accepted.is_some(),
                };
                awaited.extend(self.find_all(is_covered));
            }
            _ => {}
        }
        awaited.iter().try_for_each(|&job| self.check_over(job, call))?;
        Ok(awaited)
    }

    /// The complaint about a call that has waited for a job, but not synchronised with it.
    pub fn unordered(call: Call, job: JobNumber) -> Violation {
        let (call, job) = (print::call(call), name(job));
        let message = format!(
            "{call} returned without synchronising with job {job}, so reading what the job wrote \
             would be a data race."
        );
        Violation::new(clause::WAIT, "unsynchronised", message)
    }

    fn ban(&mut self, number: JobNumber, ban: Ban) -> Checked {
        let job = self.job(number);
        job.ban.get_or_insert(ban);
        job.start.map_or(Ok(()), |_| Err(ban.broken_by(number)))
    }

    /// `call` has returned, which says that the job has ended or will never start.
    fn check_over(&mut self, number: JobNumber, call: Call) -> Checked {
        let job = self.jobs[usize::from(number)];
        let state = match job.phase {
            Phase::Running { .. } => "is running",
            Phase::Waiting if self.is_owed(&job) => "has not started",
            Phase::Waiting => return self.ban(number, Ban::Outwaited(call)),
            _ => return Ok(()),
        };
        let is_stop = matches!(call, Call::ShutDown | Call::Drop);
        let message = format!("{} returned, and job {} {state}.", print::call(call), name(number));
        let clause = if is_stop { clause::SHUTDOWN } else { clause::WAIT };
        Err(Violation::new(clause, "returned-early", message))
    }

    /// Fails unless the call had a reason to panic or to say no.
    fn check_failure(&self, pending: &Pending, answer: Answer) -> Checked {
        let has_panicked = answer == Answer::Panicked;
        let had_fault = self.injected.failures > pending.injected.failures;
        let is_excused = self.is_broken_by_panic()
            || match pending.call {
                Call::Start(_) => had_fault,
                Call::Submit(_) if had_fault || self.stop.is_some() => true,
                // A pool that is not empty may be full.
                Call::Submit(_) => !has_panicked && !pending.found_pool_at_rest,
                Call::Wait(job) => {
                    let job = &self.jobs[usize::from(job)];
                    job.has_panicked || job.start.is_none()
                }
                _ => !has_panicked,
            };
        let (cause, what) = match (has_panicked, pending.call) {
            _ if is_excused => return Ok(()),
            (true, _) => ("call-panicked", "panicked"),
            (false, Call::Start(_)) => ("start-failed", "failed"),
            (false, _) => ("empty-pool-refused", "was refused by an empty pool"),
        };
        let when =
            if had_fault { "under a fault" } else { "though no fault struck during the call" };
        let message = format!("{} {what}, {when}.", print::call(pending.call));
        Err(Violation::new(clause::AVAILABLE, cause, message))
    }
}
