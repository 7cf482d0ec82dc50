//! Words that several tasks use, or that hold atomics.

use super::history::History;
use super::outcome::{AccessKind, Cell};
use super::page::{Page, State};
use super::records::{Bytes, Records, WORD, bytes_between};
use super::reuse::Pool;

#[derive(Default)]
pub(super) struct SharedWord {
    pub records: Records,
    /// The histories of the atomics that start in the word.
    pub atomics: Vec<u32>,
}

#[derive(Default)]
pub(super) struct SharedWords {
    pub words: Pool<SharedWord>,
    pub histories: Pool<History>,
}

impl Cell {
    #[inline]
    pub(super) fn end(self) -> usize {
        self.address.saturating_add(usize::from(self.size))
    }

    #[inline]
    pub(super) fn is_in_one_word(self) -> bool {
        self.address % WORD + usize::from(self.size) <= WORD
    }

    /// Its bytes in the word where it starts.
    #[inline]
    pub(super) fn first_bytes(self) -> Bytes {
        let start = self.address % WORD;
        bytes_between(start, WORD.min(start + usize::from(self.size)))
    }
}

impl SharedWords {
    pub fn clear(&mut self) {
        self.words.clear();
        self.histories.clear();
    }

    /// Makes a word shared if it is not, and returns its number.
    #[inline]
    pub fn share(&mut self, page: &mut Page, word: usize) -> u32 {
        match page.state(word) {
            State::Shared(id) => id,
            _ => self.list_accesses(page, word),
        }
    }

    #[inline(never)]
    fn list_accesses(&mut self, page: &mut Page, word: usize) -> u32 {
        let id = self.words.take();
        let SharedWord { records, atomics } = &mut self.words[id];
        records.clear();
        atomics.clear();
        match page.state(word) {
            State::Owned(slot) => {
                let (written, read) = page.times(word);
                records.add_times(slot, AccessKind::Write, written);
                records.add_times(slot, AccessKind::Read, read);
            }
            State::Freed(free) => records.add_times(free.slot, AccessKind::Free, [free.time; WORD]),
            State::Untouched | State::Shared(_) => {}
        }
        page.set(word, State::Shared(id));
        id
    }

    /// Gives a word another state, and forgets its accesses and atomics.
    #[inline]
    pub fn replace(&mut self, page: &mut Page, word: usize, state: State) {
        if let State::Shared(id) = page.state(word) {
            for &history in &self.words[id].atomics {
                self.histories.give_back(history);
            }
            self.words.give_back(id);
        }
        page.set(word, state);
    }

    pub fn forget_atomics(&mut self, id: u32, bytes: Bytes) {
        self.words[id].atomics.retain(|&history| {
            let is_kept = self.histories[history].cell().first_bytes() & bytes == 0;
            if !is_kept {
                self.histories.give_back(history);
            }
            is_kept
        });
    }
}
