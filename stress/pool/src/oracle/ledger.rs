//! The life of every value: each is destroyed once, and by the pool only if nobody wants it.

use super::entry::Fate;
use super::{Checked, Job, Model, require};
use crate::probes::Probe;
use crate::workload::Service;
use joggle_engine::TaskId;
use std::time::Instant;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    /// A job's input, or a resource.
    Input,
    Output,
    /// The payload of a panic, and how many panics led up to it.
    Payload(u8),
}

impl Part {
    fn slot(self) -> Option<usize> {
        match self {
            Self::Input => Some(0),
            Self::Output => Some(1),
            Self::Payload(_) => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Life {
    Unmade,
    Alive,
    /// Its destructor is running.
    Dying,
    Destroyed,
}

impl Life {
    pub(super) fn is_alive(self) -> bool {
        matches!(self, Self::Alive | Self::Dying)
    }
}

impl Model {
    pub(crate) fn made(&mut self, job: Job, part: Part) {
        self.values_alive += 1;
        self.set_life(job, part, Life::Alive);
    }

    /// A destructor begins that the lab did not call. Says whether that begins a claimed job.
    pub(crate) fn discarding(
        &mut self,
        thread: TaskId,
        now: Instant,
        job: Job,
        part: Part,
    ) -> Checked<bool> {
        let name = self.name(job);
        let is_claimed = part == Part::Input && self.letting_go.contains(&thread);
        match (part, self.service) {
            (Part::Payload(_), _) => {}
            (Part::Input, _) if is_claimed => {
                self.letting_go.retain(|&other| other != thread);
                self.claimed();
                self.begin(thread, now, job)?;
            }
            (Part::Input, Service::Retirement) => {
                require!(false, "R4", "cleanup-skipped", "{name} was destroyed with no cleanup.");
            }
            (Part::Input, Service::Pool) => {
                require!(
                    self.halted.maybe(),
                    "L11",
                    "input-destroyed",
                    "The pool destroyed the input of {name}, which it should have run or given back."
                );
                self.update(job, |entry| entry.fate = Fate::Returned);
            }
            (Part::Output, _) => require!(
                self[job].may_be_abandoned() || self.halted.maybe(),
                "L11",
                "output-destroyed",
                "The pool destroyed the output of {name} while its waiter still wanted it."
            ),
        }
        Ok(is_claimed)
    }

    pub(crate) fn dying(&mut self, job: Job, part: Part, calls_back: bool) -> Checked {
        let name = self.name(job);
        let is_alive = part.slot().is_none_or(|slot| self[job].lives[slot] == Life::Alive);
        require!(is_alive, "L11", "destroyed-twice", "A value of {name} was destroyed twice.");
        self.reached.mark(Probe::DestructorCallsBack, calls_back);
        if let Some(slot) = part.slot() {
            self.entries[job.0].lives[slot] = Life::Dying;
        }
        Ok(())
    }

    pub(crate) fn destroyed(&mut self, job: Job, part: Part) {
        self.values_alive -= 1;
        self.set_life(job, part, Life::Destroyed);
    }

    fn set_life(&mut self, job: Job, part: Part, life: Life) {
        match part.slot() {
            // Only the output of an abandoned job bears on the sums.
            Some(slot) if self[job].fate == Fate::Abandoned => {
                self.update(job, |entry| entry.lives[slot] = life);
            }
            Some(slot) => self.entries[job.0].lives[slot] = life,
            None => {}
        }
    }

    /// At the end of a run, when the service and all its handles are gone.
    pub(crate) fn check_nothing_remains(&self) -> Checked {
        require!(
            self.early.is_empty(),
            "L4",
            "unknown-identity",
            "The service spoke of a job by an identity that it never gave out."
        );
        let alive = || self.entries.iter().position(|entry| entry.lives.contains(&Life::Alive));
        require!(
            self.values_alive == 0,
            "L11",
            "value-leaked",
            "{} was never destroyed.",
            match alive() {
                Some(index) => format!("A value of {}", self.name(Job(index))),
                None => "The payload of a panic".to_owned(),
            }
        );
        Ok(())
    }
}
