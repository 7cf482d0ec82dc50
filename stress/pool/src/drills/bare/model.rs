//! What a lifecycle must hold, kept in plain sorted sets.

use crate::check::{Checked, require};
use crate::drills::support::job_item;
use joggle_pool::{IdError, JobId, OwnerTag, SubmitOptions};
use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum State {
    Queued,
    Running,
    Abandoned,
    Done,
    Lost,
    Expired,
    Gone,
}

pub(super) struct Record {
    pub(super) id: JobId,
    pub(super) tag: OwnerTag,
    pub(super) state: State,
    pub(super) deadline: Option<Instant>,
    /// The number of the call in which it completed. One call may expire jobs in any order.
    completed_in: usize,
}

/// What a waiter can see, and so what a wake must follow when it changes.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(super) struct Visible {
    pub(super) freed: usize,
    pub(super) unread: usize,
    pub(super) is_closed: bool,
    pub(super) is_halted: bool,
}

/// Jobs are known by their position in `jobs`.
#[derive(Default)]
pub(super) struct Model {
    pub(super) jobs: Vec<Record>,
    pub(super) by_id: HashMap<JobId, usize>,
    pub(super) queue: BTreeSet<usize>,
    pub(super) visible: Visible,
    /// How many calls have been made.
    pub(super) calls: usize,
    deadlines: BTreeSet<(Instant, usize)>,
    unnoticed: BTreeSet<(usize, usize)>,
}

impl Model {
    pub(super) fn held(&self) -> usize {
        self.jobs.len() - self.visible.freed
    }

    pub(super) fn admit(&mut self, id: JobId, options: SubmitOptions) -> Checked {
        let (job, SubmitOptions { deadline, owner }) = (self.jobs.len(), options);
        let is_new = self.by_id.insert(id, job).is_none();
        require!(is_new, "L4", "identity-reused", "{} has an earlier identity.", job_item(job));
        self.jobs.push(Record { id, tag: owner, state: State::Queued, deadline, completed_in: 0 });
        self.queue.insert(job);
        self.deadlines.extend(deadline.map(|deadline| (deadline, job)));
        Ok(())
    }

    pub(super) fn set(&mut self, job: usize, state: State) {
        let record = &mut self.jobs[job];
        match std::mem::replace(&mut record.state, state) {
            State::Queued => {
                self.queue.remove(&job);
                record.deadline.inspect(|&deadline| _ = self.deadlines.remove(&(deadline, job)));
            }
            State::Done | State::Lost | State::Expired => {
                self.visible.unread -= 1;
                self.unnoticed.remove(&(record.completed_in, job));
            }
            State::Gone => return,
            State::Running | State::Abandoned => {}
        }
        match state {
            State::Done | State::Lost | State::Expired => {
                record.completed_in = self.calls;
                self.visible.unread += 1;
                self.unnoticed.insert((self.calls, job));
            }
            State::Gone => self.visible.freed += 1,
            State::Queued | State::Running | State::Abandoned => {}
        }
    }

    pub(super) fn give_up(&mut self, job: usize) {
        let is_running = matches!(self.jobs[job].state, State::Running | State::Abandoned);
        self.set(job, if is_running { State::Abandoned } else { State::Gone });
    }

    /// Expires every overdue job, and gives their number.
    pub(super) fn expire(&mut self, now: Instant) -> usize {
        let before = self.visible.unread;
        while let Some(&(_, job)) = self.deadlines.first().filter(|first| first.0 <= now) {
            self.set(job, State::Expired);
        }
        self.visible.unread - before
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.first().map(|first| first.0)
    }

    /// Whether the next notice may name `job`, or with `None` whether there may be none.
    pub(super) fn take_notice(&mut self, job: Option<usize>) -> bool {
        match (self.unnoticed.first(), job) {
            (Some(&(oldest, _)), Some(job)) => self.unnoticed.remove(&(oldest, job)),
            (oldest, job) => oldest.is_none() && job.is_none(),
        }
    }

    /// The state of a job that still has a waiter.
    pub(super) fn find(&self, job: usize) -> Result<State, IdError> {
        match self.jobs[job].state {
            _ if self.visible.is_halted => Err(IdError::Closed),
            State::Gone => Err(IdError::Gone),
            State::Abandoned => Err(IdError::Abandoned),
            state => Ok(state),
        }
    }
}
