//! Checks that each job runs at most once, and that each of its values is dropped exactly once.

use joggle_engine::Violation;
use std::fmt;

/// A job, numbered from 0 in the order in which it was added to a [`Ledger`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Job(pub usize);

/// One of the values that belong to a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// What is handed to the pool: an input, a closure or a resource.
    Input,
    /// What the job returns.
    Output,
    /// The payload of a panic. The number counts the earlier payloads whose destructors panicked.
    Payload(u8),
}

/// A broken promise about one job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LedgerError {
    /// The job began a second time, or after its input had been dropped.
    RunTwice(Job),
    /// A destructor began for a value that was not alive.
    DroppedTwice(Job),
    /// A value was still alive when the pool was gone.
    Leaked(Job),
}

impl LedgerError {
    /// The error as a violation of `clause`. `name` says what to call the job.
    #[cold]
    pub fn violation<N: fmt::Display>(
        self,
        clause: &str,
        name: impl FnOnce(Job) -> N,
    ) -> Box<Violation> {
        let (cause, message) = match self {
            Self::RunTwice(job) => {
                ("run-twice", format!("{} runs, but has run or been dropped.", name(job)))
            }
            Self::DroppedTwice(job) => {
                ("destroyed-twice", format!("A value of {} was destroyed twice.", name(job)))
            }
            Self::Leaked(job) => {
                ("value-leaked", format!("A value of {} was never destroyed.", name(job)))
            }
        };
        Box::new(Violation::new(clause, cause, message))
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Record {
    has_run: bool,
    /// How many values of each part have been made and have not begun to drop.
    intact: [u8; 3],
    /// The same, counting also those whose destructor is still running.
    alive: [u8; 3],
}

impl Part {
    #[inline]
    fn index(self) -> usize {
        match self {
            Self::Input => 0,
            Self::Output => 1,
            Self::Payload(_) => 2,
        }
    }
}

/// The life of every job and value in one run.
#[derive(Debug, Default)]
pub struct Ledger(Vec<Record>);

impl Ledger {
    /// Adds a job that has no values yet.
    #[inline]
    pub fn add_job(&mut self) -> Job {
        self.0.push(Record::default());
        Job(self.0.len() - 1)
    }

    /// Records that a value has been made.
    #[inline]
    pub fn made(&mut self, job: Job, part: Part) {
        self.0[job.0].intact[part.index()] += 1;
        self.0[job.0].alive[part.index()] += 1;
    }

    /// Records that a job begins to run.
    #[inline]
    pub fn begin_run(&mut self, job: Job) -> Result<(), LedgerError> {
        let has_run = std::mem::replace(&mut self.0[job.0].has_run, true);
        let may_run = !has_run && self.is_intact(job, Part::Input);
        may_run.then_some(()).ok_or(LedgerError::RunTwice(job))
    }

    /// Records that a value's destructor begins.
    #[inline]
    pub fn begin_drop(&mut self, job: Job, part: Part) -> Result<(), LedgerError> {
        let intact = &mut self.0[job.0].intact[part.index()];
        *intact = intact.checked_sub(1).ok_or(LedgerError::DroppedTwice(job))?;
        Ok(())
    }

    /// Records that the destructor of the last [`begin_drop`](Self::begin_drop) has ended.
    #[inline]
    pub fn end_drop(&mut self, job: Job, part: Part) {
        self.0[job.0].alive[part.index()] -= 1;
    }

    /// Whether the value exists and its destructor has not begun.
    #[inline]
    pub fn is_intact(&self, job: Job, part: Part) -> bool {
        self.0[job.0].intact[part.index()] > 0
    }

    /// Whether the value exists and its destructor has not ended.
    #[inline]
    pub fn is_alive(&self, job: Job, part: Part) -> bool {
        self.0[job.0].alive[part.index()] > 0
    }

    /// Fails if any value is alive. Call it when the pool and all its handles are gone.
    pub fn check_empty(&self) -> Result<(), LedgerError> {
        let leaked = self.0.iter().position(|record| record.alive != [0; 3]);
        leaked.map_or(Ok(()), |index| Err(LedgerError::Leaked(Job(index))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_broken_promise_is_reported() {
        let mut ledger = Ledger::default();
        let [ran, dropped] = [ledger.add_job(), ledger.add_job()];
        [ran, dropped].into_iter().for_each(|job| ledger.made(job, Part::Input));
        assert_eq!(ledger.begin_run(ran), Ok(()));
        assert_eq!(ledger.begin_run(ran), Err(LedgerError::RunTwice(ran)));
        for job in [ran, dropped] {
            assert_eq!(ledger.begin_drop(job, Part::Input), Ok(()));
            assert_eq!(ledger.begin_drop(job, Part::Input), Err(LedgerError::DroppedTwice(job)));
            assert_eq!(ledger.check_empty(), Err(LedgerError::Leaked(job)));
            ledger.end_drop(job, Part::Input);
        }
        assert_eq!(ledger.begin_run(dropped), Err(LedgerError::RunTwice(dropped)));
        assert_eq!(ledger.check_empty(), Ok(()));
    }
}
