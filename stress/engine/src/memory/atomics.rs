//! Atomic loads, stores and updates.
//!
//! The modification order is the order of execution, so only a load can be out of date.

use super::Memory;
use super::history::{Origin, Store};
use super::links::Operation;
use super::ordering::{acquires, releases};
use super::outcome::{AccessKind, Cell, Compared, Loaded, Race};
use super::records::{Accessor, WORD};
use std::sync::atomic::Ordering::{self, SeqCst};

/// The widest atomic, in bytes.
const WIDEST: usize = 16;

/// An atomic that has been looked up.
#[derive(Clone, Copy)]
struct Atomic {
    cell: Cell,
    /// The shared word in which it starts.
    word: u32,
    history: u32,
    /// Whether its present value comes from no atomic operation that the model has seen.
    is_fresh: bool,
}

/// Values are zero-extended to 128 bits. `latest` and `old` are what real memory holds.
///
/// `choose` gets the number of stores that may be read, if there are two or more, and returns which
/// to read: 0 is the latest, and higher numbers are older. An operation that returns a race has
/// read the latest, without a choice, and has had its full effect.
impl Memory {
    /// An atomic load. It also stands for a weak compare-and-swap that fails for no reason.
    #[inline]
    pub fn load(
        &mut self,
        cell: Cell,
        ordering: Ordering,
        latest: u128,
        choose: impl FnOnce(usize) -> usize,
    ) -> Result<Loaded, Race> {
        let atomic = self.find(cell, latest);
        let age = match self.oldest_readable(atomic, ordering) {
            0 => 0,
            _ if self.would_race(cell, AccessKind::AtomicRead) => 0,
            oldest => choose(oldest + 1).min(oldest),
        };
        self.finish_load(atomic, ordering, age)
    }

    /// An atomic store.
    pub fn store(
        &mut self,
        cell: Cell,
        ordering: Ordering,
        old: u128,
        new: u128,
    ) -> Result<(), Race> {
        let atomic = self.find(cell, old);
        self.finish_store(atomic, ordering, new, false)
    }

    /// A read-modify-write, which always reads the latest store.
    pub fn update(
        &mut self,
        cell: Cell,
        ordering: Ordering,
        old: u128,
        new: u128,
    ) -> Result<(), Race> {
        let atomic = self.find(cell, old);
        self.finish_update(atomic, ordering, new)
    }

    /// A strong compare-and-swap. It may fail by reading a stale value other than `expected`.
    #[expect(clippy::too_many_arguments, reason = "std's five, and the two that a load needs")]
    #[inline]
    pub fn compare_exchange(
        &mut self,
        cell: Cell,
        success: Ordering,
        failure: Ordering,
        expected: u128,
        new: u128,
        latest: u128,
        choose: impl FnOnce(usize) -> usize,
    ) -> Result<Compared, Race> {
        let atomic = self.find(cell, latest);
        let matches = latest == expected;
        let kind = if matches { AccessKind::AtomicWrite } else { AccessKind::AtomicRead };
        let age = match self.stale_mismatches(atomic, failure, expected).count() {
            0 => 0,
            _ if self.would_race(cell, kind) => 0,
            stale => {
                let chosen =
                    self.stale_mismatches(atomic, failure, expected).take(choose(stale + 1));
                chosen.last().unwrap_or(0)
            }
        };
        if age > 0 || !matches {
            return Ok(Compared { stored: false, seen: self.finish_load(atomic, failure, age)? });
        }
        let checked = self.finish_update(atomic, success, new);
        // Older releases of concurrent-queue and event-listener fence on x86 by swapping 1 into a
        // new `AtomicUsize` that they never use again.
        if atomic.is_fresh
            && (success, failure, cell.size, expected, new) == (SeqCst, SeqCst, 8, 0, 1)
        {
            self.fence(SeqCst);
        }
        checked.map(|()| Compared { stored: true, seen: Loaded { value: latest, missed: None } })
    }

    /// The ages of the stale stores on which a compare-and-swap could fail.
    #[inline]
    fn stale_mismatches(
        &self,
        atomic: Atomic,
        failure: Ordering,
        expected: u128,
    ) -> impl Iterator<Item = usize> {
        let history = &self.shadow.shared.histories[atomic.history];
        (1..self.oldest_readable(atomic, failure) + 1)
            .filter(move |&age| history.store(age).value != expected)
    }

    #[inline(always)]
    fn find(&mut self, cell: Cell, latest: u128) -> Atomic {
        let word = self.shadow.share(cell.address);
        let shared = &mut self.shadow.shared;
        let known =
            shared.words[word].atomics.iter().find(|&&id| shared.histories[id].cell() == cell);
        let Some(&history) = known else {
            return Atomic {
                cell,
                word,
                history: self.add_history(cell, word, latest),
                is_fresh: true,
            };
        };
        // Code that the model cannot see, such as the kernel, may have written to it.
        let is_fresh = shared.histories[history].store(0).value != latest;
        if is_fresh {
            shared.histories[history].overwrite(latest);
        }
        Atomic { cell, word, history, is_fresh }
    }

    #[inline(never)]
    fn add_history(&mut self, cell: Cell, word: u32, value: u128) -> u32 {
        let shared = &mut self.shadow.shared;
        let id = shared.histories.take();
        shared.histories[id].begin(cell, value);
        shared.words[word].atomics.push(id);
        self.has_wide_atomics |= !cell.is_in_one_word();
        if self.has_wide_atomics || shared.words[word].atomics.len() > 1 {
            self.for_each_overlapping(id, |memory, other| memory.pass_release(other, id));
        }
        id
    }

    /// Visits the other histories that share a byte with history `id`.
    #[cold]
    fn for_each_overlapping(&mut self, id: u32, visit: impl Fn(&mut Self, u32)) {
        let cell = self.shadow.shared.histories[id].cell();
        for word in cell.address.saturating_sub(WIDEST - 1) / WORD..cell.end().div_ceil(WORD) {
            let Some(word) = self.shadow.find_shared(word * WORD) else { continue };
            for index in 0..self.shadow.shared.words[word].atomics.len() {
                let other_id = self.shadow.shared.words[word].atomics[index];
                let other = self.shadow.shared.histories[other_id].cell();
                if other_id != id && other.address < cell.end() && cell.address < other.end() {
                    visit(self, other_id);
                }
            }
        }
    }

    /// C++ has no rules for overlapping atomics. So that they raise no false alarm, they are never
    /// stale, and reading one acquires what the others release.
    fn pass_release(&mut self, from: u32, to: u32) {
        let histories = &mut self.shadow.shared.histories;
        self.releasing.copy_from(&histories[from].store(0).released);
        histories[to].store_mut(0).released.join(&self.releasing);
        histories[from].is_mixed = true;
        histories[to].is_mixed = true;
    }

    #[inline(always)]
    fn oldest_readable(&self, atomic: Atomic, ordering: Ordering) -> usize {
        let task = self.tasks.current();
        self.shadow.shared.histories[atomic.history].oldest_readable(|store: &Store| {
            store.is_visible_to(&task.clock)
                || store.serial <= task.caught_up_to
                || (ordering == SeqCst && store.is_visible_to(self.tasks.seq_cst()))
        })
    }

    fn would_race(&mut self, cell: Cell, kind: AccessKind) -> bool {
        let by = Accessor { epoch: self.tasks.now, kind, clock: &self.tasks.current().clock };
        self.shadow.would_race(cell.address..cell.end(), by)
    }

    #[inline(always)]
    fn finish_load(
        &mut self,
        atomic: Atomic,
        ordering: Ordering,
        age: usize,
    ) -> Result<Loaded, Race> {
        self.read_from(atomic, ordering, age);
        self.mark_seen(atomic, ordering, age);
        self.tasks.current_mut().after_seq_cst_update = false;
        self.check(atomic, AccessKind::AtomicRead)?;
        let history = &self.shadow.shared.histories[atomic.history];
        let missed = age.checked_sub(1).map(|newer| history.store(newer).as_missed());
        Ok(Loaded { value: history.store(age).value, missed })
    }

    #[inline(always)]
    fn finish_update(&mut self, atomic: Atomic, ordering: Ordering, new: u128) -> Result<(), Race> {
        self.read_from(atomic, ordering, 0);
        self.finish_store(atomic, ordering, new, true)
    }

    #[inline(always)]
    fn finish_store(
        &mut self,
        atomic: Atomic,
        ordering: Ordering,
        new: u128,
        is_update: bool,
    ) -> Result<(), Race> {
        let checked = self.check(atomic, AccessKind::AtomicWrite);
        self.stores += 1;
        let (task, epoch, serial) = (self.tasks.current_id(), self.tasks.now, self.stores);
        let current = self.tasks.current_mut();
        current.after_seq_cst_update = is_update && ordering == SeqCst;
        self.releasing.copy_from(if releases(ordering) { &current.clock } else { &current.fenced });

        let history = &mut self.shadow.shared.histories[atomic.history];
        let previous = history.store(0);
        // Only an update continues a release sequence. C++20 dropped the same thread's stores.
        let continues = is_update.then_some(previous.last_serial);
        if is_update || history.is_mixed {
            self.releasing.join(&previous.released);
        }
        history.push(new, &self.releasing, &Origin { task, step: self.step, epoch, serial });
        if history.is_mixed {
            let id = atomic.history;
            self.for_each_overlapping(id, |memory, other| memory.pass_release(id, other));
        }
        self.mark_seen(atomic, ordering, 0);
        self.log(Operation::Store { address: atomic.cell.address, ordering, serial, continues });
        self.tick();
        checked
    }

    /// Acquires what a store released, now or at the task's next acquire fence.
    #[inline(always)]
    fn read_from(&mut self, atomic: Atomic, ordering: Ordering, age: usize) {
        let store = self.shadow.shared.histories[atomic.history].store(age);
        let task = self.tasks.current_mut();
        if acquires(ordering) { &mut task.clock } else { &mut task.unacquired }
            .join(&store.released);
        let serial = store.last_serial;
        self.log(Operation::Load { address: atomic.cell.address, ordering, serial });
    }

    #[inline(always)]
    fn mark_seen(&mut self, atomic: Atomic, ordering: Ordering, age: usize) {
        let store = self.shadow.shared.histories[atomic.history].store_mut(age);
        store.mark_seen(self.tasks.now, &self.tasks.current().clock);
        if ordering == SeqCst {
            store.mark_seen(self.tasks.seq_cst_now(), self.tasks.seq_cst());
        }
    }

    /// Notes the access for the race detector. What it acquires already happens before it.
    #[inline(always)]
    fn check(&mut self, Atomic { cell, word, .. }: Atomic, kind: AccessKind) -> Result<(), Race> {
        if !cell.is_in_one_word() {
            return self.check_wide(cell, kind);
        }
        let by = Accessor { epoch: self.tasks.now, kind, clock: &self.tasks.current().clock };
        let bytes = cell.first_bytes();
        match self.shadow.shared.words[word].records.add(by, bytes) {
            None => Ok(()),
            Some(record) => {
                Err(self.race(record.conflict(cell.address / WORD * WORD, bytes), kind))
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn check_wide(&mut self, cell: Cell, kind: AccessKind) -> Result<(), Race> {
        self.access(cell.address, usize::from(cell.size), kind)
    }
}
