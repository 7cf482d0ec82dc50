//! The race detector: what was last done to each byte, and by whom.
//!
//! As in FastTrack (Flanagan and Freund, PLDI 2009), an access is kept as an epoch, not a clock.
//! Most words are used by one task only. Such a word is *owned*, and its owner's accesses just
//! write their time. Any other access turns it into a list of records, until a write to the whole
//! word that follows all of them makes it owned again.

use super::clock::{Epoch, Slot};
use super::outcome::AccessKind;
use super::page::{PAGE, Page, State, WORDS};
use super::page_table::PageTable;
use super::records::{ALL_BYTES, Accessor, Conflict, WORD, bytes_between};
use super::shared::SharedWords;
use std::ops::Range;

/// A block of up to this many bytes is given to the task that allocates it, which will soon fill it.
const SMALL_BLOCK: usize = 512;

/// A long access that meets a shared word is tried again in pieces of this many bytes.
const GROUP: usize = 64;

#[derive(Default)]
pub(super) struct Shadow {
    pub table: PageTable,
    pub shared: SharedWords,
    /// A buffer for page numbers.
    listed: Vec<usize>,
}

/// Cuts `range` at the multiples of `UNIT`. Yields each unit's number, and the offsets within it.
#[inline]
fn split<const UNIT: usize>(range: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    let units = if range.is_empty() { 0..0 } else { range.start / UNIT..range.end.div_ceil(UNIT) };
    units.map(move |unit| {
        (unit, range.start.saturating_sub(unit * UNIT)..UNIT.min(range.end - unit * UNIT))
    })
}

/// The addresses before the first whole page, the numbers of the whole pages, and the addresses
/// after them.
fn around_whole_pages(range: Range<usize>) -> [Range<usize>; 3] {
    let whole = range.start.div_ceil(PAGE)..range.end / PAGE;
    if whole.is_empty() {
        [range, 0..0, 0..0]
    } else {
        [range.start..whole.start * PAGE, whole.clone(), whole.end * PAGE..range.end]
    }
}

impl Shadow {
    pub fn clear(&mut self) {
        self.table.clear();
        self.shared.clear();
    }

    /// The fast path. Notes a plain access and returns true, if the task owns all of its words.
    #[inline(always)]
    pub fn access_owned(
        &mut self,
        address: usize,
        length: usize,
        is_write: bool,
        now: Epoch,
    ) -> bool {
        let start = address % PAGE;
        if length == 0 || length > PAGE || start > PAGE - length {
            return false;
        }
        let Some(id) = self.table.cached(address / PAGE) else { return false };
        let page = &mut self.table.pages[id];
        let is_owned = page.is_owned_by(now.slot, start..start + length);
        if is_owned {
            page.stamp(start..start + length, is_write, now.time);
        }
        is_owned
    }

    /// Notes all of an access, and returns its first conflict.
    #[inline(always)]
    pub fn access(&mut self, range: Range<usize>, by: Accessor) -> Option<Conflict> {
        if (1..=WORD - range.start % WORD).contains(&range.len()) {
            let id = self.table.find_or_add_if_room(range.start / PAGE)?;
            let (page, start) = (&mut self.table.pages[id], range.start % WORD);
            return access_word(
                page,
                &mut self.shared,
                range.start - start,
                start..start + range.len(),
                by,
            );
        }
        let mut conflict = None;
        for (number, offsets) in split::<PAGE>(range) {
            let Some(id) = self.table.find_or_add_if_room(number) else { continue };
            let page = &mut self.table.pages[id];
            if access_unshared(page, offsets.clone(), by) {
                continue;
            }
            for (group, within) in split::<GROUP>(offsets) {
                let offsets = group * GROUP + within.start..group * GROUP + within.end;
                if access_unshared(page, offsets.clone(), by) {
                    continue;
                }
                for (word, within) in split::<WORD>(offsets) {
                    let address = number * PAGE + word * WORD;
                    conflict =
                        conflict.or(access_word(page, &mut self.shared, address, within, by));
                }
            }
        }
        conflict
    }

    #[inline(never)]
    fn free_words(&mut self, range: Range<usize>, by: Accessor) -> Option<Conflict> {
        self.access(range, Accessor { kind: AccessKind::Free, ..by })
    }

    pub fn free(&mut self, range: Range<usize>, by: Accessor) -> Option<Conflict> {
        let [head, whole, tail] = around_whole_pages(range);
        let mut conflict = self.free_words(head, by);
        if !whole.is_empty() {
            let freed_before = self.table.unmark_freed(whole.clone()).map(|(number, epoch)| {
                Conflict { address: number * PAGE, epoch, kind: AccessKind::Free }
            });
            conflict = conflict.or(freed_before);
            self.remove_pages(whole.clone(), |shadow, number| {
                conflict = conflict.or(shadow.free_words(number * PAGE..(number + 1) * PAGE, by));
            });
            self.table.mark_freed(whole, by.epoch);
            conflict = conflict.or(self.free_words(tail, by));
        }
        conflict
    }

    pub fn allocate(&mut self, range: Range<usize>, slot: Slot) {
        let state = if range.len() <= SMALL_BLOCK { State::Owned(slot) } else { State::Untouched };
        let [head, whole, tail] = around_whole_pages(range);
        self.forget(head, state);
        if !whole.is_empty() {
            self.table.unmark_freed(whole.clone());
            self.remove_pages(whole, |shadow, number| {
                shadow.forget(number * PAGE..(number + 1) * PAGE, State::Untouched);
            });
            self.forget(tail, state);
        }
    }

    /// `empty` must leave no shared word in the page.
    fn remove_pages(&mut self, numbers: Range<usize>, mut empty: impl FnMut(&mut Self, usize)) {
        let mut listed = std::mem::take(&mut self.listed);
        self.table.list(numbers, &mut listed);
        for &number in &listed {
            empty(self, number);
            self.table.remove(number);
        }
        self.listed = listed;
    }

    /// Forgets every access to `range`. Its whole words get the state `fresh`.
    fn forget(&mut self, range: Range<usize>, fresh: State) {
        for (number, offsets) in split::<PAGE>(range) {
            let Some(id) = self.table.find_or_add_if_room(number) else {
                self.table.unmark_freed(number..number + 1);
                continue;
            };
            let page = &mut self.table.pages[id];
            if are_whole_words(&offsets) && !page.has_shared_word(offsets.clone()) {
                page.set_all(offsets, fresh);
                continue;
            }
            for (word, within) in split::<WORD>(offsets) {
                match page.state(word) {
                    _ if within.len() == WORD => self.shared.replace(page, word, fresh),
                    State::Untouched => {}
                    State::Owned(_) => page.forget_times(in_page(word, within)),
                    State::Freed(_) | State::Shared(_) => {
                        let bytes = bytes_between(within.start, within.end);
                        let id = self.shared.share(page, word);
                        self.shared.words[id].records.forget(bytes);
                        self.shared.forget_atomics(id, bytes);
                    }
                }
            }
        }
    }

    /// The number of the shared word that holds `address`.
    #[inline]
    pub fn share(&mut self, address: usize) -> u32 {
        let id = self.table.find_or_add(address / PAGE);
        self.shared.share(&mut self.table.pages[id], address / WORD % WORDS)
    }

    /// The same, but only if the word is shared already.
    pub fn find_shared(&self, address: usize) -> Option<u32> {
        match self.table.pages[self.table.find(address / PAGE)?].state(address / WORD % WORDS) {
            State::Shared(id) => Some(id),
            _ => None,
        }
    }

    /// Whether an access would have a conflict. It is not noted.
    pub fn would_race(&mut self, range: Range<usize>, by: Accessor) -> bool {
        split::<WORD>(range).any(|(word, within)| {
            let id = self.share(word * WORD);
            self.shared.words[id].records.would_race(by, bytes_between(within.start, within.end))
        })
    }
}

#[inline]
fn are_whole_words(offsets: &Range<usize>) -> bool {
    offsets.start.is_multiple_of(WORD) && offsets.end.is_multiple_of(WORD)
}

#[inline]
fn in_page(word: usize, within: Range<usize>) -> Range<usize> {
    word * WORD + within.start..word * WORD + within.end
}

/// Notes an access to many bytes at once and returns true, if no other task has touched their words.
#[inline(always)]
fn access_unshared(page: &mut Page, offsets: Range<usize>, by: Accessor) -> bool {
    let words = offsets.start / WORD..offsets.end.div_ceil(WORD);
    match by.kind {
        _ if !page.is_unshared(by.epoch.slot, words.clone()) => return false,
        AccessKind::Free if are_whole_words(&offsets) => {
            page.set_all(offsets, State::Freed(by.epoch))
        }
        AccessKind::Read | AccessKind::Write => {
            page.claim_all(words, by.epoch.slot);
            page.stamp(offsets, by.kind == AccessKind::Write, by.epoch.time);
        }
        _ => return false,
    }
    true
}

/// Notes an access to the offsets `within` the word at `address`.
#[inline(always)]
fn access_word(
    page: &mut Page,
    shared: &mut SharedWords,
    address: usize,
    within: Range<usize>,
    by: Accessor,
) -> Option<Conflict> {
    let (word, bytes) = (address / WORD % WORDS, bytes_between(within.start, within.end));
    let is_plain = matches!(by.kind, AccessKind::Read | AccessKind::Write);
    let writes = matches!(by.kind, AccessKind::Write | AccessKind::Free);
    let overwrites = writes && bytes == ALL_BYTES;
    let frees_word = overwrites && by.kind == AccessKind::Free;

    let state = page.state(word);
    let needs_list = match state {
        State::Freed(epoch) => {
            return Some(Conflict {
                address: address + within.start,
                epoch,
                kind: AccessKind::Free,
            });
        }
        State::Shared(_) => true,
        _ if !is_plain && !frees_word => true,
        State::Untouched => false,
        State::Owned(slot) if slot == by.epoch.slot => false,
        State::Owned(slot) => {
            let time = page.last_time(word);
            time != 0 && !(overwrites && by.clock.follows(Epoch { slot, time }))
        }
    };
    let mut conflict = None;
    if needs_list {
        let id = shared.share(page, word);
        conflict =
            shared.words[id].records.add(by, bytes).map(|race| race.conflict(address, bytes));
        let is_clean_write = writes && conflict.is_none();
        if is_clean_write {
            shared.forget_atomics(id, bytes);
        }
        if !(frees_word || is_clean_write && overwrites) {
            return conflict;
        }
    }

    // No other task's access to the word matters any more.
    match state {
        _ if frees_word => shared.replace(page, word, State::Freed(by.epoch)),
        State::Untouched => page.claim(word, by.epoch.slot),
        State::Owned(slot) if slot == by.epoch.slot => {}
        _ => shared.replace(page, word, State::Owned(by.epoch.slot)),
    }
    if is_plain {
        page.stamp(in_page(word, within), writes, by.epoch.time);
    }
    conflict
}
