//! Compares a lifecycle that has no workers with a plain list of all its jobs.

use super::support::{expect, list};
use crate::check::{Checked, require};
use crate::harness::judge;
use crate::hosts::{LabHost, Sim};
use crate::note::{Item, note};
use crate::script::{TICK, Ticks};
use joggle_engine::Stream;
use joggle_pool::host::Host;
use joggle_pool::{
    Cancelled, IdError, JobError, JobId, Leftover, Lifecycle, Limits, Notify, OpenError, Outcome,
    Refusal, RunningJobCompletion, SubmitOptions,
};
use serde::{Deserialize, Serialize};
use std::cell::Cell;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

/// The calls that one thread makes of a lifecycle. The limits may be out of range.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Bare {
    pub(crate) max_workers: u32,
    pub(crate) max_jobs: u8,
    pub(crate) calls: Vec<Call>,
}

/// A number counts back from the newest job or guard, going round.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Call {
    Submit { deadline: Option<Ticks> },
    Claim,
    Finish { back: u8, lost: bool },
    Take(u8),
    Cancel(u8),
    Expire,
    Tick,
    Close,
    CancelAll,
}

pub(super) fn generate(stream: &mut Stream) -> Bare {
    // Only a long queue of jobs with deadlines shows the order of the deadlines.
    let (submissions, has_timetable) = (*stream.pick(&[24, 24, 120]), stream.one_in(2));
    let call = |stream: &mut Stream| {
        let back = stream.below(8) as u8;
        let deadline = (has_timetable || stream.one_in(4)).then(|| Ticks(stream.below(8) as u8));
        let calls = [
            (submissions, Call::Submit { deadline }),
            (16, Call::Claim),
            (16, Call::Finish { back, lost: stream.one_in(4) }),
            (16, Call::Take(back)),
            (16, Call::Cancel(back)),
            (8, Call::Expire),
            (8, Call::Tick),
            (1, Call::Close),
            (1, Call::CancelAll),
        ];
        calls[stream.weighted(calls.iter().map(|call| call.0)).unwrap_or(0)].1
    };
    Bare {
        max_workers: match stream.one_in(16) {
            true => *stream.pick(&[0, u32::MAX - 1, u32::MAX]),
            false => 1 + stream.below(3) as u32,
        },
        max_jobs: if stream.one_in(32) { 0 } else { stream.mostly_small(1, 32) as u8 },
        calls: list(40, stream, call),
    }
}

thread_local! {
    static WAKES: Cell<usize> = const { Cell::new(0) };
    /// Whether each [`Value`]'s destructor panics.
    static IS_FRAGILE: Cell<bool> = const { Cell::new(false) };
}

/// A job's input and its output. The number is the job's index in the model's list.
#[derive(Debug, PartialEq)]
struct Value(usize);

impl Drop for Value {
    fn drop(&mut self) {
        if IS_FRAGILE.get() {
            resume_unwind(Box::new(()));
        }
    }
}

struct CountingNotifier;

impl Notify for CountingNotifier {
    fn notify(&self) {
        WAKES.set(WAKES.get() + 1);
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum State {
    Queued,
    Running,
    Abandoned,
    Done,
    Lost,
    Expired,
    Gone,
}

struct Job {
    id: JobId,
    state: State,
    deadline: Option<Instant>,
}

struct Comparison {
    guards: Vec<(usize, RunningJobCompletion<Value, Value, Sim>)>,
    real: Lifecycle<Value, Value, Sim>,
    jobs: Vec<Job>,
    is_closed: bool,
    is_halted: bool,
}

pub(super) fn run(bare: &Bare) -> Checked {
    WAKES.set(0);
    IS_FRAGILE.set(false);
    let (workers, slots) = (bare.max_workers as usize, usize::from(bare.max_jobs));
    let opened = Lifecycle::open(Limits::new(workers, slots), Arc::new(CountingNotifier));
    let mut limits = [("max_workers", workers), ("max_jobs", slots)].into_iter();
    let wrong = limits.find(|limit| [0, u32::MAX as usize].contains(&limit.1));
    let due = wrong.map(|(limit, value)| OpenError::OutOfRange { limit, value });
    expect("M6", "The error of opening", opened.as_ref().err(), due.as_ref())?;
    let Ok(real) = opened else { return Ok(()) };

    let jobs = Vec::with_capacity(bare.calls.len());
    let mut comparison =
        Comparison { guards: Vec::new(), real, jobs, is_closed: false, is_halted: false };
    for &call in &bare.calls {
        judge::<Sim, _>(comparison.perform(call));
    }
    Sim::note(note!(Action, "drops the lifecycle, and each value's destructor panics"));
    IS_FRAGILE.set(true);
    drop(comparison);
    Ok(())
}

fn name(job: usize) -> Item {
    Item { noun: "job", number: job + 1 }
}

/// The position that is `back` from the last of `length`, going round.
fn recent(back: u8, length: usize) -> Option<usize> {
    Some(length.checked_sub(1)? - usize::from(back) % length)
}

impl Comparison {
    fn perform(&mut self, call: Call) -> Checked {
        let (seen, epoch, deadline) = (self.visible(), self.real.epoch(), self.next_deadline());
        match call {
            Call::Submit { deadline } => self.submit(deadline)?,
            Call::Claim => self.claim()?,
            Call::Finish { back, lost } => _ = self.finish(back, lost),
            Call::Take(back) if let Some(job) = recent(back, self.jobs.len()) => self.take(job)?,
            Call::Cancel(back) if let Some(job) = recent(back, self.jobs.len()) => {
                self.cancel(job)?;
            }
            Call::Take(_) | Call::Cancel(_) => {}
            Call::Expire => {
                Sim::note(note!(Action, "expires overdue jobs"));
                expect("L9", "The number that expired", self.real.expire(), self.expire())?;
            }
            Call::Tick => {
                Sim::note(note!(Action, "lets time pass"));
                Sim::advance_to(Sim::now() + TICK);
            }
            Call::Close => {
                Sim::note(note!(Action, "closes the lifecycle"));
                self.is_closed = true;
                self.real.close();
            }
            Call::CancelAll => self.cancel_all()?,
        }
        let (visible, next) = (self.visible(), self.next_deadline());
        expect("L4", "Whether the epoch moved", self.real.epoch() != epoch, visible.0 != seen.0)?;
        let is_right = self.real.next_deadline() == next;
        require!(is_right, "L9", "wrong-deadline", "The next deadline is not the earliest.");
        let is_nearer = next.is_some_and(|next| deadline.is_none_or(|earlier| next < earlier));
        let (is_news, has_woken) = (visible != seen || is_nearer, WAKES.take() > 0);
        require!(has_woken || !is_news, "A4", "lost-wake", "A change published no wake.");
        require!(is_news || !has_woken, "M2", "wake-for-nothing", "A wake followed no change.");
        self.guards.iter().try_for_each(|(job, guard)| {
            let job = &self.jobs[*job];
            let is_due = job.state == State::Abandoned || job.is_overdue();
            expect("L8", "A running job's token", guard.context().is_cancelled(), is_due)
        })
    }

    fn submit(&mut self, deadline: Option<Ticks>) -> Checked {
        let (job, deadline) = (self.jobs.len(), deadline.map(|time| Sim::now() + time.into()));
        Sim::note(note!(Action, "submits {}", name(job)));
        let is_full = job - self.visible().0 == self.real.limits().max_jobs();
        let saturated = is_full.then(|| Refusal::Saturated(self.real.epoch()));
        let due = self.is_closed.then_some(Refusal::Closed).or(saturated);
        let options = SubmitOptions { deadline, ..SubmitOptions::default() };
        let answer = self.real.submit_with(Value(job), options);
        self.jobs.extend(answer.iter().map(|&id| Job { id, state: State::Queued, deadline }));
        let refusal = answer.err().map(|refused| (refused.input, refused.reason));
        require!(
            refusal == due.map(|reason| (Value(job), reason)),
            "L3",
            "wrong-refusal",
            "The answer to a submission should have been: {}.",
            due.map_or("yes".to_owned(), |reason| reason.to_string())
        );
        Ok(())
    }

    fn claim(&mut self) -> Checked {
        Sim::note(note!(Action, "claims a job"));
        self.expire();
        let oldest = self.jobs.iter().position(|job| job.state == State::Queued);
        let due = oldest.filter(|_| self.guards.len() < self.real.limits().max_workers());
        let claimed = self.real.claim().map(|job| job.begin());
        expect("L5", "The claimed job", claimed.as_ref().map(|claim| claim.0.0), due)?;
        if let Some((Value(job), guard)) = claimed {
            self.jobs[job].state = State::Running;
            self.guards.push((job, guard));
        }
        Ok(())
    }

    fn finish(&mut self, back: u8, lost: bool) -> Option<()> {
        let (job, guard) = self.guards.remove(recent(back, self.guards.len())?);
        Sim::note(note!(Action, "ends {}", name(job)));
        self.jobs[job].state = match self.jobs[job].state {
            State::Abandoned => State::Gone,
            _ if lost => State::Lost,
            _ => State::Done,
        };
        (!lost).then(|| guard.complete(Ok(Value(job))))
    }

    fn take(&mut self, job: usize) -> Checked {
        Sim::note(note!(Action, "asks after {}", name(job)));
        let due = self.find(job).map(|_| self.outcome(job).map_or(Poll::Pending, Poll::Ready));
        if let Ok(Poll::Ready(_)) = due {
            self.jobs[job].state = State::Gone;
        }
        expect("L10", "The answer", self.real.take_now(self.jobs[job].id), due)
    }

    fn cancel(&mut self, job: usize) -> Checked {
        Sim::note(note!(Action, "cancels {}", name(job)));
        let due = self.find(job).map(|state| match state {
            State::Queued => Cancelled::Queued(Value(job)),
            _ => self.outcome(job).map_or(Cancelled::Running, Cancelled::Completed),
        });
        if due.is_ok() {
            self.jobs[job].give_up();
        }
        expect("L8", "The answer", self.real.cancel(self.jobs[job].id), due)
    }

    fn cancel_all(&mut self) -> Checked {
        Sim::note(note!(Action, "cancels everything"));
        (self.is_closed, self.is_halted) = (true, true);
        let left: Vec<_> = self.real.cancel_all().collect();
        let leftover = |(job, Job { id, state, .. }): (usize, &Job)| match state {
            State::Queued => Some(Leftover::Unstarted(*id, Value(job))),
            _ => self.outcome(job).map(|outcome| Leftover::Unread(*id, outcome)),
        };
        let due: Vec<_> = self.jobs.iter().enumerate().filter_map(leftover).collect();
        self.jobs.iter_mut().for_each(Job::give_up);
        require!(
            left.len() == due.len() && due.iter().all(|one| left.contains(one)),
            "L12",
            "left-behind",
            "Shutdown did not give back just what was unstarted or unread."
        );
        Ok(())
    }

    fn expire(&mut self) -> usize {
        let queued = self.jobs.iter_mut().filter(|job| job.state == State::Queued);
        queued.filter(|job| job.is_overdue()).map(|job| job.state = State::Expired).count()
    }

    fn next_deadline(&self) -> Option<Instant> {
        let queued = self.jobs.iter().filter(|job| job.state == State::Queued);
        queued.filter_map(|job| job.deadline).min()
    }

    fn outcome(&self, job: usize) -> Option<Outcome<Value, Value>> {
        match self.jobs[job].state {
            State::Done => Some(Ok(Value(job))),
            State::Lost => Some(Err(JobError::WorkerLost)),
            State::Expired => Some(Err(JobError::Expired(Value(job)))),
            _ => None,
        }
    }

    fn find(&self, job: usize) -> Result<State, IdError> {
        match self.jobs[job].state {
            _ if self.is_halted => Err(IdError::Closed),
            State::Gone => Err(IdError::Gone),
            State::Abandoned => Err(IdError::Abandoned),
            state => Ok(state),
        }
    }

    /// What a waiter can see: slots freed, outcomes to read, and the phase.
    fn visible(&self) -> (usize, usize, bool, bool) {
        let freed = self.jobs.iter().filter(|job| job.state == State::Gone).count();
        let unread = (0..self.jobs.len()).filter_map(|job| self.outcome(job)).count();
        (freed, unread, self.is_closed, self.is_halted)
    }
}

impl Job {
    fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= Sim::now())
    }

    fn give_up(&mut self) {
        let is_running = matches!(self.state, State::Running | State::Abandoned);
        self.state = if is_running { State::Abandoned } else { State::Gone };
    }
}
