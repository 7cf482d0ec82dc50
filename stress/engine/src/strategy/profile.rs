//! What one run of a subject shows about the rest: which places in its code touch shared objects,
//! and how often each task comes to them.
//!
//! An object has an owner until a task touches it without being ordered after the owner by a spawn
//! or a join, as in Savage and others, "Eraser" (SOSP 1997). It is then *shared*, if it is ever
//! written. A place is shared if any object that it touched is, and otherwise *private*.
//!
//! A profile is kept by place because objects move: a heap block's address depends on the schedule.

use crate::ids::{ObjectId, PlaceId, TaskId};
use crate::tasks::Access;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// A profile ends when it has this many places, or this many entries in another of its tables.
const MOST_PLACES: usize = 2_048;
const MOST_ENTRIES: usize = 16_384;

/// Guides the strategies of later runs. It is only ever a hint, and rules out no schedule.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    /// Each shared place has a number, in the order of first use. A private one has `None`.
    pub(crate) numbers: FxHashMap<PlaceId, Option<u32>>,
    /// For each shared place, the tasks that came to it and how often.
    pub(crate) visits: Vec<Vec<(u32, u32)>>,
    /// The places of each shared object. Objects that have the same places count as one.
    pub(crate) objects: Vec<Vec<u32>>,
    /// How many operations were made at shared places.
    pub(crate) shared_steps: u64,
}

/// A task, and a count of the operations that the run had made by then.
type Moment = (TaskId, u64);

struct Object {
    last_touch: Moment,
    has_lost_owner: bool,
    is_written: bool,
    places: BTreeSet<usize>,
}

struct Family {
    spawned: Moment,
    joiner: Option<TaskId>,
}

/// Makes a [`Profile`] from the operations of a run.
#[derive(Default)]
pub(crate) struct Profiler {
    steps: u64,
    /// By task.
    families: Vec<Family>,
    /// Numbered in the order of first use, so that nothing depends on where the code was loaded.
    places: FxHashMap<PlaceId, usize>,
    objects: FxHashMap<ObjectId, Object>,
    /// By place and task.
    visits: FxHashMap<(usize, TaskId), u32>,
}

impl Profiler {
    pub(crate) fn spawn(&mut self, parent: TaskId) {
        self.families.push(Family { spawned: (parent, self.steps), joiner: None });
    }

    pub(crate) fn join(&mut self, joiner: TaskId, task: TaskId) {
        self.families[task.index()].joiner = Some(joiner);
    }

    #[cold]
    pub(crate) fn note(&mut self, task: TaskId, place: PlaceId, id: ObjectId, access: Access) {
        let (places, entries) = (self.places.len(), self.objects.len().max(self.visits.len()));
        if places == MOST_PLACES || entries == MOST_ENTRIES {
            return;
        }
        self.steps += 1;
        let (place, now) = (*self.places.entry(place).or_insert(places), (task, self.steps));
        let visits = self.visits.entry((place, task)).or_default();
        *visits = visits.saturating_add(1);
        let object = self.objects.entry(id).or_insert_with(|| Object {
            last_touch: now,
            has_lost_owner: false,
            is_written: false,
            places: BTreeSet::new(),
        });
        object.has_lost_owner = object.has_lost_owner
            || access == Access::Other
            || !is_ordered(&self.families, object.last_touch, task);
        object.is_written |= access != Access::Look;
        object.last_touch = now;
        object.places.insert(place);
    }

    pub(crate) fn finish(self) -> Profile {
        let shared = self.objects.into_values().filter(|it| it.has_lost_owner && it.is_written);
        let objects: BTreeSet<_> = shared.map(|object| object.places).collect();
        let places: BTreeSet<usize> = objects.iter().flatten().copied().collect();
        let numbers: BTreeMap<usize, u32> = places.into_iter().zip(0..).collect();
        let (mut visits, mut shared_steps) = (vec![Vec::new(); numbers.len()], 0);
        for ((place, task), count) in BTreeMap::from_iter(self.visits) {
            if let Some(&number) = numbers.get(&place) {
                visits[number as usize].push((task.0, count));
                shared_steps += u64::from(count);
            }
        }
        let renumber = |places: &BTreeSet<usize>| places.iter().map(|it| numbers[it]).collect();
        Profile {
            numbers: self.places.iter().map(|(&id, it)| (id, numbers.get(it).copied())).collect(),
            visits,
            objects: objects.iter().map(renumber).collect(),
            shared_steps,
        }
    }
}

/// Whether spawns or a join put `earlier` before what `task` does now.
fn is_ordered(families: &[Family], (earlier, then): Moment, task: TaskId) -> bool {
    if earlier == task || families[earlier.index()].joiner == Some(task) {
        return true;
    }
    // A task's number is higher than its parent's.
    let mut spawned = families[task.index()].spawned;
    while spawned.0 > earlier {
        spawned = families[spawned.0.index()].spawned;
    }
    task > earlier && spawned.0 == earlier && then <= spawned.1
}
