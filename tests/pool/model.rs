//! `Lifecycle` against a model that keeps a plain list of every job there has been.

use joggle_pool::{
    Cancelled, IdError, JobError, JobId, Leftover, Lifecycle, Limits, Notify, Outcome, Refusal,
    RunningJobCompletion, SubmitOptions,
};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;
use std::time::Instant;

#[derive(Debug, Clone)]
enum Step {
    Submit { overdue: bool },
    Claim,
    Finish { which: Index, lost: bool },
    Take(Index),
    Cancel(Index),
    Expire,
    Close,
    CancelAll,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        24 => prop::bool::weighted(0.2).prop_map(|overdue| Step::Submit { overdue }),
        16 => Just(Step::Claim),
        16 => any::<(Index, bool)>().prop_map(|(which, lost)| Step::Finish { which, lost }),
        24 => any::<Index>().prop_map(Step::Take),
        16 => any::<Index>().prop_map(Step::Cancel),
        4 => Just(Step::Expire),
        1 => Just(Step::Close),
        1 => Just(Step::CancelAll),
    ]
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum State {
    Queued { overdue: bool },
    Running,
    Abandoned,
    Done,
    Lost,
    Expired,
    Gone,
}

#[derive(Default)]
struct Bell(AtomicBool);

impl Notify for Bell {
    fn notify(&self) {
        self.0.store(true, Relaxed);
    }
}

/// A job's number is its place in `jobs`, its input and its output.
struct Pair {
    real: Lifecycle<usize, usize>,
    bell: Arc<Bell>,
    guards: Vec<(usize, RunningJobCompletion<usize, usize>)>,
    jobs: Vec<(JobId, State)>,
    closed: bool,
    halted: bool,
}

impl Pair {
    fn count(&self, wanted: impl Fn(State) -> bool) -> usize {
        self.jobs.iter().filter(|job| wanted(job.1)).count()
    }

    fn outcome(&self, job: usize) -> Option<Outcome<usize, usize>> {
        match self.jobs[job].1 {
            State::Done => Some(Ok(job)),
            State::Lost => Some(Err(JobError::WorkerLost)),
            State::Expired => Some(Err(JobError::Expired(job))),
            _ => None,
        }
    }

    fn find(&self, job: usize) -> Result<State, IdError> {
        match self.jobs[job].1 {
            _ if self.halted => Err(IdError::Closed),
            State::Gone => Err(IdError::Gone),
            State::Abandoned => Err(IdError::Abandoned),
            state => Ok(state),
        }
    }

    fn expire(&mut self) -> usize {
        let overdue = self.jobs.iter_mut().filter(|job| job.1 == State::Queued { overdue: true });
        overdue.map(|job| job.1 = State::Expired).count()
    }

    fn submit(&mut self, overdue: bool) {
        let full = self.count(|state| state != State::Gone) == self.real.limits().max_jobs();
        let saturated = full.then(|| Refusal::Saturated(self.real.epoch()));
        let refusal = self.closed.then_some(Refusal::Closed).or(saturated);
        let options = SubmitOptions { deadline: overdue.then(Instant::now), ..Default::default() };
        match self.real.submit_with(self.jobs.len(), options) {
            Ok(id) => {
                assert_eq!(refusal, None);
                assert!(self.jobs.iter().all(|job| job.0 != id), "an identity was reused");
                self.jobs.push((id, State::Queued { overdue }));
            }
            Err(it) => assert_eq!((it.input, Some(it.reason)), (self.jobs.len(), refusal)),
        }
    }

    fn claim(&mut self) {
        self.expire();
        let oldest = self.jobs.iter().position(|job| matches!(job.1, State::Queued { .. }));
        let expected = oldest.filter(|_| self.guards.len() < self.real.limits().max_workers());
        let claimed = self.real.claim().map(|job| job.begin());
        assert_eq!(claimed.as_ref().map(|claim| claim.0), expected);
        if let Some((job, guard)) = claimed {
            self.jobs[job].1 = State::Running;
            self.guards.push((job, guard));
        }
    }

    fn finish(&mut self, which: Index, lost: bool) {
        let (job, guard) = self.guards.remove(which.index(self.guards.len()));
        self.jobs[job].1 = match self.jobs[job].1 {
            State::Abandoned => State::Gone,
            _ if lost => State::Lost,
            _ => State::Done,
        };
        if !lost {
            guard.complete(Ok(job));
        }
    }

    fn take(&mut self, job: usize) {
        let expected = self.find(job).map(|_| self.outcome(job).map_or(Poll::Pending, Poll::Ready));
        assert_eq!(self.real.take_now(self.jobs[job].0), expected);
        if let Ok(Poll::Ready(_)) = expected {
            self.jobs[job].1 = State::Gone;
        }
    }

    fn cancel(&mut self, job: usize) {
        let expected = self.find(job).map(|state| match state {
            State::Queued { .. } => Cancelled::Queued(job),
            _ => self.outcome(job).map_or(Cancelled::Running, Cancelled::Completed),
        });
        assert_eq!(self.real.cancel(self.jobs[job].0), expected);
        match expected {
            Ok(Cancelled::Running) => self.jobs[job].1 = State::Abandoned,
            Ok(_) => self.jobs[job].1 = State::Gone,
            Err(_) => {}
        }
    }

    fn cancel_all(&mut self) {
        (self.closed, self.halted) = (true, true);
        let left: Vec<_> = self.real.cancel_all().collect();
        let mut expected = Vec::new();
        for job in 0..self.jobs.len() {
            let (id, state) = self.jobs[job];
            expected.extend(match state {
                State::Queued { .. } => Some(Leftover::Unstarted(id, job)),
                _ => self.outcome(job).map(|outcome| Leftover::Unread(id, outcome)),
            });
            let running = matches!(state, State::Running | State::Abandoned);
            self.jobs[job].1 = if running { State::Abandoned } else { State::Gone };
        }
        assert_eq!(left.len(), expected.len());
        assert!(expected.iter().all(|it| left.contains(it)), "{left:?} is not {expected:?}");
    }

    /// What a waiter can see: slots freed, outcomes to read, and the phase.
    fn visible(&self) -> (usize, usize, bool, bool) {
        let unread = (0..self.jobs.len()).filter_map(|job| self.outcome(job)).count();
        (self.count(|state| state == State::Gone), unread, self.closed, self.halted)
    }

    fn apply(&mut self, step: Step) {
        let (before, epoch) = (self.visible(), self.real.epoch());
        // Old identities matter, but recent ones more.
        let recent = |which: Index| self.jobs.len() - 1 - which.index(self.jobs.len().min(6));
        match step {
            Step::Submit { overdue } => self.submit(overdue),
            Step::Claim => self.claim(),
            Step::Finish { which, lost } if !self.guards.is_empty() => self.finish(which, lost),
            Step::Take(which) if !self.jobs.is_empty() => self.take(recent(which)),
            Step::Cancel(which) if !self.jobs.is_empty() => self.cancel(recent(which)),
            Step::Finish { .. } | Step::Take(_) | Step::Cancel(_) => {}
            Step::Expire => assert_eq!(self.real.expire(), self.expire()),
            Step::Close => {
                self.closed = true;
                self.real.close();
            }
            Step::CancelAll => self.cancel_all(),
        }
        let after = self.visible();
        assert_eq!(self.real.epoch() != epoch, after.0 != before.0, "the epoch counts freed slots");
        assert!(self.bell.0.swap(false, Relaxed) || after == before, "a change published no wake");
        let overdue = self.count(|state| state == State::Queued { overdue: true });
        assert_eq!(self.real.next_deadline().is_some(), overdue > 0);
        for (job, guard) in &self.guards {
            assert_eq!(guard.context().is_cancelled(), self.jobs[*job].1 == State::Abandoned);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn the_lifecycle_agrees_with_the_model(
        workers in 1..4usize,
        slots in 1..6usize,
        steps in prop::collection::vec(step(), 0..120),
    ) {
        let bell = Arc::new(Bell::default());
        let real = Lifecycle::open(Limits::new(workers, slots), bell.clone()).unwrap();
        let mut pair = Pair { real, bell, guards: vec![], jobs: vec![], closed: false, halted: false };
        steps.into_iter().for_each(|step| pair.apply(step));
    }
}
