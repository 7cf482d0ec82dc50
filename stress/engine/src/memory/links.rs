//! Explains a race: which atomic operation would have prevented it with a stronger ordering?
//!
//! The search replays a log of the run's synchronisation, and follows the earlier access from task
//! to task as if every store released and every load acquired. It keeps the chain that needs the
//! fewest such repairs.

use super::ordering::{acquires, releases};
use super::outcome::{Race, RaceKind, WeakLink, WeakOperation};
use crate::ids::TaskId;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::sync::atomic::Ordering;

/// The log keeps the last this many events.
const MOST_EVENTS: usize = 1 << 20;

/// Stores are named by their serial numbers. An update is a load and then a store.
#[derive(Debug, Clone, Copy)]
pub(super) enum Operation {
    Load { address: usize, ordering: Ordering, serial: u64 },
    Store { address: usize, ordering: Ordering, serial: u64, continues: Option<u64> },
    Fence(Ordering),
    Release(u64),
    Acquire(u64),
    Spawn(TaskId),
    Join(TaskId),
}

pub(super) struct Event {
    pub task: TaskId,
    pub epoch: u64,
    pub step: u64,
    pub operation: Operation,
}

/// A way from the earlier access to some point.
#[derive(Clone, Copy)]
struct Chain {
    /// How many orderings on the way are too weak.
    repairs: u32,
    /// The first place where it is broken.
    link: WeakLink,
}

impl Chain {
    const EMPTY: Self = Self { repairs: 0, link: WeakLink { release: None, acquire: None } };

    fn through_weak_store(mut self, store: WeakOperation) -> Self {
        if self.repairs == 0 {
            self.link.release = Some(store);
        }
        self.repairs += 1;
        self
    }

    fn through_weak_load(mut self, load: WeakOperation) -> Self {
        let reads_weak_store = self.link.release.is_some_and(|store| store.address == load.address);
        if self.repairs == 0 || (self.repairs == 1 && reads_weak_store) {
            self.link.acquire = Some(load);
        }
        self.repairs += 1;
        self
    }
}

/// The chain with fewer repairs, or `preferred` if they have as many.
fn best(preferred: Option<Chain>, other: Option<Chain>) -> Option<Chain> {
    preferred.into_iter().chain(other).min_by_key(|chain| chain.repairs)
}

/// The best chains to a task's three clocks.
#[derive(Clone, Copy, Default)]
struct Reach {
    now: Option<Chain>,
    unacquired: Option<Chain>,
    fenced: Option<Chain>,
}

#[derive(Default)]
struct Search {
    tasks: FxHashMap<TaskId, Reach>,
    stores: FxHashMap<u64, Option<Chain>>,
    keys: FxHashMap<u64, Option<Chain>>,
}

impl Search {
    fn reach(&mut self, task: TaskId) -> &mut Reach {
        self.tasks.entry(task).or_default()
    }

    fn carried_by(&self, serial: u64) -> Option<Chain> {
        self.stores.get(&serial).copied().flatten()
    }

    /// Ties go to the first store after the earlier access, and the last load before the later one.
    fn follow(&mut self, &Event { task, step, operation, .. }: &Event) {
        let mut reach = *self.reach(task);
        match operation {
            Operation::Load { address, ordering, serial } => {
                let mut carried = self.carried_by(serial);
                if !acquires(ordering) {
                    reach.unacquired = best(carried, reach.unacquired);
                    let load = WeakOperation { task, step, ordering, address };
                    carried = carried.map(|chain| chain.through_weak_load(load));
                }
                reach.now = best(carried, reach.now);
            }
            Operation::Store { address, ordering, serial, continues } => {
                let mut own = reach.now;
                if !releases(ordering) {
                    let store = WeakOperation { task, step, ordering, address };
                    own = best(reach.fenced, own.map(|chain| chain.through_weak_store(store)));
                }
                let continued = continues.and_then(|previous| self.carried_by(previous));
                self.stores.insert(serial, best(continued, own));
            }
            Operation::Fence(ordering) => {
                if acquires(ordering) {
                    reach.now = best(reach.unacquired, reach.now);
                }
                if releases(ordering) {
                    reach.fenced = reach.now;
                }
            }
            Operation::Release(key) => {
                let released = self.keys.entry(key).or_default();
                *released = best(*released, reach.now);
            }
            Operation::Acquire(key) => {
                reach.now = best(reach.now, *self.keys.entry(key).or_default())
            }
            Operation::Spawn(child) => self.reach(child).now = reach.now,
            Operation::Join(ended) => reach.now = best(reach.now, self.reach(ended).now),
        }
        *self.reach(task) = reach;
    }
}

#[derive(Default)]
pub(super) struct Log(VecDeque<Event>);

impl Log {
    pub fn push(&mut self, event: Event) {
        if self.0.len() == MOST_EVENTS {
            self.0.pop_front();
        }
        self.0.push_back(event);
    }

    pub fn weak_link(&self, &Race { kind, earlier, current, .. }: &Race) -> Option<WeakLink> {
        if kind != RaceKind::DataRace {
            return None;
        }
        let mut search = Search::default();
        search.reach(earlier.task).now = Some(Chain::EMPTY);
        let is_before = |event: &&Event| event.task != earlier.task || event.epoch < earlier.epoch;
        let is_after = |event: &Event| event.task == current.task && event.epoch > current.epoch;
        for event in self.0.iter().skip_while(is_before).take_while(|event| !is_after(event)) {
            search.follow(event);
        }
        search.reach(current.task).now.filter(|chain| chain.repairs > 0).map(|chain| chain.link)
    }
}
