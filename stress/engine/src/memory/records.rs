//! The accesses to one word that a later access could still race with.

use super::clock::{Clock, Epoch};
use super::outcome::AccessKind;

/// The bytes in a word, which is the unit of the shadow.
pub(super) const WORD: usize = 8;

/// Some bytes of a word, one bit each.
pub(super) type Bytes = u8;
pub(super) const ALL_BYTES: Bytes = Bytes::MAX;

/// The bytes from `start` up to `end`, where `start < end <= WORD`.
#[inline]
pub(super) fn bytes_between(start: usize, end: usize) -> Bytes {
    ((1_u32 << end) - (1 << start)) as Bytes
}

impl AccessKind {
    const fn bit(self) -> u8 {
        1 << self as u8
    }

    /// The kinds that race with this one when neither happens before the other.
    #[inline]
    const fn conflicts(self) -> u8 {
        let plain_writes = Self::Write.bit() | Self::Free.bit();
        match self {
            Self::AtomicRead => plain_writes,
            Self::Read => plain_writes | Self::AtomicWrite.bit(),
            Self::AtomicWrite => plain_writes | Self::Read.bit(),
            Self::Write | Self::Free => u8::MAX,
        }
    }

    /// The kinds that need not be kept once this one follows them, because whatever would race with
    /// them races with this one too.
    #[inline]
    const fn replaces(self) -> u8 {
        match self {
            Self::Write | Self::Free => u8::MAX,
            _ => self.bit() | Self::AtomicRead.bit(),
        }
    }
}

/// An access that was made.
#[derive(Debug, Clone, Copy)]
pub(super) struct Record {
    pub epoch: Epoch,
    pub kind: AccessKind,
    pub bytes: Bytes,
}

/// The access that is being made.
#[derive(Clone, Copy)]
pub(super) struct Accessor<'a> {
    pub epoch: Epoch,
    pub kind: AccessKind,
    pub clock: &'a Clock,
}

impl Accessor<'_> {
    #[inline(always)]
    fn races_with(&self, earlier: &Record) -> bool {
        earlier.kind == AccessKind::Free
            || (self.kind.conflicts() & earlier.kind.bit() != 0
                && !self.clock.follows(earlier.epoch))
    }
}

/// An earlier access that the present one races with, at one byte.
#[derive(Debug, Clone, Copy)]
pub(super) struct Conflict {
    pub address: usize,
    pub epoch: Epoch,
    pub kind: AccessKind,
}

impl Record {
    /// `word` is the word's address, and `bytes` are those of the present access.
    pub fn conflict(&self, word: usize, bytes: Bytes) -> Conflict {
        let address = word + (self.bytes & bytes).trailing_zeros() as usize;
        Conflict { address, epoch: self.epoch, kind: self.kind }
    }
}

/// Of several races, a use after free is reported, or else the first.
#[inline(always)]
fn keep_worse(race: &mut Option<Record>, other: Record) {
    std::hint::cold_path();
    if race.is_none() || other.kind == AccessKind::Free {
        *race = Some(other);
    }
}

/// At most one record for each byte, task and kind of access.
#[derive(Default)]
pub(super) struct Records(Vec<Record>);

impl Records {
    /// Adds an access, and returns a record that it races with.
    #[inline(always)]
    pub fn add(&mut self, by: Accessor, bytes: Bytes) -> Option<Record> {
        let new = Record { epoch: by.epoch, kind: by.kind, bytes };
        let (mut race, mut is_placed, mut has_empty) = (None, false, false);
        for record in self.0.iter_mut().filter(|record| record.bytes & bytes != 0) {
            let is_replaced = if by.races_with(record) {
                keep_worse(&mut race, *record);
                by.kind == AccessKind::Free
            } else {
                by.kind.replaces() & record.kind.bit() != 0 && by.clock.follows(record.epoch)
            };
            if is_replaced && !is_placed && record.bytes & !bytes == 0 {
                (*record, is_placed) = (new, true);
            } else if is_replaced {
                record.bytes &= !bytes;
                has_empty |= record.bytes == 0;
            }
        }
        if has_empty {
            self.0.retain(|record| record.bytes != 0);
        }
        if !is_placed {
            self.0.push(new);
        }
        race
    }

    pub fn would_race(&self, by: Accessor, bytes: Bytes) -> bool {
        self.0.iter().any(|record| record.bytes & bytes != 0 && by.races_with(record))
    }

    /// Adds the accesses of one task and kind, from their time at each byte. Time 0 is no access.
    #[inline]
    pub fn add_times(&mut self, slot: u32, kind: AccessKind, times: [u32; WORD]) {
        let bytes_at = |time: u32| {
            (0..WORD).fold(0, |bytes: Bytes, byte| bytes | Bytes::from(times[byte] == time) << byte)
        };
        let mut left = !bytes_at(0);
        while left != 0 {
            let time = times[left.trailing_zeros() as usize];
            let bytes = bytes_at(time);
            self.0.push(Record { epoch: Epoch { slot, time }, kind, bytes });
            left &= !bytes;
        }
    }

    pub fn forget(&mut self, bytes: Bytes) {
        self.0.retain_mut(|record| {
            record.bytes &= !bytes;
            record.bytes != 0
        });
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
