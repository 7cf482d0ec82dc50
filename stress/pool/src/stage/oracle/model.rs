//! The model's state, and the bookkeeping that all its checks share.

use super::entry::{
    Entry, Interest, LoopState, NoticeState, OwnerIndex, OwnerState, Progress, Turns, WaiterKind,
};
use crate::catalogue::{Probe, ProbeSet};
use crate::ledger::{Job, Ledger};
use crate::note::Item;
use crate::script::{Service, Target};
use crate::stage::workload::{Build, Task};
use joggle_engine::TaskId;
use joggle_pool::stage::Ticket;
use std::time::Instant;

pub(crate) struct Model {
    pub(super) build: Build,
    /// Added to the number of each job in its name, which keeps two loops' jobs apart.
    pub(super) first_number: usize,
    pub(super) entries: Vec<Entry>,
    pub(crate) ledger: Ledger,
    pub(super) owners: Vec<OwnerState>,
    pub(crate) thread: Option<TaskId>,
    pub(crate) loop_state: LoopState,
    /// The future that is being polled.
    pub(crate) polling: Option<Job>,
    pub(super) turns: Turns,
    pub(super) grace: Option<Instant>,
    pub(super) is_released: bool,
    /// Whether another thread has set out to close admission, and to drop the service.
    pub(super) closing: bool,
    pub(super) halting: bool,
    /// How many jobs have begun, and how many had begun before the last turn or release.
    pub(super) begun: usize,
    pub(super) begun_before_call: usize,
    pub(crate) answers: usize,
    /// How often it was told that memory, a thread or a descriptor could not be had.
    pub(crate) refusals: usize,
    pub(crate) reached: ProbeSet,
}

impl Model {
    pub(crate) fn new(build: Build, first_number: usize) -> Self {
        Self {
            build,
            first_number,
            entries: Vec::with_capacity(16),
            ledger: Ledger::default(),
            owners: vec![OwnerState::default()],
            thread: None,
            loop_state: LoopState::Calling,
            polling: None,
            turns: Turns::default(),
            grace: None,
            is_released: false,
            closing: false,
            halting: false,
            begun: 0,
            begun_before_call: 0,
            answers: 0,
            refusals: 0,
            reached: ProbeSet::default(),
        }
    }

    /// What [`Self::add`] will give.
    pub(crate) fn next_job(&self) -> Job {
        Job(self.entries.len())
    }

    /// A job is about to be handed to the stage.
    pub(crate) fn add(
        &mut self,
        owner_index: OwnerIndex,
        kind: WaiterKind,
        task: Task,
        deadline: Option<Instant>,
    ) -> Job {
        let interest = self.interest_under(owner_index);
        self.entries.push(Entry {
            task,
            kind,
            owner_index,
            deadline,
            ticket: None,
            interest,
            progress: Progress::Unstarted,
            notice: NoticeState::Untold,
            has_future: kind != WaiterKind::Mailbox,
            may_hold_slot: true,
        });
        self.ledger.add_job()
    }

    /// The loop hands a resource to a future that closes it.
    pub(crate) fn closing(&mut self, job: Job) {
        let interest = self.interest_under(OwnerIndex::STAGE);
        let entry = &mut self.entries[job.0];
        (entry.kind, entry.interest, entry.has_future) = (WaiterKind::Close, interest, true);
    }

    pub(crate) fn name(&self, job: Job) -> Item {
        let noun = self.build.service.pick("job", "resource");
        Item { noun, number: self.first_number + job.0 }
    }

    pub(crate) fn task(&self, job: Job) -> Task {
        self[job].task
    }

    pub(crate) fn reach(&mut self, probe: Probe) {
        self.reached.mark(probe, true);
    }

    pub(crate) fn set_neglectful(&mut self, owner_index: OwnerIndex, is_neglectful: bool) {
        self.owners[owner_index.0].is_neglectful = is_neglectful;
    }

    /// The ticket that `target` means just now, among those of `owner_index` if one is given.
    pub(crate) fn resolve(
        &self,
        target: Target,
        owner_index: Option<OwnerIndex>,
    ) -> Option<(Job, OwnerIndex)> {
        let (Target::Live(back) | Target::Any(back)) = target;
        let fits = |entry: &Entry| {
            entry.ticket.is_some()
                && (matches!(target, Target::Any(_)) || entry.interest == Interest::Wanted)
                && owner_index.is_none_or(|owner_index| owner_index == entry.owner_index)
        };
        let newest_first = self.jobs().rev().filter(|(_, entry)| fits(entry));
        newest_first.take(usize::from(back) + 1).last().map(|(job, entry)| (job, entry.owner_index))
    }

    pub(crate) fn ticket(&self, job: Job) -> Option<Ticket> {
        self[job].ticket
    }

    /// Whether another answer must come, provided that every actor reads its mailbox.
    pub(crate) fn expects_answer(&self) -> bool {
        let has_room =
            self.count(|entry| entry.interest == Interest::Held) < self.build.shape.max_jobs;
        self.entries.iter().any(|entry| match entry.kind {
            WaiterKind::Reserve => entry.has_future && has_room,
            _ => entry.has_future || entry.interest == Interest::Wanted,
        })
    }

    pub(crate) fn is_busy(&self, owner_index: OwnerIndex) -> bool {
        self.count(|entry| entry.owner_index == owner_index && entry.interest == Interest::Wanted)
            > 0
    }

    pub(super) fn jobs(&self) -> impl DoubleEndedIterator<Item = (Job, &Entry)> {
        self.entries.iter().enumerate().map(|(index, entry)| (Job(index), entry))
    }

    pub(super) fn count(&self, is_counted: impl Fn(&Entry) -> bool) -> usize {
        self.entries.iter().filter(|entry| is_counted(entry)).count()
    }

    pub(super) fn is_pool(&self) -> bool {
        self.build.service == Service::Pool
    }
}

impl std::ops::Index<Job> for Model {
    type Output = Entry;

    fn index(&self, job: Job) -> &Entry {
        &self.entries[job.0]
    }
}
