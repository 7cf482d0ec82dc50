//! Atomic operations. Each is a scheduling point, and real memory always holds the latest store.

use super::{accesses, futex, origins, races, signals};
use crate::run::faults::{self, Quirk};
use crate::run::{Object, Op, ThreadId, choices, fairness, journal, memory, schedule, threads};
use joggle_engine::memory::{AccessKind, Cell, Loaded};
use std::sync::atomic::Ordering;

/// An atomic integer of the program's.
///
/// Invariant: it is valid for the operation that it is used in.
#[derive(Clone, Copy)]
pub(crate) struct Atomic(Cell);

impl Atomic {
    /// # Safety
    /// The program must be making an atomic operation of this size at this address.
    #[inline(always)]
    pub(crate) unsafe fn new(address: usize, size: u8) -> Self {
        Self(Cell { address, size })
    }

    #[inline(always)]
    fn get(self) -> u128 {
        let at = self.0.address;
        // SAFETY: by the type's invariant, and no other thread is running.
        unsafe {
            match self.0.size {
                1 => (at as *const u8).read().into(),
                2 => (at as *const u16).read().into(),
                4 => (at as *const u32).read().into(),
                8 => (at as *const u64).read().into(),
                _ => (at as *const u128).read(),
            }
        }
    }

    #[inline(always)]
    fn set(self, old: u128, new: u128, ordering: Ordering) {
        let (at, bytes) = (self.0.address as *mut u8, new.to_le_bytes());
        // SAFETY: by the type's invariant, and no other thread is running.
        unsafe { at.copy_from_nonoverlapping(bytes.as_ptr(), self.0.size.into()) };
        if old != new {
            fairness::note_change();
            origins::changed(self.0.address, old, new, ordering);
            futex::disturb();
        }
    }

    #[inline(always)]
    fn range(self) -> (usize, usize) {
        (self.0.address, self.0.size.into())
    }

    /// Lets other threads run first. Gives the number of the step, and the latest value.
    #[inline(always)]
    fn begin(self, op: fn(&'static str, Object) -> Op, name: &'static str) -> (u64, u128) {
        signals::deliver();
        accesses::end_stretch();
        schedule::step(op(name, Object::Memory(self.0.address)).minor());
        let step = journal::steps();
        memory::with(|memory| memory.set_step(step));
        (step, self.get())
    }

    #[inline(always)]
    fn end<T>(self, result: T) -> T {
        schedule::after(Object::Memory(self.0.address));
        result
    }

    #[inline(always)]
    pub(crate) fn load(self, ordering: Ordering) -> u128 {
        let (step, latest) = self.begin(Op::read, "load");
        let loaded = races::check(self.range(), AccessKind::AtomicRead, |memory| {
            memory.load(self.0, ordering, latest, choose_store)
        });
        let value = loaded.map_or(latest, value_of);
        journal::detail(step, || format!("{}{}", show(value), show_ordering(ordering)));
        self.end(value)
    }

    /// Gives the old value.
    #[inline(always)]
    pub(crate) fn store(self, new: u128, ordering: Ordering) -> u128 {
        let (step, old) = self.begin(Op::write, "store");
        races::check(self.range(), AccessKind::AtomicWrite, |it| {
            it.store(self.0, ordering, old, new)
        });
        journal::detail(step, || format!("{}{}", show(new), show_ordering(ordering)));
        self.set(old, new, ordering);
        self.end(old)
    }

    /// Gives the old value.
    #[inline(always)]
    pub(crate) fn update(self, ordering: Ordering, change: impl FnOnce(u128) -> u128) -> u128 {
        let (step, old) = self.begin(Op::write, "update");
        let new = change(old);
        races::check(self.range(), AccessKind::AtomicWrite, |it| {
            it.update(self.0, ordering, old, new)
        });
        journal::detail(step, || show_change(old, new, ordering));
        self.set(old, new, ordering);
        self.end(old)
    }

    /// Gives the value that it saw, and whether it is a weak one that has failed for no reason.
    #[inline(always)]
    pub(crate) fn compare_exchange(
        self,
        [expected, new]: [u128; 2],
        [success, failure]: [Ordering; 2],
        is_weak: bool,
    ) -> (u128, bool) {
        let (step, latest) = self.begin(Op::write, "compare and swap");
        if is_weak && latest == expected && memory::is_on() && may_fail_weakly() {
            races::check(self.range(), AccessKind::AtomicRead, |it| {
                it.load(self.0, failure, latest, |_| 0)
            });
            return self.end((latest, true));
        }
        let compared = races::check(self.range(), AccessKind::AtomicWrite, |memory| {
            memory.compare_exchange(self.0, success, failure, expected, new, latest, choose_store)
        });
        let (is_stored, seen) =
            compared.map_or((latest == expected, latest), |it| (it.stored, value_of(it.seen)));
        journal::detail(step, || match is_stored {
            true => show_change(seen, new, success),
            false => format!("fails at {}", show(seen)),
        });
        if is_stored {
            self.set(latest, new, success);
        }
        self.end((seen, false))
    }
}

/// A test with one thread would otherwise be searched for the sake of std's own loops.
fn may_fail_weakly() -> bool {
    choices::had_choice() && faults::quirk(Quirk::WeakFailure)
}

/// Which of `count` stores a load sees, counting back from the latest.
#[inline]
fn choose_store(count: usize) -> usize {
    if faults::quirk(Quirk::StaleRead) { 1 + choices::choose(count - 1) } else { 0 }
}

#[inline(always)]
fn value_of(Loaded { value, missed }: Loaded) -> u128 {
    if let Some(missed) = missed {
        journal::detail(journal::steps(), || {
            let store = journal::place_of(missed.step).unwrap_or_default();
            format!("it misses the store by {}{store}", threads::label(ThreadId(missed.task)))
        });
    }
    value
}

pub(crate) fn fence(ordering: Ordering) {
    memory::with(|memory| memory.fence(ordering));
}

pub(crate) fn compiler_fence() {
    memory::with(|memory| memory.compiler_fence());
}

/// Small negative numbers are common as states, and pointers say nothing as decimals.
fn show(value: u128) -> String {
    let below_zero = [u32::MAX.into(), u64::MAX.into()].map(|most: u128| most.wrapping_sub(value));
    match below_zero.into_iter().find(|&distance| distance < 16) {
        Some(distance) => format!("-{}", distance + 1),
        None if value < 100_000 => value.to_string(),
        None => format!("{value:#x}"),
    }
}

fn show_change(old: u128, new: u128, ordering: Ordering) -> String {
    format!("{} to {}{}", show(old), show(new), show_ordering(ordering))
}

fn show_ordering(ordering: Ordering) -> &'static str {
    if ordering == Ordering::Relaxed { ", Relaxed" } else { "" }
}
