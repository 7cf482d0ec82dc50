//! The shadow of a kilobyte of the program's memory.

use super::clock::{Epoch, Slot};
use super::records::WORD;
use std::ops::Range;

/// The bytes that a page describes. Small pages are cheap to clear when few bytes are touched.
pub(super) const PAGE: usize = 1024;
pub(super) const WORDS: usize = PAGE / WORD;

/// Untouched words are claimed this many at a time, since a task goes on to touch the neighbours.
const CLAIMED_TOGETHER: usize = 8;

/// What is known of a word.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Untouched,
    /// Only plain accesses of this slot matter. The page holds their times, byte by byte.
    Owned(Slot),
    /// All of it has been freed.
    Freed(Epoch),
    /// Anything else. This is the number of its list of accesses.
    Shared(u32),
}

/// A tag is a [`State`] in 32 bits. An owned word's is its slot, which is never 0.
const UNTOUCHED: u32 = 0;
const FREED: u32 = 1 << 30;
const SHARED: u32 = 1 << 31;

#[repr(C, align(64))]
pub(super) struct Page {
    tags: [u32; WORDS],
    /// The time of the last write to each byte of an owned word, or 0. A freed word keeps the time
    /// of the free at its first byte. For other words this is left over from earlier use.
    written: [u32; PAGE],
    /// The same for reads.
    read: [u32; PAGE],
}

impl Default for Page {
    fn default() -> Self {
        Self { tags: [UNTOUCHED; WORDS], written: [0; PAGE], read: [0; PAGE] }
    }
}

impl Page {
    #[inline]
    pub fn state(&self, word: usize) -> State {
        match self.tags[word] {
            UNTOUCHED => State::Untouched,
            tag @ SHARED.. => State::Shared(tag - SHARED),
            tag @ FREED.. => {
                State::Freed(Epoch { slot: tag - FREED, time: self.written[word * WORD] })
            }
            slot => State::Owned(slot),
        }
    }

    /// A word that becomes owned starts with no accesses.
    #[inline]
    pub fn set(&mut self, word: usize, state: State) {
        self.tags[word] = match state {
            State::Untouched => UNTOUCHED,
            State::Owned(slot) => {
                self.forget_times(word * WORD..(word + 1) * WORD);
                slot
            }
            State::Freed(epoch) => {
                self.written[word * WORD] = epoch.time;
                FREED + epoch.slot
            }
            State::Shared(id) => SHARED + id,
        };
    }

    pub fn clear(&mut self) {
        self.tags = [UNTOUCHED; WORDS];
    }

    /// Gives an untouched word to `slot`, and its neighbours if they are all untouched too.
    #[inline]
    pub fn claim(&mut self, word: usize, slot: Slot) {
        let first = word - word % CLAIMED_TOGETHER;
        let group = &mut self.tags[first..first + CLAIMED_TOGETHER];
        if *group == [UNTOUCHED; CLAIMED_TOGETHER] {
            group.fill(slot);
            self.forget_times(first * WORD..(first + CLAIMED_TOGETHER) * WORD);
        } else {
            self.set(word, State::Owned(slot));
        }
    }

    /// Whether each of `words` is untouched, or owned by `slot`.
    #[inline]
    pub fn is_unshared(&self, slot: Slot, words: Range<usize>) -> bool {
        self.tags[words].iter().fold(true, |all, &tag| all & ((tag == slot) | (tag == UNTOUCHED)))
    }

    /// Gives the untouched ones among `words` to `slot`.
    #[inline]
    pub fn claim_all(&mut self, words: Range<usize>, slot: Slot) {
        if self.tags[words.clone()].iter().fold(0, |any, tag| any | tag) == UNTOUCHED {
            self.forget_times(words.start * WORD..words.end * WORD);
            return self.tags[words].fill(slot);
        }
        for word in words {
            if self.tags[word] == UNTOUCHED {
                self.set(word, State::Owned(slot));
            }
        }
    }

    /// Whether any of the whole words of `bytes` is shared.
    #[inline]
    pub fn has_shared_word(&self, bytes: Range<usize>) -> bool {
        self.tags[bytes.start / WORD..bytes.end / WORD].iter().fold(0, |all, tag| all | tag)
            >= SHARED
    }

    /// [`set`](Self::set) for the whole words of `bytes`.
    #[inline]
    pub fn set_all(&mut self, bytes: Range<usize>, state: State) {
        (bytes.start / WORD..bytes.end / WORD).for_each(|word| self.set(word, state));
    }

    /// Whether `slot` owns every word of `bytes`, which must not be empty.
    #[inline(always)]
    pub fn is_owned_by(&self, slot: Slot, bytes: Range<usize>) -> bool {
        let (first, last) = (bytes.start / WORD, (bytes.end - 1) / WORD);
        // The two ends are checked apart, so that a short access of a known length needs no loop.
        self.tags[first] == slot
            && self.tags[last] == slot
            && (bytes.len() <= WORD || self.tags[first..last].iter().all(|&tag| tag == slot))
    }

    /// Notes an access by the owner.
    #[inline(always)]
    pub fn stamp(&mut self, bytes: Range<usize>, is_write: bool, time: u32) {
        if is_write { &mut self.written[bytes] } else { &mut self.read[bytes] }.fill(time);
    }

    #[inline]
    pub fn forget_times(&mut self, bytes: Range<usize>) {
        self.written[bytes.clone()].fill(0);
        self.read[bytes].fill(0);
    }

    /// The times of the writes to an owned word, and of the reads that came in later epochs.
    #[inline]
    pub fn times(&self, word: usize) -> ([u32; WORD], [u32; WORD]) {
        let (written, read) =
            (self.written.as_chunks().0[word], self.read.as_chunks::<WORD>().0[word]);
        (
            written,
            std::array::from_fn(|byte| if read[byte] > written[byte] { read[byte] } else { 0 }),
        )
    }

    /// The time of the last access to an owned word, or 0.
    #[inline]
    pub fn last_time(&self, word: usize) -> u32 {
        let bytes = word * WORD..(word + 1) * WORD;
        let times = self.written[bytes.clone()].iter().zip(&self.read[bytes]);
        times.fold(0, |last, (&written, &read)| last.max(written).max(read))
    }
}
