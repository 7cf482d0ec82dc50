//! What every thread of a run is doing, so that a hang is found at once and never by a timeout.
//!
//! A thread records what it will wait for before it blocks, and marks itself as running before it does
//! anything else. It leaves a wait only for a reason that [`ThreadTable::is_due`] can see. So when no
//! thread is running or due, none can act until a timer ends. The last thread to stop notices that.

use super::readiness;
use super::signals::Interrupt;
use joggle_engine::{Step, Stuck, TaskId};
use std::os::fd::{AsFd, OwnedFd};
use std::panic::Location;
use std::sync::{Arc, Condvar};
use std::time::Instant;

/// A place in the pool's source.
pub(super) type At = &'static Location<'static>;

/// A lock, condition variable or pipe. It cannot move while a thread holds it or waits for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Address(usize);

impl Address {
    pub(super) fn of<T>(object: &T) -> Self {
        Self(std::ptr::from_ref(object).addr())
    }
}

impl From<Address> for u64 {
    fn from(address: Address) -> Self {
        address.0 as Self
    }
}

/// Orders waits and notifications, so that a wait takes only a notification sent after it began.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sequence(u64);

impl Sequence {
    /// Whether no wait or notification came between `earlier` and this.
    pub(super) fn follows(self, earlier: Self) -> bool {
        self.0 == earlier.0 + 1
    }
}

/// What ends a sleep, apart from its timer.
pub(super) enum Until {
    Unlocked(Address),
    Notified(Address),
    /// The descriptor is the one whose readiness ends the system call.
    Readable {
        pipe: Address,
        fd: Arc<OwnedFd>,
        interrupt: Option<Interrupt>,
    },
    Ended(TaskId),
    Unparked,
    Nothing,
}

pub(super) struct Sleep {
    /// As in "waits for *this*".
    pub(super) what: &'static str,
    pub(super) until: Until,
    pub(super) timer: Option<Instant>,
    pub(super) at: Option<At>,
}

impl Sleep {
    /// A sleep in the pool's code, at the caller's line.
    #[track_caller]
    pub(super) fn new(what: &'static str, until: Until, timer: Option<Instant>) -> Self {
        Self { what, until, timer, at: Some(Location::caller()) }
    }
}

pub(super) enum Status {
    Running,
    Asleep(Sleep),
    /// Held back until no thread is running or due.
    Stalled,
    /// Held back until no thread is running, due or stalled.
    Settling,
    Ended,
}

pub(super) struct Task {
    pub(super) name: String,
    /// The pool's name for it, if the pool started it.
    pub(super) role: Option<&'static str>,
    pub(super) status: Status,
    /// The pool's locks that it held when it last stopped running.
    pub(super) locks: Vec<Address>,
    /// An `unpark` came while it was not parked.
    pub(super) has_permit: bool,
    /// Notified when another thread sets it running.
    pub(super) resumed: Arc<Condvar>,
}

/// What a review found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    GoesOn,
    Done,
    Hang,
    Livelock,
}

#[derive(Default)]
pub(super) struct ThreadTable {
    pub(super) tasks: Vec<Task>,
    /// Notifications that no sleeper has consumed yet, oldest first. They name no thread, because
    /// the kernel chooses which one wakes.
    notifications: Vec<(Address, Sequence)>,
    sequences: u64,
    /// The earliest timer at the moment that the last `settle` ended.
    pub(super) timer_when_settled: Option<Instant>,
    /// In lockstep, how many more times the stalled threads are let go, all together.
    pub(super) rounds_left: Option<u64>,
}

impl ThreadTable {
    pub(super) fn task(&mut self, task: TaskId) -> &mut Task {
        &mut self.tasks[task.index()]
    }

    pub(super) fn sleeps(&self) -> impl Iterator<Item = (usize, &Sleep)> {
        self.tasks.iter().enumerate().filter_map(|(index, task)| match &task.status {
            Status::Asleep(sleep) => Some((index, sleep)),
            _ => None,
        })
    }

    /// The roles of the pool's threads that have not ended.
    pub(super) fn workers(&self) -> impl Iterator<Item = &'static str> {
        let alive = self.tasks.iter().filter(|task| !matches!(task.status, Status::Ended));
        alive.filter_map(|task| task.role)
    }

    pub(super) fn sequence(&mut self) -> Sequence {
        self.sequences += 1;
        Sequence(self.sequences)
    }

    /// Notifies up to `most` of the sleepers that have not been, and says whether there was one.
    pub(super) fn notify(&mut self, condvar: Address, most: usize) -> bool {
        let waits = |sleep: &Sleep| matches!(sleep.until, Until::Notified(it) if it == condvar);
        let sleepers = self.sleeps().filter(|(_, sleep)| waits(sleep)).count();
        let notified = self.notifications.iter().filter(|sent| sent.0 == condvar).count();
        let notification = (condvar, self.sequence());
        self.notifications.extend(std::iter::repeat_n(notification, most.min(sleepers - notified)));
        sleepers > notified
    }

    /// Takes the oldest notification that was sent after a wait began with `sequence`.
    pub(super) fn take_notification(&mut self, condvar: Address, sequence: Sequence) -> bool {
        let found =
            self.notifications.iter().position(|sent| sent.0 == condvar && sent.1 > sequence);
        found.map(|at| self.notifications.remove(at)).is_some()
    }

    pub(super) fn unpark(&mut self, task: TaskId) {
        let task = self.task(task);
        match task.status {
            Status::Asleep(Sleep { until: Until::Unparked, .. }) => task.resume(),
            _ => task.has_permit = true,
        }
    }

    /// Whether a thread sleeps on `pipe`, and will until something is written.
    pub(super) fn is_slept_on(&self, pipe: Address) -> bool {
        self.sleeps().any(|(_, sleep)| {
            matches!(sleep.until, Until::Readable { pipe: it, .. } if it == pipe)
                && !self.is_due(sleep, Instant::now())
        })
    }

    /// Whether the sleeper has been given a reason to wake, and only has to be scheduled.
    fn is_due(&self, sleep: &Sleep, now: Instant) -> bool {
        sleep.timer.is_some_and(|timer| timer <= now)
            || match &sleep.until {
                Until::Unlocked(lock) => !self.tasks.iter().any(|task| task.locks.contains(lock)),
                Until::Notified(it) => self.notifications.iter().any(|sent| sent.0 == *it),
                Until::Readable { interrupt: Some(_), .. } => true,
                Until::Readable { fd, .. } => readiness::is_readable(fd.as_fd()),
                Until::Ended(task) => matches!(self.tasks[task.index()].status, Status::Ended),
                Until::Unparked | Until::Nothing => false,
            }
    }

    /// Whether no thread is running or about to.
    pub(super) fn is_quiescent(&self) -> bool {
        if self.tasks.iter().any(|task| matches!(task.status, Status::Running)) {
            return false;
        }
        let now = Instant::now();
        !self.sleeps().any(|(_, sleep)| self.is_due(sleep, now))
    }

    /// Called whenever a thread stops. If no thread can run, it resumes a stalled or settling one.
    pub(super) fn review(&mut self) -> Progress {
        if !self.is_quiescent() {
            return Progress::GoesOn;
        }
        let timer = self.sleeps().filter_map(|(_, sleep)| sleep.timer).min();
        let mut stalled = self.tasks.iter_mut().filter(|it| matches!(it.status, Status::Stalled));
        if let Some(first) = stalled.next() {
            match &mut self.rounds_left {
                Some(0) => return Progress::Livelock,
                Some(rounds) => {
                    *rounds -= 1;
                    stalled.for_each(Task::resume);
                }
                None => {}
            }
            first.resume();
            return Progress::GoesOn;
        }
        if let Some(task) = self.tasks.iter_mut().find(|it| matches!(it.status, Status::Settling)) {
            self.timer_when_settled = timer;
            task.resume();
            return Progress::GoesOn;
        }
        match (timer, self.sleeps().next()) {
            (Some(_), _) => Progress::GoesOn,
            (None, Some(_)) => Progress::Hang,
            (None, None) => Progress::Done,
        }
    }

    /// Who waits for what.
    pub(super) fn stuck(&self) -> Vec<Stuck> {
        let describe = |(thread, sleep): (usize, &Sleep)| Stuck {
            thread,
            waits_for: sleep.what.to_owned(),
            location: sleep.at.map(Step::place),
        };
        self.sleeps().map(describe).collect()
    }
}

impl Task {
    fn resume(&mut self) {
        self.status = Status::Running;
        self.resumed.notify_one();
    }
}
