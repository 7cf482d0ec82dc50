//! An independent model of one service, which judges what the real one does.
//!
//! It never asks the pool. It hears when each call begins and what it returns, when each job runs
//! and when each value is destroyed. A call takes effect at some unknown moment between its two
//! ends, so the model keeps two bounds: what *may* be so, counting calls under way, and what is
//! *surely* so. An answer is wrong only if no moment of the call could have given it.
//!
//! | File | Checks |
//! |---|---|
//! | `entry` | What is known of one job, and the bounds on the slots in use |
//! | `admission` | Submissions, reservations, capacity, identities and epochs (L2 to L4, R1) |
//! | `answers` | Taking, cancelling and notices (L8, L10, L11, R3) |
//! | `running` | Order, the limit on workers, deadlines and tokens (L2, L5, L9, R2) |
//! | `ledger` | The life of every input, output and resource (L11, L12) |
//! | `ending` | Closing and shutdown (L12, A7 to A9, R4, R5) |
//! | `audit` | With every thread asleep: lost wakes, idle workers and overslept timeouts (A2, A4, A6) |

mod admission;
mod answers;
mod audit;
mod ending;
mod entry;
mod ledger;
mod running;

pub(crate) use admission::Seen;
pub(crate) use answers::{Answer, Got, Word};
pub(crate) use audit::{Lead, Want};
pub(crate) use ending::{Closing, Stop};
pub(crate) use entry::{Ending, Id, Job};
pub(crate) use ledger::Part;

use crate::note::Item;
use crate::probes::Reached;
use crate::workload::{Service, Shape, Target};
use entry::{Entry, Fate, Tally};
use joggle_engine::{TaskId, Violation};
use std::collections::{HashMap, VecDeque};
use std::time::Instant;

/// How many entries a search looks at, so that a call costs the same in a run of any size.
const HORIZON: usize = 64;

pub(crate) type Checked<T = ()> = Result<T, Box<Violation>>;

/// Returns a violation unless the condition holds.
macro_rules! require {
    ($holds:expr, $clause:expr, $cause:literal, $($message:tt)+) => {
        if !$holds {
            return Err(Box::new(joggle_engine::Violation::new($clause, $cause, format!($($message)+))));
        }
    };
}
pub(crate) use require;

/// A place in the order in which the model heard of things.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Tick(u32);

impl Tick {
    const NEVER: Self = Self(u32::MAX);

    fn has_come(self) -> bool {
        self != Self::NEVER
    }
}

/// What was known when a call began.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Call {
    began: Tick,
    tally: Tally,
    entries: usize,
}

pub(crate) struct Model {
    service: Service,
    shape: Shape,
    tick: Tick,
    entries: Vec<Entry>,
    /// The identities of the entries past the first [`HORIZON`], which are searched instead.
    later_ids: HashMap<Id, Job>,
    /// What was said of jobs whose submitters have yet to learn their identities.
    early: Vec<Word>,
    tally: Tally,
    /// Jobs that have surely been queued, in that order. Those that have left go when they are first.
    queue: VecDeque<Job>,
    /// Likewise for those that have surely completed.
    completed: VecDeque<Job>,
    /// Likewise for those of them that have had no notice.
    unnoticed: VecDeque<Job>,
    /// Jobs whose call has ended, with the thread that has yet to be seen moving on from each.
    finishing: Vec<(TaskId, Job, Instant)>,
    closed: ending::Fact,
    halted: ending::Fact,
    interrupted: ending::Fact,
    stop: Option<Stop>,
    /// Whether some call has taken or destroyed every leftover.
    is_swept: bool,
    /// Calls under way that must not wait.
    calls: u32,
    /// Those of them that can take any job's outcome, name any job, or claim one.
    sweepers: u32,
    noticers: u32,
    claimers: u32,
    /// Threads that are about to drop a claimed job without beginning it.
    letting_go: Vec<TaskId>,
    values_alive: usize,
    wake: audit::Wake,
    reached: Reached,
}

impl Model {
    pub(crate) fn new(service: Service, shape: Shape) -> Self {
        Self {
            service,
            shape,
            tick: Tick(0),
            entries: Vec::with_capacity(12),
            later_ids: HashMap::new(),
            early: Vec::new(),
            tally: Tally::default(),
            queue: VecDeque::new(),
            completed: VecDeque::new(),
            unnoticed: VecDeque::new(),
            finishing: Vec::new(),
            closed: ending::Fact::NOT_YET,
            halted: ending::Fact::NOT_YET,
            interrupted: ending::Fact::NOT_YET,
            stop: None,
            is_swept: false,
            calls: 0,
            sweepers: 0,
            noticers: 0,
            claimers: 0,
            letting_go: Vec::new(),
            values_alive: 0,
            wake: audit::Wake::default(),
            reached: Reached::default(),
        }
    }

    /// A call that must not wait begins. [`Self::leave`] ends it.
    pub(crate) fn enter(&mut self) -> Call {
        self.calls += 1;
        self.observe()
    }

    pub(crate) fn leave(&mut self) {
        self.calls -= 1;
    }

    /// What is known now.
    pub(crate) fn observe(&mut self) -> Call {
        Call { began: self.next_tick(), tally: self.tally, entries: self.entries.len() }
    }

    pub(crate) fn reached(&mut self) -> &mut Reached {
        &mut self.reached
    }

    /// The job that `target` means just now, if any identity has been given out.
    pub(crate) fn resolve(&self, target: Target) -> Option<(Job, Id)> {
        let (back, only_live) = match target {
            Target::Live(back) => (back, true),
            Target::Any(back) => (back, false),
        };
        let known = |only_live: bool| {
            let recent = self.entries.iter().enumerate().rev().take(HORIZON);
            let fit = recent.filter(move |(_, entry)| !only_live || entry.fate == Fate::Wanted);
            fit.filter_map(|(index, entry)| Some((Job(index), entry.id?)))
        };
        known(only_live).take(usize::from(back) + 1).last().or_else(|| known(false).next())
    }

    /// The oldest outcome that is waiting to be taken, or else any job that may have one.
    pub(crate) fn oldest_wanted(&mut self) -> Option<(Job, Id)> {
        self.forget_departed();
        let wanted =
            |&job: &Job| Some(job).zip(self[job].id.filter(|_| self[job].fate == Fate::Wanted));
        self.completed.iter().chain(&self.queue).find_map(wanted)
    }

    fn next_tick(&mut self) -> Tick {
        self.tick.0 += 1;
        self.tick
    }

    fn name(&self, job: Job) -> Item {
        job.item(self.service)
    }

    /// The clause that binds this service.
    fn clause(&self, pool: &'static str, retirement: &'static str) -> &'static str {
        self.service.pick(pool, retirement)
    }

    fn forget_departed(&mut self) {
        let entries = &self.entries;
        while self.queue.pop_front_if(|job| !entries[job.0].is_unstarted()).is_some() {}
        while self.completed.pop_front_if(|job| entries[job.0].fate != Fate::Wanted).is_some() {}
        let is_told = |job: &mut Job| entries[job.0].noticed || entries[job.0].fate != Fate::Wanted;
        while self.unnoticed.pop_front_if(is_told).is_some() {}
    }
}

impl std::ops::Index<Job> for Model {
    type Output = Entry;

    fn index(&self, job: Job) -> &Entry {
        &self.entries[job.0]
    }
}
