//! The data of a regular file.

use super::disk::{RealFile, RealNode};
use crate::Errno;
use crate::outcome::{Outcome, Stop, unsupported};
use std::collections::BTreeMap;
use std::os::fd::RawFd;
use std::rc::Rc;

pub(super) const PAGE: usize = 4096;
/// One file can hold 1 GiB of written data. Holes and real data cost nothing.
const MAX_PAGES: usize = (1 << 30) / PAGE;

#[derive(Default)]
pub(super) struct Content {
    length: u64,
    /// The real file, and how much of it has never been cut off.
    real: Option<(Rc<RealNode>, u64)>,
    /// The pages that have been written, by number. They are zero past the end of the file.
    pages: BTreeMap<u64, Box<[u8]>>,
    /// Once the file has been mapped, a memfd holds all of it, so that calls and mappings agree.
    memory: Option<RealFile>,
    /// The real file, if it has been opened for a private mapping.
    mapped: Option<RealFile>,
}

/// A real call failed, which is no fault of the test's.
pub(super) fn real_failure(Errno(error): Errno) -> Stop {
    Stop::Unsupported(format!("a real file could not be used (errno {error})"))
}

/// Splits a range of a file at page boundaries. Each piece is a page's number, the range within
/// that page, and how far into the whole range it starts.
fn pieces(
    offset: u64,
    length: usize,
) -> impl Iterator<Item = (u64, std::ops::Range<usize>, usize)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = offset + done as u64;
        let (start, before) = (at as usize % PAGE, done);
        let size = (PAGE - start).min(length - done);
        done += size;
        (size > 0).then_some((at / PAGE as u64, start..start + size, before))
    })
}

impl Content {
    pub(super) fn real(node: Rc<RealNode>) -> Self {
        let length = node.status.st_size as u64;
        Self { length, real: Some((node, length)), ..Self::default() }
    }

    pub(super) fn len(&self) -> u64 {
        self.length
    }

    /// Fills the buffer, with zeros where the file has nothing.
    pub(super) fn read(&self, offset: u64, buffer: &mut [u8]) -> Outcome<()> {
        let filled = match (&self.memory, &self.real) {
            (Some(memory), _) => memory.read_at(offset, buffer),
            (None, Some((real, kept))) if offset < *kept => {
                let length = buffer.len().min((kept - offset) as usize);
                real.read_at(offset, &mut buffer[..length])
            }
            _ => Ok(0),
        };
        buffer[filled.map_err(real_failure)?..].fill(0);
        for (number, range, at) in pieces(offset, buffer.len()) {
            if let Some(page) = self.pages.get(&number) {
                buffer[at..][..range.len()].copy_from_slice(&page[range]);
            }
        }
        Ok(())
    }

    pub(super) fn write(&mut self, offset: u64, bytes: &[u8]) -> Outcome<()> {
        self.length = self.length.max(offset + bytes.len() as u64);
        if let Some(memory) = &self.memory {
            return memory.write_at(offset, bytes).map_err(real_failure);
        }
        for (number, range, at) in pieces(offset, bytes.len()) {
            let part = &bytes[at..][..range.len()];
            if let Some(page) = self.pages.get_mut(&number) {
                page[range].copy_from_slice(part);
                continue;
            }
            if self.pages.len() >= MAX_PAGES {
                return unsupported("a file with more than 1 GiB of new data");
            }
            let mut page = vec![0; PAGE].into_boxed_slice();
            if self.real.is_some() {
                self.read(number * PAGE as u64, &mut page)?;
            }
            page[range].copy_from_slice(part);
            self.pages.insert(number, page);
        }
        Ok(())
    }

    /// Zeroes what the file has of a range.
    pub(super) fn zero(&mut self, offset: u64, length: u64) -> Outcome<()> {
        let length = length.min(self.length.saturating_sub(offset));
        for (number, range, at) in pieces(offset, length as usize) {
            if self.memory.is_some() || self.real.is_some() || self.pages.contains_key(&number) {
                self.write(offset + at as u64, &[0; PAGE][range])?;
            }
        }
        Ok(())
    }

    pub(super) fn set_len(&mut self, length: u64) -> Outcome<()> {
        self.length = length;
        self.real = self.real.take().map(|(real, kept)| (real, kept.min(length)));
        self.pages.split_off(&length.div_ceil(PAGE as u64));
        if let Some(last) = self.pages.get_mut(&(length / PAGE as u64)) {
            last[length as usize % PAGE..].fill(0);
        }
        self.memory.iter().try_for_each(|memory| memory.set_len(length)).map_err(real_failure)
    }

    /// A real descriptor with this content, to be mapped.
    pub(super) fn descriptor(&mut self, shared: bool) -> Result<RawFd, Errno> {
        if let Some(memory) = &self.memory {
            return Ok(memory.fd());
        }
        if let Some((real, kept)) = &self.real
            && [*kept, self.length] == [real.status.st_size as u64; 2]
            && self.pages.is_empty()
            && !shared
        {
            let file = self.mapped.take().map_or_else(|| real.open(), Ok)?;
            return Ok(self.mapped.insert(file).fd());
        }
        let memory = RealFile::in_memory()?;
        if let Some((real, kept)) = &self.real {
            let mut buffer = vec![0; (*kept as usize).min(1 << 20)];
            for offset in (0..*kept).step_by(1 << 20) {
                let wanted = buffer.len().min((kept - offset) as usize);
                let length = real.read_at(offset, &mut buffer[..wanted])?;
                memory.write_at(offset, &buffer[..length])?;
            }
        }
        for (number, page) in &self.pages {
            memory.write_at(number * PAGE as u64, page)?;
        }
        memory.set_len(self.length)?;
        (self.real, self.pages) = Default::default();
        Ok(self.memory.insert(memory).fd())
    }
}
