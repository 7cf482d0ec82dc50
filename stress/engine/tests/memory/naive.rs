//! A race detector that is too slow to be wrong: it keeps every access, and a clock for every task.

use crate::support::{is_acquire, is_release};
use joggle_engine::TaskId;
use joggle_engine::memory::{Access, AccessKind};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering;

/// For each task, how many of its accesses happen before.
#[derive(Default, Clone)]
pub struct Clock(BTreeMap<TaskId, usize>);

impl Clock {
    pub fn join(&mut self, other: &Self) {
        for (&task, &count) in &other.0 {
            let ours = self.0.entry(task).or_default();
            *ours = count.max(*ours);
        }
    }
}

#[derive(Default)]
pub struct Task {
    pub clock: Clock,
    unacquired: Clock,
    fenced: Clock,
}

impl Task {
    pub fn load(&mut self, ordering: Ordering, released: &Clock) {
        if is_acquire(ordering) { &mut self.clock } else { &mut self.unacquired }.join(released);
    }

    /// What a store releases.
    pub fn store(&self, ordering: Ordering) -> Clock {
        if is_release(ordering) { &self.clock } else { &self.fenced }.clone()
    }

    pub fn fence(&mut self, ordering: Ordering) {
        if is_acquire(ordering) {
            self.clock.join(&self.unacquired);
        }
        if is_release(ordering) {
            self.fenced = self.clock.clone();
        }
    }
}

#[derive(Default)]
pub struct Detector {
    tasks: BTreeMap<TaskId, Task>,
    /// Each access, with its place among those of its task.
    accesses: Vec<(Range<usize>, Access, usize)>,
}

impl Detector {
    pub fn task(&mut self, task: TaskId) -> &mut Task {
        self.tasks.entry(task).or_default()
    }

    /// Returns every earlier access that this one races with, and its addresses.
    pub fn access(&mut self, range: Range<usize>, access: Access) -> Vec<(Range<usize>, Access)> {
        use AccessKind::*;
        let clock = &mut self.tasks.entry(access.task).or_default().clock.0;
        let mut races = Vec::new();
        for (addresses, earlier, count) in &self.accesses {
            let kinds = [access.kind, earlier.kind];
            let overlaps = addresses.start.max(range.start) < addresses.end.min(range.end);
            let conflicts = kinds.iter().any(|kind| matches!(kind, Write | AtomicWrite | Free))
                && kinds.iter().any(|kind| matches!(kind, Read | Write | Free));
            let is_ordered = clock.get(&earlier.task).is_some_and(|known| known >= count);
            if overlaps && (earlier.kind == Free || conflicts && !is_ordered) {
                races.push((addresses.clone(), *earlier));
            }
        }
        let count = clock.entry(access.task).or_default();
        *count += 1;
        self.accesses.push((range, access, *count));
        races
    }

    pub fn allocate(&mut self, range: Range<usize>) {
        let outside = |(old, access, count): (Range<usize>, Access, usize)| {
            [old.start..old.end.min(range.start), old.start.max(range.end)..old.end]
                .map(|part| (part, access, count))
        };
        let parts = std::mem::take(&mut self.accesses).into_iter().flat_map(outside);
        self.accesses = parts.filter(|(part, ..)| !part.is_empty()).collect();
    }
}
