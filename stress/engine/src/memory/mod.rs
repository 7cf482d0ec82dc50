//! The C++20 memory model, which is Rust's: stale reads of atomics, and data races.
//!
//! [`Memory`] is told of each operation as it happens. It answers which values a load may return,
//! and whether an access races with an earlier one. It never touches the program's memory, which
//! always holds the latest store, and the same calls always get the same answers.
//!
//! | Rule | Module |
//! |---|---|
//! | Threads, locks and fences order what tasks do | `tasks`, with `clock` |
//! | A load reads a store that it may still see | `atomics`, with `history` |
//! | Conflicting accesses must be ordered | `shadow`, with `page`, `page_table`, `shared` and `records` |
//! | A race is traced to an ordering that is too weak | `links` |
//!
//! The algorithm is Lidbury and Donaldson's ("Dynamic Race Detection for C++11", POPL 2017), with
//! the corrections for C++20 that Miri has made. Unlike Miri's, a `SeqCst` fence here adds no
//! happens-before edge of its own: as in the standard, it only limits what loads may read.

mod atomics;
mod clock;
mod history;
#[cfg(test)]
mod limit_tests;
mod links;
mod ordering;
mod outcome;
mod page;
mod page_table;
mod records;
mod reuse;
mod shadow;
mod shared;
mod tasks;

pub use outcome::{
    Access, AccessKind, Cell, Compared, Loaded, MissedStore, Race, RaceKind, WeakLink,
    WeakOperation,
};

use crate::ids::TaskId;
use clock::{Clock, Epoch};
use links::{Event, Log, Operation};
use ordering::{acquires, releases};
use records::{Accessor, Conflict};
use shadow::Shadow;
use std::sync::atomic::Ordering;
use tasks::Tasks;

/// The memory of one run. Every operation is that of the current task.
///
/// An access that returns a [`Race`] has still been noted in full, so the run can go on.
pub struct Memory {
    tasks: Tasks,
    shadow: Shadow,
    step: u64,
    /// How many atomic stores the run has made.
    stores: u64,
    /// How often the 32-bit times have run out.
    restarts: u32,
    /// Whether any atomic reaches into a second word.
    has_wide_atomics: bool,
    /// A buffer for the clock that a store releases.
    releasing: Clock,
    log: Option<Log>,
}

impl Default for Memory {
    fn default() -> Self {
        Self::new()
    }
}

impl Memory {
    /// A memory that nothing has touched. Task 0 is current.
    pub fn new() -> Self {
        let mut tasks = Tasks::default();
        tasks.reset();
        Self {
            tasks,
            shadow: Shadow::default(),
            step: 0,
            stores: 0,
            restarts: 0,
            has_wide_atomics: false,
            releasing: Clock::default(),
            log: None,
        }
    }

    /// Makes it as new, but keeps its allocations. The cost follows what the last run touched.
    pub fn reset(&mut self) {
        self.tasks.reset();
        self.shadow.clear();
        (self.step, self.stores, self.restarts) = (0, 0, 0);
        self.has_wide_atomics = false;
        self.log = None;
    }

    /// Logs synchronisation until the next reset, for [`weak_link`](Self::weak_link). No other
    /// answer changes.
    pub fn keep_history(&mut self) {
        self.log.get_or_insert_default();
    }

    /// Sets the step number that is kept with later operations, and reported back.
    #[inline]
    pub fn set_step(&mut self, step: u64) {
        self.step = step;
    }

    /// The current task's time, as a [`Race`] would report it for the next access.
    #[inline]
    pub fn epoch(&self) -> u64 {
        self.full_time(self.tasks.now)
    }

    /// Adds a task that starts after all that `parent` has done. The current task stays current,
    /// except that the run's first task, which has no parent, takes the place of task 0.
    pub fn spawn(&mut self, parent: Option<TaskId>, child: TaskId) {
        let Some(parent) = parent else { return self.tasks.spawn_root(child) };
        let current = self.tasks.current_id();
        self.switch_to(parent);
        self.log(Operation::Spawn(child));
        self.tasks.spawn_child(child);
        self.restart_if_out_of_time();
        self.switch_to(current);
    }

    /// Makes `task` the current one. It must have been spawned, and not joined.
    #[inline]
    pub fn switch_to(&mut self, task: TaskId) {
        self.tasks.switch_to(task);
    }

    /// Orders all that `ended` did before what the current task does next. As with threads, a task
    /// is joined at most once.
    pub fn join(&mut self, ended: TaskId) {
        self.log(Operation::Join(ended));
        self.tasks.join(ended);
    }

    /// Orders all that the task has done before every later [`acquire`](Self::acquire) of `key`,
    /// which names a lock, a descriptor or the like. Keys have nothing to do with addresses.
    pub fn release(&mut self, key: u64) {
        self.log(Operation::Release(key));
        self.tasks.release(key);
        self.tick();
    }

    /// Follows every earlier [`release`](Self::release) of `key`.
    pub fn acquire(&mut self, key: u64) {
        self.log(Operation::Acquire(key));
        self.tasks.acquire(key);
    }

    /// An atomic fence.
    pub fn fence(&mut self, ordering: Ordering) {
        self.log(Operation::Fence(ordering));
        let task = self.tasks.current_mut();
        task.after_seq_cst_update = false;
        if acquires(ordering) {
            task.clock.join(&task.unacquired);
        }
        if ordering == Ordering::SeqCst {
            self.tasks.order_with_seq_cst();
        }
        if releases(ordering) {
            let task = self.tasks.current_mut();
            task.fenced.copy_from(&task.clock);
            self.tick();
        }
    }

    /// A compiler fence. It does nothing, unless the task's last atomic operation was a `SeqCst`
    /// update: crossbeam-epoch and others write a `SeqCst` fence that way on x86.
    pub fn compiler_fence(&mut self) {
        if self.tasks.current().after_seq_cst_update {
            self.fence(Ordering::SeqCst);
        }
    }

    /// Keeps the task's later loads from missing any store made so far, and makes its own stores
    /// visible to later `SeqCst` fences and loads. It adds no happens-before edge.
    ///
    /// This is for futex calls, sleeps and yields, so that a task that waits sees new values.
    pub fn limit_staleness(&mut self) {
        self.tasks.order_with_seq_cst();
        self.tasks.current_mut().caught_up_to = self.stores;
        self.tick();
    }

    /// Notes a plain access if that is quick, as it is for memory that only this task uses. It
    /// neither allocates nor finds a race. If it says no, call [`read`](Self::read) or `write`.
    #[inline(always)]
    pub fn try_access(&mut self, address: usize, length: usize, is_write: bool) -> bool {
        self.shadow.access_owned(address, length, is_write, self.tasks.now)
    }

    /// A plain read.
    #[inline(always)]
    pub fn read(&mut self, address: usize, length: usize) -> Result<(), Race> {
        if self.shadow.access_owned(address, length, false, self.tasks.now) {
            return Ok(());
        }
        self.read_slowly(address, length)
    }

    /// A plain write.
    #[inline(always)]
    pub fn write(&mut self, address: usize, length: usize) -> Result<(), Race> {
        if self.shadow.access_owned(address, length, true, self.tasks.now) {
            return Ok(());
        }
        self.write_slowly(address, length)
    }

    /// Forgets all about a range, which now holds a new block or stack. Untouched parts cost nothing.
    pub fn allocate(&mut self, address: usize, length: usize) {
        self.shadow.allocate(address..address.saturating_add(length), self.tasks.now.slot);
    }

    /// Counts as a write. Any later access is a use after free, until the range is allocated again.
    pub fn free(&mut self, address: usize, length: usize) -> Result<(), Race> {
        let kind = AccessKind::Free;
        let by = Accessor { epoch: self.tasks.now, kind, clock: &self.tasks.current().clock };
        let conflict = self.shadow.free(address..address.saturating_add(length), by);
        conflict.map_or(Ok(()), |conflict| Err(self.race(conflict, kind)))
    }

    /// The orderings that let a data race happen, if a chain of atomic operations leads from its
    /// earlier access to its later one. Of a chain that is broken in several places, this is the
    /// first. It needs [`keep_history`](Self::keep_history), and is best asked at once.
    pub fn weak_link(&self, race: &Race) -> Option<WeakLink> {
        self.log.as_ref()?.weak_link(race)
    }

    // Each kind of access gets its own copy of `access`, in which the tests of the kind fold away.
    #[inline(never)]
    fn read_slowly(&mut self, address: usize, length: usize) -> Result<(), Race> {
        self.access(address, length, AccessKind::Read)
    }

    #[inline(never)]
    fn write_slowly(&mut self, address: usize, length: usize) -> Result<(), Race> {
        self.access(address, length, AccessKind::Write)
    }

    #[inline(always)]
    fn access(&mut self, address: usize, length: usize, kind: AccessKind) -> Result<(), Race> {
        let by = Accessor { epoch: self.tasks.now, kind, clock: &self.tasks.current().clock };
        let conflict = self.shadow.access(address..address.saturating_add(length), by);
        conflict.map_or(Ok(()), |conflict| Err(self.race(conflict, kind)))
    }

    #[cold]
    fn race(&self, conflict: Conflict, kind: AccessKind) -> Race {
        let access = |epoch, kind| Access {
            task: self.tasks.id_at(epoch),
            kind,
            epoch: self.full_time(epoch),
        };
        Race {
            kind: match conflict.kind {
                AccessKind::Free => RaceKind::UseAfterFree,
                _ => RaceKind::DataRace,
            },
            address: conflict.address,
            current: access(self.tasks.now, kind),
            earlier: access(conflict.epoch, conflict.kind),
        }
    }

    #[inline]
    fn full_time(&self, epoch: Epoch) -> u64 {
        u64::from(self.restarts) << u32::BITS | u64::from(epoch.time)
    }

    #[inline]
    fn log(&mut self, operation: Operation) {
        if self.log.is_some() {
            self.push_event(operation);
        }
    }

    #[cold]
    fn push_event(&mut self, operation: Operation) {
        let (task, epoch, step) = (self.tasks.current_id(), self.epoch(), self.step);
        self.log.get_or_insert_default().push(Event { task, epoch, step, operation });
    }

    #[inline]
    fn tick(&mut self) {
        self.tasks.tick();
        self.restart_if_out_of_time();
    }

    /// When a time is about to overflow, all that was done so far is forgotten, as if it happened
    /// before all that follows. That can hide a race, and cannot invent one.
    #[inline]
    fn restart_if_out_of_time(&mut self) {
        if self.tasks.is_out_of_time() {
            std::hint::cold_path();
            self.tasks.restart_clocks();
            self.shadow.clear();
            self.restarts += 1;
        }
    }
}
