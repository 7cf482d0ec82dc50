//! Runs small programs of atomics on the model, and holds each step against the axioms.

use crate::axioms::{Event, is_consistent};
use crate::support::MAIN;
use joggle_engine::TaskId;
use joggle_engine::memory::{Cell, Loaded, Memory, MissedStore};
use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

pub const LOCATIONS: usize = 3;

/// The first field is a location, which starts at 0. No value may be written to one twice.
#[derive(Debug, Clone, Copy)]
pub enum Op {
    Load(usize, Ordering),
    Store(usize, u128, Ordering),
    Swap(usize, u128, Ordering),
    /// The expected and the new value, then the orderings for success and for failure.
    Compare(usize, u128, u128, Ordering, Ordering),
    Fence(Ordering),
}

/// The values that were read, thread by thread.
pub type Outcome = Vec<u128>;

/// Two locations share a word of the shadow.
fn cell(location: usize) -> Cell {
    Cell { address: 0x1000 + 4 * location, size: 4 }
}

fn task(thread: usize) -> TaskId {
    TaskId(thread as u32 + 1)
}

struct Execution<'a> {
    memory: &'a mut Memory,
    events: Vec<Event>,
}

impl Execution<'_> {
    /// The stores to a location, the latest first.
    fn stores(&self, location: usize) -> Vec<usize> {
        let is_store = |event: &Event| event.location == Some(location) && event.writes.is_some();
        (0..self.events.len()).rev().filter(|&index| is_store(&self.events[index])).collect()
    }

    fn value(&self, store: usize) -> u128 {
        self.events[store].writes.unwrap()
    }

    /// The event that `op` is, if it reads from `source`.
    fn event(&self, thread: usize, op: Op, source: Option<usize>) -> Event {
        let (location, ordering, reads, writes) = match op {
            Op::Load(at, ordering) => (Some(at), ordering, source, None),
            Op::Store(at, new, ordering) => (Some(at), ordering, None, Some(new)),
            Op::Swap(at, new, ordering) => (Some(at), ordering, source, Some(new)),
            Op::Compare(at, expected, new, success, _)
                if self.value(source.unwrap()) == expected =>
            {
                (Some(at), success, source, Some(new))
            }
            Op::Compare(at, .., failure) => (Some(at), failure, source, None),
            Op::Fence(ordering) => (None, ordering, None, None),
        };
        Event { thread: Some(thread), location, ordering, reads, writes }
    }

    /// Asserts that the model offers exactly the stores that the axioms allow, and returns the
    /// value that was read.
    fn step(
        &mut self,
        thread: usize,
        op: Op,
        pick: &mut dyn FnMut(usize) -> usize,
    ) -> Option<u128> {
        self.memory.switch_to(task(thread));
        self.memory.set_step(self.events.len() as u64);
        let at = match op {
            Op::Load(at, _) | Op::Swap(at, ..) | Op::Compare(at, ..) => at,
            Op::Store(at, new, ordering) => {
                self.memory.store(cell(at), ordering, self.value(self.stores(at)[0]), new).unwrap();
                self.events.push(self.event(thread, op, None));
                return None;
            }
            Op::Fence(ordering) => {
                self.memory.fence(ordering);
                self.events.push(self.event(thread, op, None));
                return None;
            }
        };
        let stores = self.stores(at);
        let with = |source| [&self.events[..], &[self.event(thread, op, Some(source))]].concat();
        let allowed: Vec<_> = stores.iter().filter(|&&store| is_consistent(&with(store))).collect();

        let (mut offered, mut chosen) = (1, 0);
        let choose = |count| {
            assert!(count > 1);
            (offered, chosen) = (count, pick(count));
            chosen
        };
        let latest = self.value(stores[0]);
        let (loaded, stored) = match op {
            Op::Load(_, ordering) => {
                (self.memory.load(cell(at), ordering, latest, choose).unwrap(), false)
            }
            Op::Swap(_, new, ordering) => {
                self.memory.update(cell(at), ordering, latest, new).unwrap();
                (Loaded { value: latest, missed: None }, true)
            }
            Op::Compare(_, expected, new, success, failure) => {
                let compared = self.memory.compare_exchange(
                    cell(at),
                    success,
                    failure,
                    expected,
                    new,
                    latest,
                    choose,
                );
                compared.map(|compared| (compared.seen, compared.stored)).unwrap()
            }
            Op::Store(..) | Op::Fence(_) => unreachable!(),
        };

        let events = &self.events;
        assert_eq!(offered, allowed.len(), "thread {thread}: {op:?} after {events:#?}");
        let source = *allowed[chosen];
        let missed = stores.iter().take_while(|&&store| store != source).last().map(|&store| {
            MissedStore { task: task(events[store].thread.unwrap()), step: store as u64 }
        });
        assert_eq!(
            loaded,
            Loaded { value: self.value(source), missed },
            "{op:?} after {events:#?}"
        );
        let event = self.event(thread, op, Some(source));
        assert_eq!(stored, event.writes.is_some());
        self.events.push(event);
        Some(loaded.value)
    }
}

/// Runs once. `pick` chooses among threads and among stores. Each thread's task has `idle_tasks`
/// spawned before it, which moves it to a later part of the clocks.
pub fn run(
    memory: &mut Memory,
    threads: &[Vec<Op>],
    idle_tasks: u32,
    pick: &mut dyn FnMut(usize) -> usize,
) -> Outcome {
    memory.reset();
    memory.spawn(None, MAIN);
    let mut idle = (100..).map(TaskId);
    for thread in 0..threads.len() {
        idle.by_ref().take(idle_tasks as usize).for_each(|idle| memory.spawn(Some(MAIN), idle));
        memory.spawn(Some(MAIN), task(thread));
    }
    let initial = |location| Event {
        thread: None,
        location: Some(location),
        ordering: Ordering::Relaxed,
        reads: None,
        writes: Some(0),
    };
    let mut execution = Execution { memory, events: (0..LOCATIONS).map(initial).collect() };
    let mut left: Vec<_> = threads.iter().map(|ops| ops.iter()).collect();
    let mut values = vec![Vec::new(); threads.len()];
    loop {
        let runnable: Vec<_> = (0..left.len()).filter(|&thread| left[thread].len() > 0).collect();
        if runnable.is_empty() {
            assert!(is_consistent(&execution.events), "{:#?}", execution.events);
            return values.concat();
        }
        let thread = runnable[pick(runnable.len())];
        values[thread].extend(execution.step(thread, *left[thread].next().unwrap(), pick));
    }
}

/// The outcomes of every schedule, with every choice of stores.
pub fn all_outcomes(threads: &[Vec<Op>]) -> BTreeSet<Outcome> {
    let (mut memory, mut outcomes) = (Memory::new(), BTreeSet::new());
    // For each choice of a run, how many options are still untried.
    let mut untried: Vec<usize> = Vec::new();
    loop {
        let mut depth = 0;
        outcomes.insert(run(&mut memory, threads, 0, &mut |count| {
            if depth == untried.len() {
                untried.push(count - 1);
            }
            depth += 1;
            untried[depth - 1]
        }));
        while untried.pop_if(|left| *left == 0).is_some() {}
        let Some(left) = untried.last_mut() else { return outcomes };
        *left -= 1;
    }
}
