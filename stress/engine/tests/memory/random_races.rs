//! Random programs on the model and on the naive detector, which must agree on every access.

use crate::naive::{Clock, Detector};
use crate::support::*;
use joggle_engine::memory::{Access, AccessKind, Cell, Memory, Race, RaceKind};
use joggle_engine::{Stream, TaskId};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

struct Program<'a> {
    stream: Stream,
    memory: &'a mut Memory,
    naive: Detector,
    /// The current task comes first.
    live: Vec<TaskId>,
    spawned: u32,
    keys: [Clock; 2],
    /// What each store to `FLAG` releases. A store's value is its position.
    flag: Vec<Clock>,
    /// Small areas, in which accesses meet often. Each spans a border of the shadow's pages.
    spread: usize,
    /// Relaxed atomics may land anywhere only in a program without fences, where they order nothing.
    has_fences: bool,
    /// How many accesses were clean, data races, and uses after free.
    counts: [usize; 3],
}

impl Program<'_> {
    fn range(&mut self) -> Range<usize> {
        let stream = &mut self.stream;
        let start = DATA + 2048 * stream.below(2) - self.spread / 2 + stream.below(self.spread);
        let length = *stream.pick(&[1, 2, 4, 8, 8, 8, 16, 24]);
        match stream.below(16) {
            0 => start - stream.below(2100)..start + stream.below(2100),
            1..4 => start..start + stream.below(20),
            _ => {
                start / length.min(8) * length.min(8)
                    ..start / length.min(8) * length.min(8) + length
            }
        }
    }

    fn access(
        &mut self,
        range: Range<usize>,
        kind: AccessKind,
        make: impl FnOnce(&mut Memory, usize, usize) -> Result<(), Race>,
    ) {
        let current = Access { task: self.live[0], kind, epoch: self.memory.epoch() };
        let expected = self.naive.access(range.clone(), current);
        let Err(race) = make(self.memory, range.start, range.len()) else {
            self.counts[0] += 1;
            return assert_eq!(expected, [], "{current:?} at {range:?} is a race");
        };
        let is_real = |(addresses, earlier): &(Range<usize>, Access)| {
            addresses.contains(&race.address) && *earlier == race.earlier
        };
        assert!(expected.iter().any(is_real), "{race:?} is not among {expected:?}");
        assert!(range.contains(&race.address) && race.current == current, "{race:?}");
        assert_eq!(race.kind == RaceKind::UseAfterFree, race.earlier.kind == AccessKind::Free);
        self.counts[1 + race.kind as usize] += 1;
    }

    fn touch_memory(&mut self) {
        let range = self.range();
        let atomic = range.start..range.start + range.len().clamp(1, 16);
        let cell = Cell { address: atomic.start, size: atomic.len() as u8 };
        match self.stream.below(20) {
            0 => self.access(range, AccessKind::Free, Memory::free),
            1..4 => {
                self.memory.allocate(range.start, range.len());
                self.naive.allocate(range);
            }
            4 | 5 if !self.has_fences => {
                self.access(atomic, AccessKind::AtomicRead, |memory, _, _| {
                    memory.load(cell, Relaxed, 1, oldest).map(drop)
                })
            }
            6 | 7 if !self.has_fences => {
                self.access(atomic, AccessKind::AtomicWrite, |memory, _, _| {
                    memory.store(cell, Relaxed, 0, 1)
                })
            }
            4..14 => self.access(range, AccessKind::Read, Memory::read),
            _ => self.access(range, AccessKind::Write, Memory::write),
        }
    }

    fn synchronise(&mut self) {
        let (stream, memory) = (&mut self.stream, &mut *self.memory);
        let (task, key) = (self.naive.task(self.live[0]), stream.below(2));
        let latest = self.flag.len() as u128 - 1;
        match stream.below(8) {
            0 => {
                memory.release(key as u64);
                self.keys[key].join(&task.clock);
            }
            1 => {
                memory.acquire(key as u64);
                task.clock.join(&self.keys[key]);
            }
            2 | 3 => {
                let ordering = *stream.pick(&LOAD_ORDERINGS);
                let loaded = memory.load(FLAG, ordering, latest, |count| stream.below(count));
                task.load(ordering, &self.flag[loaded.unwrap().value as usize]);
            }
            4 => {
                let ordering = *stream.pick(&STORE_ORDERINGS);
                memory.store(FLAG, ordering, latest, latest + 1).unwrap();
                self.flag.push(task.store(ordering));
            }
            5 => {
                let ordering = *stream.pick(&UPDATE_ORDERINGS);
                memory.update(FLAG, ordering, latest, latest + 1).unwrap();
                task.load(ordering, &self.flag[latest as usize]);
                let mut released = task.store(ordering);
                released.join(&self.flag[latest as usize]);
                self.flag.push(released);
            }
            6 if self.has_fences => {
                let ordering = *stream.pick(&FENCE_ORDERINGS);
                memory.fence(ordering);
                task.fence(ordering);
            }
            _ => memory.limit_staleness(),
        }
    }

    fn change_tasks(&mut self) {
        let other = self.stream.below(self.live.len());
        let (from, to) = match self.stream.below(8) {
            0 | 1 => {
                self.spawned += 1;
                let (parent, child) = (self.live[other], TaskId(self.spawned));
                self.memory.spawn(Some(parent), child);
                self.live.push(child);
                (parent, child)
            }
            2 if other > 0 => {
                self.memory.join(self.live[other]);
                (self.live.remove(other), self.live[0])
            }
            _ => {
                self.live.swap(0, other);
                return self.memory.switch_to(self.live[0]);
            }
        };
        let clock = self.naive.task(from).clock.clone();
        self.naive.task(to).clock.join(&clock);
    }
}

#[test]
fn the_model_reports_exactly_the_races_that_a_naive_detector_does() {
    let (mut memory, mut totals) = (Memory::new(), [0; 3]);
    for (seed, mut stream) in streams(1500) {
        memory.reset();
        memory.spawn(None, MAIN);
        let weights = [1 + stream.below(8) as u32, 1 + stream.below(8) as u32, 3];
        let mut program = Program {
            spread: *stream.pick(&[8, 24, 160]),
            has_fences: seed % 2 == 0,
            stream,
            memory: &mut memory,
            naive: Detector::default(),
            live: vec![MAIN],
            spawned: 0,
            keys: Default::default(),
            flag: vec![Clock::default()],
            counts: totals,
        };
        for _ in 0..200 {
            match program.stream.weighted(weights.into_iter()) {
                Some(0) => program.touch_memory(),
                Some(1) => program.synchronise(),
                _ => program.change_tasks(),
            }
        }
        totals = program.counts;
    }
    let all: usize = totals.iter().sum();
    assert!(totals.iter().all(|&count| count > all / 20), "an outcome is too rare: {totals:?}");
}
