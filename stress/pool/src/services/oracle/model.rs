//! The model's state, and the bookkeeping that all its checks share.

use super::entry::{Admission, Counts, Entry, Id, Interest, Progress, Stamp};
use super::events::{Announcement, Call, Milestone, Shutdown, WakeState};
use crate::catalogue::ProbeSet;
use crate::check::{Checked, require};
use crate::ledger::{Job, Ledger};
use crate::note::Item;
use crate::script::{Service, Shape, Target};
use joggle_engine::TaskId;
use joggle_pool::OwnerTag;
use std::collections::{HashMap, VecDeque};
use std::time::Instant;

/// How many entries a search looks at, so that a call costs the same in a run of any size.
pub(super) const SCAN_LIMIT: usize = 64;

pub(crate) struct Model {
    pub(super) service: Service,
    pub(super) shape: Shape,
    pub(super) stamp: Stamp,
    pub(super) entries: Vec<Entry>,
    /// The identities of the entries past the first [`SCAN_LIMIT`], which are searched instead.
    pub(super) later_ids: HashMap<Id, Job>,
    /// Announcements of jobs whose `submit` has not yet returned their identity.
    pub(super) early: Vec<Announcement>,
    pub(super) counts: Counts,
    most_held: u32,
    /// Jobs that have surely been queued, oldest first. One that has left stays until it is at the front.
    pub(super) queue: VecDeque<Job>,
    /// Likewise for those that have surely completed.
    pub(super) completed: VecDeque<Job>,
    /// Likewise for those of them that have had no notice.
    pub(super) unnoticed: VecDeque<Job>,
    /// Jobs whose body has returned, and whose thread may not yet have recorded that in the pool.
    pub(super) finishing: Vec<(TaskId, Job, Instant)>,
    pub(super) closed: Milestone,
    pub(super) halted: Milestone,
    pub(super) interrupted: Milestone,
    pub(super) stop: Option<Shutdown>,
    /// Whether some call has taken or destroyed every leftover.
    pub(super) is_emptied: bool,
    /// How many nonblocking calls are in progress.
    pub(super) calls: u32,
    /// How many of those could take any job's outcome, any job's notice, or claim any job.
    pub(super) bulk_takers: u32,
    pub(super) notice_readers: u32,
    pub(super) claimers: u32,
    /// Threads that are about to drop a claimed job without beginning it.
    pub(super) dropping_claim: Vec<TaskId>,
    pub(super) ledger: Ledger,
    pub(super) wake: WakeState,
    pub(crate) reached: ProbeSet,
}

impl Model {
    pub(crate) fn new(service: Service, shape: Shape) -> Self {
        Self {
            service,
            shape,
            stamp: Stamp(0),
            entries: Vec::with_capacity(12),
            later_ids: HashMap::new(),
            early: Vec::new(),
            counts: Counts::default(),
            most_held: 0,
            queue: VecDeque::new(),
            completed: VecDeque::new(),
            unnoticed: VecDeque::new(),
            finishing: Vec::new(),
            closed: Milestone::NOT_YET,
            halted: Milestone::NOT_YET,
            interrupted: Milestone::NOT_YET,
            stop: None,
            is_emptied: false,
            calls: 0,
            bulk_takers: 0,
            notice_readers: 0,
            claimers: 0,
            dropping_claim: Vec::new(),
            ledger: Ledger::default(),
            wake: WakeState::default(),
            reached: ProbeSet::default(),
        }
    }

    /// A nonblocking call begins. [`Self::leave`] ends it.
    pub(crate) fn enter(&mut self) -> Call {
        self.calls += 1;
        self.observe()
    }

    pub(crate) fn leave(&mut self) {
        self.calls -= 1;
    }

    /// How many jobs were admitted, and the most that surely held a slot at once.
    pub(crate) fn job_counts(&self) -> (u32, u32) {
        (self.counts.admitted, self.most_held)
    }

    /// What is known now.
    pub(crate) fn observe(&mut self) -> Call {
        Call { began: self.next_stamp(), counts: self.counts, entries: self.entries.len() }
    }

    /// The job that `target` means just now, if any identity has been given out.
    pub(crate) fn resolve(&self, target: Target) -> Option<(Job, Id)> {
        let (back, only_live) = match target {
            Target::Live(back) => (back, true),
            Target::Any(back) => (back, false),
        };
        let known = |only_live: bool| {
            let recent = self.entries.iter().enumerate().rev().take(SCAN_LIMIT);
            let fit =
                recent.filter(move |(_, entry)| !only_live || entry.interest == Interest::Wanted);
            fit.filter_map(|(index, entry)| Some((Job(index), entry.id?)))
        };
        known(only_live).take(usize::from(back) + 1).last().or_else(|| known(false).next())
    }

    /// The oldest outcome that is waiting to be taken, or else any job that may have one.
    pub(crate) fn oldest_wanted(&mut self) -> Option<(Job, Id)> {
        self.forget_departed();
        let wanted = |&job: &Job| {
            Some(job).zip(self[job].id.filter(|_| self[job].interest == Interest::Wanted))
        };
        self.completed.iter().chain(&self.queue).find_map(wanted)
    }

    pub(super) fn next_stamp(&mut self) -> Stamp {
        self.stamp.0 += 1;
        self.stamp
    }

    pub(super) fn name(&self, job: Job) -> Item {
        job_name(self.service, job)
    }

    /// The clause that binds this service.
    pub(super) fn clause(&self, pool: &'static str, retirement: &'static str) -> &'static str {
        self.service.pick(pool, retirement)
    }

    /// Drops jobs that have left from the front of each list.
    pub(super) fn forget_departed(&mut self) {
        let entries = &self.entries;
        while self.queue.pop_front_if(|job| !entries[job.0].is_unstarted()).is_some() {}
        while self
            .completed
            .pop_front_if(|job| entries[job.0].interest != Interest::Wanted)
            .is_some()
        {}
        let is_told =
            |job: &mut Job| entries[job.0].noticed || entries[job.0].interest != Interest::Wanted;
        while self.unnoticed.pop_front_if(is_told).is_some() {}
    }

    /// A client is about to submit a job or reserve a cleanup.
    pub(crate) fn ask(&mut self, now: Instant, deadline: Option<Instant>) -> Job {
        let job = self.ledger.add_job();
        let entry = Entry {
            id: None,
            tag: tag_of(job),
            admission: Admission::Asked,
            queued: [self.stamp, Stamp::NEVER],
            asked_at: now,
            deadline,
            progress: Progress::Unstarted,
            finished: [Stamp::NEVER; 2],
            interest: Interest::Wanted,
            unwanted: Stamp::NEVER,
            freed: Stamp::NEVER,
            callers: 0,
            cancellers: 0,
            noticed: false,
            has_output: false,
            is_dropped_unrun: false,
        };
        self.counts.replace(Counts::default(), entry.counts());
        self.entries.push(entry);
        job
    }

    /// Changes an entry and keeps the sums right.
    #[inline]
    pub(super) fn update(&mut self, job: Job, change: impl FnOnce(&mut Entry)) {
        let now = self.next_stamp();
        let entry = &mut self.entries[job.0];
        let old = entry.counts();
        change(entry);
        if entry.interest != Interest::Wanted {
            entry.unwanted = entry.unwanted.min(now);
        }
        if entry.is_freed() {
            entry.freed = entry.freed.min(now);
        }
        self.counts.replace(old, entry.counts());
        self.most_held = self.most_held.max(self.counts.surely_held);
    }

    /// A slot is held while its job is queued, running, abandoned but alive, or unread (L2).
    pub(super) fn check_capacity(&self) -> Checked {
        let (held, most) = (self.counts.surely_held as usize, self.shape.max_jobs);
        require!(
            held <= most || self.bulk_takers > 0,
            self.clause("L2", "R3"),
            "over-capacity",
            "{held} jobs hold a slot at once, and `max_jobs` is {most}."
        );
        Ok(())
    }
}

impl std::ops::Index<Job> for Model {
    type Output = Entry;

    fn index(&self, job: Job) -> &Entry {
        &self.entries[job.0]
    }
}

/// What a trace calls a job of `service`.
pub(crate) fn job_name(service: Service, job: Job) -> Item {
    Item { noun: service.pick("job", "resource"), number: job.0 + 1 }
}

/// The tag that a job is submitted with. It is never the default, so that a lost tag is noticed.
pub(crate) fn tag_of(job: Job) -> OwnerTag {
    OwnerTag(job.0 as u64 + 1)
}
