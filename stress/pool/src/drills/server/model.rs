//! What the pool, its workers and the wait queue must hold.

use super::script::Caller;
use crate::hosts::Sim;
use joggle_pool::host::Host;
use std::collections::{BTreeSet, VecDeque};
use std::time::Instant;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// Its future waits for a slot.
    Waiting,
    Queued,
    Running,
    Abandoned,
    Done,
    Expired,
    /// The pool was shut down under it, and its caller has yet to hear of that.
    Stranded,
    Gone,
}

pub(super) struct Record {
    pub(super) caller: Caller,
    pub(super) state: State,
    pub(super) deadline: Option<Instant>,
    pub(super) is_held: bool,
    /// How often the workers had finished before it completed. Completions between two such
    /// moments may come in any order.
    pub(super) completed_at: usize,
}

/// Jobs are known by their position in `jobs`.
#[derive(Default)]
pub(super) struct Model {
    pub(super) workers: usize,
    pub(super) max_jobs: usize,
    pub(super) jobs: Vec<Record>,
    /// The jobs that somebody still waits for.
    pub(super) live: BTreeSet<usize>,
    pub(super) waiting: BTreeSet<usize>,
    /// Running and abandoned jobs.
    pub(super) running: BTreeSet<usize>,
    /// Completed jobs that have not been taken: the stage's, and then the direct ones.
    pub(super) completed: [BTreeSet<usize>; 2],
    pub(super) slots: usize,
    pub(super) is_closed: bool,
    /// In order of admission. A job that has left stays here until it is at the front.
    queue: VecDeque<usize>,
    /// The deadlines of queued jobs, and then of waiting ones.
    deadlines: [BTreeSet<(Instant, usize)>; 2],
    rounds: usize,
}

impl Model {
    pub(super) fn new(workers: usize, max_jobs: usize) -> Self {
        Self { workers, max_jobs, ..Self::default() }
    }

    pub(super) fn add(
        &mut self,
        caller: Caller,
        deadline: Option<Instant>,
        is_held: bool,
    ) -> usize {
        self.jobs.push(Record { caller, state: State::Gone, deadline, is_held, completed_at: 0 });
        self.jobs.len() - 1
    }

    pub(super) fn has_slot(&self) -> bool {
        self.slots < self.max_jobs
    }

    pub(super) fn is_overdue(&self, job: usize) -> bool {
        self.jobs[job].deadline.is_some_and(|deadline| deadline <= Sim::now())
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.iter().filter_map(|set| Some(set.first()?.0)).min()
    }

    pub(super) fn set(&mut self, job: usize, state: State) {
        self.index(job, false);
        (self.jobs[job].state, self.jobs[job].completed_at) = (state, self.rounds);
        self.index(job, true);
        self.queue.extend((state == State::Queued).then_some(job));
    }

    /// Adds a job to the sets and counts that its state belongs in, or removes it from them.
    fn index(&mut self, job: usize, is_added: bool) {
        fn change<T: Ord>(set: &mut BTreeSet<T>, item: T, is_added: bool) {
            _ = if is_added { set.insert(item) } else { set.remove(&item) };
        }
        let Record { caller, state, deadline, .. } = self.jobs[job];
        match state {
            State::Gone => return,
            State::Waiting => change(&mut self.waiting, job, is_added),
            State::Queued => {}
            State::Running | State::Abandoned => change(&mut self.running, job, is_added),
            State::Done | State::Expired | State::Stranded => {
                change(&mut self.completed[usize::from(caller == Caller::Direct)], job, is_added);
            }
        }
        if let (State::Queued | State::Waiting, Some(deadline)) = (state, deadline) {
            change(
                &mut self.deadlines[usize::from(state == State::Waiting)],
                (deadline, job),
                is_added,
            );
        }
        if state != State::Abandoned {
            change(&mut self.live, job, is_added);
        }
        if state != State::Waiting {
            self.slots = if is_added { self.slots + 1 } else { self.slots - 1 };
        }
    }

    pub(super) fn give_up(&mut self, job: usize) {
        let is_running = self.jobs[job].state == State::Running;
        self.set(job, if is_running { State::Abandoned } else { State::Gone });
    }

    pub(super) fn expire(&mut self) {
        while let Some(&(_, job)) = self.deadlines[0].first().filter(|first| first.0 <= Sim::now())
        {
            self.set(job, State::Expired);
        }
    }

    /// Has the idle workers claim all that they can, and gives the jobs that they begin.
    pub(super) fn run_workers(&mut self) -> Vec<usize> {
        let mut begun = Vec::new();
        self.rounds += 1;
        while self.running.len() < self.workers {
            self.expire();
            let Some(job) = self.queue.pop_front() else { break };
            if self.jobs[job].state == State::Queued {
                self.set(job, if self.jobs[job].is_held { State::Running } else { State::Done });
                begun.push(job);
            }
        }
        begun
    }
}
