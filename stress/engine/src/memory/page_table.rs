//! Finds the page of an address. Pages are numbered by address, and exist only once touched.

use super::clock::Epoch;
use super::page::{PAGE, Page, State};
use super::reuse::{Pool, clear_map};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Plain accesses are checked in at most this many pages at a time: 64 MiB of the program's memory,
/// whose shadow takes 544 MiB.
const MOST_PAGES: usize = if cfg!(test) { 64 } else { (64 << 20) / PAGE };

const CACHED: usize = 512;

#[derive(Clone, Copy)]
struct Entry {
    number: usize,
    id: u32,
}

/// No page has this number.
const VACANT: Entry = Entry { number: usize::MAX, id: 0 };

pub(super) struct PageTable {
    pub pages: Pool<Page>,
    /// A direct-mapped cache of `ids`.
    cache: [Entry; CACHED],
    ids: FxHashMap<usize, u32>,
    /// Runs of pages that were freed whole, and have no shadow. They are sorted and disjoint.
    freed: Vec<(Range<usize>, Epoch)>,
}

impl Default for PageTable {
    fn default() -> Self {
        let (pages, ids, freed) = Default::default();
        Self { pages, cache: [VACANT; CACHED], ids, freed }
    }
}

/// Stacks lie a power of two apart, so the higher bits must count too.
#[inline(always)]
fn cache_index(number: usize) -> usize {
    (number ^ (number >> 8)) % CACHED
}

impl PageTable {
    pub fn clear(&mut self) {
        for &number in self.ids.keys() {
            self.cache[cache_index(number)] = VACANT;
        }
        clear_map(&mut self.ids);
        self.pages.clear();
        self.freed.clear();
    }

    /// The page, if it was used lately.
    #[inline(always)]
    pub fn cached(&self, number: usize) -> Option<u32> {
        let entry = self.cache[cache_index(number)];
        (entry.number == number).then_some(entry.id)
    }

    pub fn find(&self, number: usize) -> Option<u32> {
        self.cached(number).or_else(|| self.ids.get(&number).copied())
    }

    /// The page, which is made if need be, unless there are too many.
    #[inline]
    pub fn find_or_add_if_room(&mut self, number: usize) -> Option<u32> {
        (self.ids.len() < MOST_PAGES || self.find(number).is_some())
            .then(|| self.find_or_add(number))
    }

    #[inline]
    pub fn find_or_add(&mut self, number: usize) -> u32 {
        self.cached(number).unwrap_or_else(|| self.bring_into_cache(number))
    }

    #[inline(never)]
    fn bring_into_cache(&mut self, number: usize) -> u32 {
        let id = self.ids.get(&number).copied().unwrap_or_else(|| self.add(number));
        self.cache[cache_index(number)] = Entry { number, id };
        id
    }

    fn add(&mut self, number: usize) -> u32 {
        let id = self.pages.take();
        self.ids.insert(number, id);
        match self.unmark_freed(number..number + 1) {
            Some((_, epoch)) => self.pages[id].set_all(0..PAGE, State::Freed(epoch)),
            None => self.pages[id].clear(),
        }
        id
    }

    pub fn remove(&mut self, number: usize) {
        if let Some(id) = self.ids.remove(&number) {
            self.pages.give_back(id);
            self.cache[cache_index(number)] = VACANT;
        }
    }

    /// Lists the pages among `numbers` that exist, in order, at a cost that is bounded by the
    /// number of pages that exist anywhere.
    pub fn list(&self, numbers: Range<usize>, found: &mut Vec<usize>) {
        found.clear();
        if numbers.len() < self.ids.len() {
            found.extend(numbers.filter(|number| self.ids.contains_key(number)));
        } else {
            found.extend(self.ids.keys().filter(|number| numbers.contains(number)));
            found.sort_unstable();
        }
    }

    /// None of the pages may exist, or be marked already.
    pub fn mark_freed(&mut self, numbers: Range<usize>, epoch: Epoch) {
        let index = self.freed.partition_point(|(run, _)| run.end <= numbers.start);
        self.freed.insert(index, (numbers, epoch));
    }

    /// Returns the first of the pages that was marked, and when it was freed.
    pub fn unmark_freed(&mut self, numbers: Range<usize>) -> Option<(usize, Epoch)> {
        let start = self.freed.partition_point(|(run, _)| run.end <= numbers.start);
        let end = self.freed.partition_point(|(run, _)| run.start < numbers.end);
        let overlapping = &self.freed[start..end];
        let (first, last) = (overlapping.first()?.clone(), overlapping.last()?.clone());
        self.freed.drain(start..end);
        for rest in [(numbers.end..last.0.end, last.1), (first.0.start..numbers.start, first.1)] {
            if !rest.0.is_empty() {
                self.freed.insert(start, rest);
            }
        }
        Some((first.0.start.max(numbers.start), first.1))
    }
}
