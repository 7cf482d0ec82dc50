//! An independent model of one stage, which judges what the real one does.
//!
//! It never asks the stage. The loop is the only caller, so the model knows exactly which jobs are
//! wanted and by whom. Only what workers and a thread that stops the service do is uncertain.
//!
//! | File | Checks |
//! |---|---|
//! | `answers` | What futures, submissions and tickets give (S3, S4, S6) |
//! | `budgets` | Each limit on bytes, and each allocation that fails (S8) |
//! | `notices` | One notice a job, for its own owner, and in order when held back (S3) |
//! | `turns` | The quota, busy polling and where wakers run (S2, S5) |
//! | `ending` | Retiring owners, the drain and the release (S4, S5, S7) |
//! | `running` | Where jobs run, their tokens and the life of their values (S4 to S6) |
//! | `audit` | With every thread asleep: who still waits, and for what (S1 to S7, S9) |

mod answers;
mod audit;
mod budgets;
mod ending;
mod notices;
mod running;
mod turns;

pub(super) use answers::Got;
pub(super) use audit::Doing;
pub(super) use budgets::{check_metered, check_scratch};
pub(super) use ending::Why;
pub(super) use running::{Ending, Part};

use crate::note::Item;
use crate::probes::{Probe, Reached};
use crate::workload::stage::{Build, Manner, Task};
use crate::workload::{Service, Target};
use joggle_engine::TaskId;
use joggle_pool::stage::{OwnerId, Ticket};
use std::time::Instant;

/// A job or a resource of one loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Job(pub(super) usize);

/// One owner of jobs, for as long as it lives. Its successor in the same place is another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Tenant(pub(super) usize);

impl Tenant {
    /// The stage itself.
    pub(super) const STAGE: Self = Self(0);
}

/// How a job's waiter hears of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    Mailbox,
    Call(Manner),
    Reserve,
    Close,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fate {
    /// It has a waiter on the stage.
    Wanted,
    /// A resource that the loop holds.
    Held,
    /// A call that gives it up is under way.
    Leaving(Why),
    Abandoned(Why),
    /// Its waiter has its answer, and it holds no slot.
    Settled,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Run {
    Unstarted,
    /// With the number of jobs that began before it.
    Running(usize),
    Ended(Ending),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Word {
    Untold,
    /// A full mailbox refused its notice.
    Refused,
    Told,
}

#[derive(Debug)]
pub(super) struct Entry {
    task: Task,
    route: Route,
    tenant: Tenant,
    deadline: Option<Instant>,
    ticket: Option<Ticket>,
    fate: Fate,
    run: Run,
    word: Word,
    /// Whether a future has yet to give its answer.
    has_future: bool,
    /// True until it is sure that it does not.
    may_hold_slot: bool,
    /// By [`Part`].
    alive: [bool; 2],
}

#[derive(Debug, Default)]
struct Tenancy {
    id: Option<OwnerId>,
    is_retired: bool,
    /// It does not read its mailbox, so nothing shows whether it has had its notices.
    is_neglectful: bool,
    /// Its task is asleep until it has a notice.
    awaits_notice: bool,
    /// Its mailbox has refused a notice, and it has not since found that none is held back.
    is_backed_up: bool,
}

pub(super) struct Model {
    build: Build,
    /// Added to the number of each job in its name, which keeps two loops' jobs apart.
    first_number: usize,
    entries: Vec<Entry>,
    tenancies: Vec<Tenancy>,
    pub(super) thread: Option<TaskId>,
    pub(super) doing: Doing,
    /// The future that is being polled.
    pub(super) polling: Option<Job>,
    turns: turns::Turns,
    grace: Option<Instant>,
    is_released: bool,
    /// Whether another thread has set out to close admission, and to drop the service.
    closing: bool,
    halting: bool,
    /// How many jobs have begun, and how many had when the last turn or release did.
    begun: usize,
    begun_before_call: usize,
    pub(super) answers: usize,
    /// How often it was told that memory, a thread or a descriptor could not be had.
    pub(super) refusals: usize,
    pub(super) reached: Reached,
}

impl Model {
    pub(super) fn new(build: Build, first_number: usize) -> Self {
        Self {
            build,
            first_number,
            entries: Vec::with_capacity(16),
            tenancies: vec![Tenancy::default()],
            thread: None,
            doing: Doing::Calling,
            polling: None,
            turns: turns::Turns::default(),
            grace: None,
            is_released: false,
            closing: false,
            halting: false,
            begun: 0,
            begun_before_call: 0,
            answers: 0,
            refusals: 0,
            reached: Reached::default(),
        }
    }

    /// What [`Self::add`] will give.
    pub(super) fn next_job(&self) -> Job {
        Job(self.entries.len())
    }

    /// A job is about to be handed to the stage.
    pub(super) fn add(
        &mut self,
        tenant: Tenant,
        route: Route,
        task: Task,
        deadline: Option<Instant>,
    ) -> Job {
        let fate = self.fate_under(tenant);
        self.entries.push(Entry {
            task,
            route,
            tenant,
            deadline,
            ticket: None,
            fate,
            run: Run::Unstarted,
            word: Word::Untold,
            has_future: route != Route::Mailbox,
            may_hold_slot: true,
            alive: [false; 2],
        });
        Job(self.entries.len() - 1)
    }

    /// The loop hands a resource to a future that closes it.
    pub(super) fn closing(&mut self, job: Job) {
        let fate = self.fate_under(Tenant::STAGE);
        let entry = &mut self.entries[job.0];
        (entry.route, entry.fate, entry.has_future) = (Route::Close, fate, true);
    }

    pub(super) fn name(&self, job: Job) -> Item {
        let noun = self.build.service.pick("job", "resource");
        Item { noun, number: self.first_number + job.0 }
    }

    pub(super) fn task(&self, job: Job) -> Task {
        self[job].task
    }

    pub(super) fn reach(&mut self, probe: Probe) {
        self.reached.mark(probe, true);
    }

    pub(super) fn set_neglectful(&mut self, tenant: Tenant, is_neglectful: bool) {
        self.tenancies[tenant.0].is_neglectful = is_neglectful;
    }

    /// The ticket that `target` means just now, among those of `tenant` if one is given.
    pub(super) fn resolve(&self, target: Target, tenant: Option<Tenant>) -> Option<(Job, Tenant)> {
        let (Target::Live(back) | Target::Any(back)) = target;
        let fits = |entry: &Entry| {
            entry.ticket.is_some()
                && (matches!(target, Target::Any(_)) || entry.fate == Fate::Wanted)
                && tenant.is_none_or(|tenant| tenant == entry.tenant)
        };
        let newest_first = self.jobs().rev().filter(|(_, entry)| fits(entry));
        newest_first.take(usize::from(back) + 1).last().map(|(job, entry)| (job, entry.tenant))
    }

    pub(super) fn ticket(&self, job: Job) -> Option<Ticket> {
        self[job].ticket
    }

    /// Whether one more answer has to come, if every actor reads its mailbox.
    pub(super) fn expects_answer(&self) -> bool {
        let has_room = self.count(|entry| entry.fate == Fate::Held) < self.build.shape.max_jobs;
        self.entries.iter().any(|entry| match entry.route {
            Route::Reserve => entry.has_future && has_room,
            _ => entry.has_future || entry.fate == Fate::Wanted,
        })
    }

    pub(super) fn is_busy(&self, tenant: Tenant) -> bool {
        self.count(|entry| entry.tenant == tenant && entry.fate == Fate::Wanted) > 0
    }

    fn jobs(&self) -> impl DoubleEndedIterator<Item = (Job, &Entry)> {
        self.entries.iter().enumerate().map(|(index, entry)| (Job(index), entry))
    }

    fn count(&self, is_counted: impl Fn(&Entry) -> bool) -> usize {
        self.entries.iter().filter(|entry| is_counted(entry)).count()
    }

    fn is_pool(&self) -> bool {
        self.build.service == Service::Pool
    }
}

impl std::ops::Index<Job> for Model {
    type Output = Entry;

    fn index(&self, job: Job) -> &Entry {
        &self.entries[job.0]
    }
}
