//! Makes each call of the real lifecycle and of the model, and compares the answers.

use super::model::{Model, Record, State};
use super::script::{Bare, Call};
use crate::catalogue::Extent;
use crate::check::{Checked, require};
use crate::drills::support::{advance, expect, granted, job_item, scatter};
use crate::harness::{counted, judge, without_allocating};
use crate::hosts::{LabHost, Sim};
use crate::note::{Shown, note};
use crate::script::{Time, unroll};
use joggle_engine::Violation;
use joggle_pool::host::Host;
use joggle_pool::{
    Cancelled, CapacityEpoch, Completion, IdError, JobError, JobId, Leftover, Lifecycle, Limits,
    Notify, OpenError, Outcome, OwnerTag, Refusal, RunningJobCompletion, SubmitOptions,
};
use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::task::Poll;

thread_local! {
    static WAKES: Cell<usize> = const { Cell::new(0) };
    /// How many [`Value`]s and [`Payload`]s exist.
    static ALIVE: Cell<usize> = const { Cell::new(0) };
    /// How many more values panic when they are dropped, and the length of the next one's chain.
    static PANICS: Cell<(u8, u8)> = const { Cell::new((0, 0)) };
}

/// A job's input and its output. The number is the job's position in the model.
#[derive(Debug, PartialEq)]
struct Value(usize);

fn value(job: usize) -> Value {
    ALIVE.set(ALIVE.get() + 1);
    Value(job)
}

impl Drop for Value {
    fn drop(&mut self) {
        ALIVE.set(ALIVE.get() - 1);
        if let (left @ 1.., chain) = PANICS.get() {
            PANICS.set((left - 1, 0));
            panic_with(chain);
        }
    }
}

/// The payload of a panic, which panics again when dropped unless its number is 0.
struct Payload(u8);

fn panic_with(chain: u8) {
    ALIVE.set(ALIVE.get() + 1);
    resume_unwind(Box::new(Payload(chain)));
}

impl Drop for Payload {
    fn drop(&mut self) {
        ALIVE.set(ALIVE.get() - 1);
        self.0.checked_sub(1).into_iter().for_each(panic_with);
    }
}

struct CountingNotifier;

impl Notify for CountingNotifier {
    fn notify(&self) {
        WAKES.set(WAKES.get() + 1);
    }
}

struct Comparison {
    guards: Vec<(usize, RunningJobCompletion<Value, Value, Sim>)>,
    real: Lifecycle<Value, Value, Sim>,
    model: Model,
    first_epoch: CapacityEpoch,
}

pub(crate) fn run_bare(bare: &Bare) -> Checked {
    WAKES.set(0);
    ALIVE.set(0);
    PANICS.set((0, 0));
    let (workers, slots) = (bare.max_workers as usize, bare.max_jobs as usize);
    let opened =
        counted(|| Lifecycle::open(Limits::new(workers, slots), Arc::new(CountingNotifier)));
    let mut limits = [("max_workers", workers), ("max_jobs", slots)].into_iter();
    let wrong = limits.find(|limit| [0, u32::MAX as usize].contains(&limit.1));
    let due = wrong.map(|(limit, value)| OpenError::OutOfRange { limit, value });
    expect("M6", "The error of opening", opened.as_ref().err(), due.as_ref())?;
    let Ok(real) = opened else { return Ok(()) };
    Sim::measure(Extent::Slots, slots as u64);

    let first_epoch = real.epoch();
    let mut both = Comparison { guards: Vec::new(), real, model: Model::default(), first_epoch };
    for call in unroll(&bare.calls) {
        judge::<Sim, _>(both.perform(call));
    }
    Sim::measure(Extent::Jobs, both.model.jobs.len() as u64);
    Sim::note(note!(Action, "drops the lifecycle, and the first few destructors panic"));
    PANICS.set((4, bare.payload_chain));
    drop(both);
    let alive = ALIVE.get();
    require!(alive == 0, "L11", "value-leaked", "{alive} values outlive the lifecycle.");
    Ok(())
}

/// The position that is `back` from the last of `length`, going round.
fn recent(back: u8, length: usize) -> Option<usize> {
    Some(length.checked_sub(1)? - usize::from(back) % length)
}

/// Calls the pool where it may not allocate (L14).
fn call<R>(call: impl FnOnce() -> R) -> R {
    without_allocating::<Sim, _>(call)
}

impl Comparison {
    fn perform(&mut self, step: Call) -> Checked {
        let (seen, epoch, deadline) =
            (self.model.visible, self.real.epoch(), self.model.next_deadline());
        let count = self.model.jobs.len();
        self.model.calls += 1;
        match step {
            Call::Submit { deadline } => self.submit(deadline)?,
            Call::SubmitScattered => self.submit(Some(Time::Ticks(scatter(count, 256) as u8)))?,
            Call::SubmitBatch { count, deadline } => self.submit_batch(count, deadline)?,
            Call::Claim => self.claim()?,
            Call::Finish { back, lost } => _ = self.finish(back, lost),
            Call::Take(back) if let Some(job) = recent(back, count) => self.take(job)?,
            Call::TakeBatch(most) => self.take_batch(most)?,
            Call::Notice => self.notice()?,
            Call::Cancel(back) if let Some(job) = recent(back, count) => self.cancel(job)?,
            Call::CancelScattered if count > 0 => self.cancel(scatter(self.model.calls, count))?,
            Call::Take(_) | Call::Cancel(_) | Call::CancelScattered | Call::Repeat(_) => {}
            Call::Expire => {
                Sim::note(note!(Action, "expires overdue jobs"));
                let due = self.model.expire(Sim::now());
                expect("L9", "The number that expired", call(|| self.real.expire()), due)?;
            }
            Call::Tick => advance(Time::Ticks(1)),
            Call::Advance(time) => advance(time),
            Call::Foreign => self.foreign()?,
            Call::Close => {
                Sim::note(note!(Action, "closes the lifecycle"));
                self.model.visible.is_closed = true;
                call(|| self.real.close());
            }
            Call::CancelAll => self.cancel_all()?,
        }
        let (visible, next) = (self.model.visible, self.model.next_deadline());
        let has_moved = visible.freed != seen.freed;
        expect("L4", "Whether the epoch moved", self.real.epoch() != epoch, has_moved)?;
        if has_moved {
            let due = if visible.is_closed { Err(IdError::Closed) } else { Ok(true) };
            for earlier in [epoch, self.first_epoch] {
                expect("L4", "`epoch_moved`", self.real.epoch_moved(earlier), due)?;
            }
        }
        let is_right = self.real.next_deadline() == next;
        require!(is_right, "L9", "wrong-deadline", "The next deadline is not the earliest.");
        let is_nearer = next.is_some_and(|next| deadline.is_none_or(|earlier| next < earlier));
        let (is_news, has_woken) = (visible != seen || is_nearer, WAKES.take() > 0);
        require!(has_woken || !is_news, "A4", "lost-wake", "A change published no wake.");
        require!(is_news || !has_woken, "M2", "wake-for-nothing", "A wake followed no change.");
        Sim::measure(Extent::JobsAtOnce, self.model.held() as u64);
        // However many jobs come later, the first one's identity must never name one of them.
        if self.model.jobs.len() > count && self.model.jobs[0].state == State::Gone {
            self.take(0)?;
        }
        self.guards.iter().rev().take(4).try_for_each(|guard| self.check_token(guard))
    }

    fn check_token(
        &self,
        (job, guard): &(usize, RunningJobCompletion<Value, Value, Sim>),
    ) -> Checked {
        let (record, context) = (&self.model.jobs[*job], guard.context());
        let is_overdue = record.deadline.is_some_and(|deadline| deadline <= Sim::now());
        let is_own = context.deadline() == record.deadline;
        require!(is_own, "L9", "wrong-deadline", "A job is told a deadline that is not its own.");
        let is_due = record.state == State::Abandoned || is_overdue;
        expect("L8", "A running job's token", context.is_cancelled(), is_due)
    }

    fn options(&self, deadline: Option<Time>) -> SubmitOptions {
        let deadline = deadline.map(|time| time.deadline::<Sim>(Sim::now()));
        // The tags use all 64 bits, and the first is the default.
        let owner = OwnerTag((self.model.jobs.len() as u64).wrapping_mul(0xfedc_ba98_7654_3211));
        SubmitOptions { deadline, owner }
    }

    /// How many more jobs must be admitted, and why the one after that must not be.
    fn room(&self) -> (usize, Refusal) {
        match self.model.visible.is_closed {
            true => (0, Refusal::Closed),
            false => {
                let free = self.real.limits().max_jobs() - self.model.held();
                (free, Refusal::Saturated(self.real.epoch()))
            }
        }
    }

    fn submit(&mut self, deadline: Option<Time>) -> Checked {
        let (job, options, (room, reason)) =
            (self.model.jobs.len(), self.options(deadline), self.room());
        Sim::note(
            note!(Action, "submits {}", job_item(job))
                .with(Shown::due(options.deadline, Sim::now())),
        );
        let input = value(job);
        match call(|| self.real.submit_with(input, options)) {
            Ok(id) if room > 0 => self.model.admit(id, options),
            Err(it) if room == 0 && it.reason == reason && it.input.0 == job => Ok(()),
            _ => Err(wrong_refusal(room, reason)),
        }
    }

    fn submit_batch(&mut self, count: usize, deadline: Option<Time>) -> Checked {
        let (first, options, (room, reason)) =
            (self.model.jobs.len(), self.options(deadline), self.room());
        Sim::note(note!(Action, "submits a batch").with(Shown::Count(count, "jobs")));
        let mut inputs: VecDeque<_> = (first..first + count).map(value).collect();
        // The list is not empty, to show that the new identities are appended.
        let mut ids: Vec<_> = self.model.jobs.last().map(|last| last.id).into_iter().collect();
        let (earlier, admitted) = (ids.len(), count.min(room));
        let answer = self.real.submit_batch(&mut inputs, options, &mut ids);
        if answer.err() != (count > room).then_some(reason)
            || ids.len() != earlier + admitted
            || !inputs.iter().map(|input| input.0).eq(first + admitted..first + count)
        {
            return Err(wrong_refusal(room, reason));
        }
        ids[earlier..].iter().try_for_each(|&id| self.model.admit(id, options))
    }

    fn claim(&mut self) -> Checked {
        Sim::note(note!(Action, "claims a job"));
        self.model.expire(Sim::now());
        let has_worker = self.guards.len() < self.real.limits().max_workers();
        let due = self.model.queue.first().copied().filter(|_| has_worker);
        let claimed = call(|| self.real.claim().map(|job| job.begin()));
        expect("L5", "The claimed job", claimed.as_ref().map(|claim| claim.0.0), due)?;
        if let Some((Value(job), guard)) = claimed {
            self.model.set(job, State::Running);
            self.guards.push((job, guard));
        }
        Ok(())
    }

    fn finish(&mut self, back: u8, lost: bool) -> Option<()> {
        let running = self.guards.remove(recent(back, self.guards.len())?);
        judge::<Sim, _>(self.check_token(&running));
        let (job, guard) = running;
        Sim::note(note!(Action, "ends {}", job_item(job)));
        let state = match self.model.jobs[job].state {
            State::Abandoned => State::Gone,
            _ if lost => State::Lost,
            _ => State::Done,
        };
        self.model.set(job, state);
        call(|| (!lost).then(|| guard.complete(Ok(value(job)))))
    }

    fn take(&mut self, job: usize) -> Checked {
        Sim::note(note!(Action, "asks after {}", job_item(job)));
        let due =
            self.model.find(job).map(|_| self.outcome(job).map_or(Poll::Pending, Poll::Ready));
        if let Ok(Poll::Ready(_)) = due {
            self.model.set(job, State::Gone);
        }
        expect("L10", "The answer", call(|| self.real.take_now(self.model.jobs[job].id)), due)
    }

    fn take_batch(&mut self, most: usize) -> Checked {
        Sim::note(note!(Action, "takes a batch").with(Shown::Count(most, "at most")));
        // The list is not empty, to show that the completions are appended and counted apart.
        let Some(Record { id, tag: owner, .. }) = self.model.jobs.first() else { return Ok(()) };
        let mut taken =
            vec![Completion { id: *id, owner: *owner, outcome: Err(JobError::WorkerLost) }];
        self.real.take_batch(most, &mut taken);
        let due = 1 + most.min(self.model.visible.unread);
        expect("S2", "The length of the list of completions", taken.len(), due)?;
        taken.into_iter().skip(1).try_for_each(|Completion { id, owner, outcome }| {
            let job = self.named(id, owner)?;
            expect("L10", "An outcome in a batch", Some(outcome), self.outcome(job))?;
            self.model.set(job, State::Gone);
            Ok(())
        })
    }

    fn notice(&mut self) -> Checked {
        Sim::note(note!(Action, "asks for a notice"));
        let notice = call(|| self.real.next_notice());
        let job = notice.map(|notice| self.named(notice.id, notice.owner)).transpose()?;
        let is_right = self.model.take_notice(job);
        require!(
            is_right,
            "S3",
            "wrong-notice",
            "The notice is not that of the oldest completion."
        );
        Ok(())
    }

    /// The job that the lifecycle named by itself.
    fn named(&self, id: JobId, tag: OwnerTag) -> Checked<usize> {
        let job = self.model.by_id.get(&id).copied().filter(|&job| self.model.jobs[job].tag == tag);
        let message = "The lifecycle named a job by an identity or a tag that is not its own.";
        job.ok_or_else(|| Box::new(Violation::new("L1", "wrong-tag", message)))
    }

    fn cancel(&mut self, job: usize) -> Checked {
        Sim::note(note!(Action, "cancels {}", job_item(job)));
        let due = self.model.find(job).map(|state| match state {
            State::Queued => Cancelled::Queued(value(job)),
            _ => self.outcome(job).map_or(Cancelled::Running, Cancelled::Completed),
        });
        if due.is_ok() {
            self.model.give_up(job);
        }
        expect("L8", "The answer", call(|| self.real.cancel(self.model.jobs[job].id)), due)
    }

    /// Opens another lifecycle. Each must refuse the other's identities and epochs.
    fn foreign(&mut self) -> Checked {
        Sim::note(note!(Action, "opens another lifecycle"));
        let (wakes, limits) = (WAKES.get(), Limits::new(1, 1));
        let other = Lifecycle::<(), (), Sim>::open(limits, Arc::new(CountingNotifier));
        let other = granted("Another lifecycle", other)?;
        let theirs = granted("A job", other.submit(()))?;
        let ours =
            self.model.jobs.last().map_or(Some(IdError::Foreign), |it| other.cancel(it.id).err());
        let errors =
            [ours, self.real.take_now(theirs).err(), self.real.epoch_moved(other.epoch()).err()];
        WAKES.set(wakes);
        let are_refused = errors == [Some(IdError::Foreign); 3];
        require!(
            are_refused,
            "L4",
            "foreign-accepted",
            "Another service's identity was not refused."
        );
        Ok(())
    }

    fn cancel_all(&mut self) -> Checked {
        Sim::note(note!(Action, "cancels everything"));
        (self.model.visible.is_closed, self.model.visible.is_halted) = (true, true);
        let mut is_right = true;
        for leftover in self.real.cancel_all() {
            let (Leftover::Unstarted(id, _) | Leftover::Unread(id, _)) = leftover;
            let due = self.model.by_id.get(&id).copied().and_then(|job| {
                let due = match self.model.jobs[job].state {
                    State::Queued => Leftover::Unstarted(id, value(job)),
                    _ => Leftover::Unread(id, self.outcome(job)?),
                };
                self.model.set(job, State::Gone);
                Some(due)
            });
            is_right &= Some(leftover) == due;
        }
        self.guards.iter().for_each(|guard| self.model.give_up(guard.0));
        require!(
            is_right && self.model.held() == self.guards.len(),
            "L12",
            "left-behind",
            "Shutdown did not give back just what was unstarted or unread."
        );
        Ok(())
    }

    fn outcome(&self, job: usize) -> Option<Outcome<Value, Value>> {
        match self.model.jobs[job].state {
            State::Done => Some(Ok(value(job))),
            State::Lost => Some(Err(JobError::WorkerLost)),
            State::Expired => Some(Err(JobError::Expired(value(job)))),
            _ => None,
        }
    }
}

fn wrong_refusal(room: usize, reason: Refusal) -> Box<Violation> {
    let message =
        format!("{room} more jobs should be admitted, and then refused with \"{reason}\".");
    Box::new(Violation::new("L3", "wrong-refusal", message))
}
