//! Reading, writing, sizing and mapping regular files.

use super::disk::RealFile;
use super::{Device, inject_disk_error};
use crate::keys::{FileId, NodeId};
use crate::outcome::{Outcome, fail, require, unsupported};
use crate::request::Request;
use crate::system::transfer::Transfer;
use crate::system::{Kind, System};
use crate::{Context, Errno};
use libc::*;
use std::os::fd::RawFd;

/// The largest file of ext4.
const MAX_SIZE: u64 = (1 << 44) - 4096;

impl System {
    pub(crate) fn read_file(
        &mut self,
        file: FileId,
        node: NodeId,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        let content = self.fs.nodes[node].content()?;
        let (mut at, mut outcome) = (transfer.offset.unwrap_or(self.files[file].position), Ok(()));
        let left = content.len().saturating_sub(at) as usize;
        let count = transfer.buffers.fill(left, context, |piece, _| {
            if outcome.is_ok() {
                outcome = content.read(at, piece);
            }
            at += piece.len() as u64;
        });
        outcome?;
        if transfer.offset.is_none() && !transfer.peeks() {
            self.seek(file, at);
        }
        Ok(count)
    }

    pub(crate) fn write_file(
        &mut self,
        file: FileId,
        node: NodeId,
        transfer: &mut Transfer,
        context: &mut dyn Context,
    ) -> Outcome {
        if transfer.buffers.remaining() == 0 {
            return Ok(0);
        }
        let (content, open) = (self.fs.nodes[node].content()?, &self.files[file]);
        let appends = transfer.appends || open.flags & O_APPEND != 0;
        let mut at = if appends { content.len() } else { transfer.offset.unwrap_or(open.position) };
        require(at < MAX_SIZE, EFBIG)?;
        inject_disk_error(context)?;
        let mut outcome = Ok(());
        let count = transfer.buffers.drain((MAX_SIZE - at) as usize, context, |piece, _| {
            if outcome.is_ok() {
                outcome = content.write(at, piece);
            }
            at += piece.len() as u64;
        });
        outcome?;
        if transfer.offset.is_none() {
            self.seek(file, at);
        }
        self.mark_content(node);
        Ok(count)
    }

    pub(super) fn seek(&mut self, file: FileId, position: u64) {
        let old = std::mem::replace(&mut self.files[file].position, position);
        self.changes += u64::from(old != position);
    }

    pub(crate) fn lseek(&mut self, request: &mut Request) -> Outcome {
        let (file, offset) = (self.file(request, 0)?, request.word(1) as i64);
        require((SEEK_SET..=SEEK_HOLE).contains(&request.int(2)), EINVAL)?;
        let size = match self.files[file].kind {
            Kind::File(node) | Kind::Directory(node) => self.fs.size(node),
            Kind::Pipe(_) | Kind::Socket(_) | Kind::Output(_) => return fail(ESPIPE),
            _ => return Ok(0),
        };
        let position = match request.int(2) {
            SEEK_SET => 0_u64.checked_add_signed(offset),
            SEEK_CUR => self.files[file].position.checked_add_signed(offset),
            SEEK_END => size.checked_add_signed(offset),
            // A file system may report a file as all data, with no holes.
            _ if offset as u64 >= size => return fail(ENXIO),
            SEEK_DATA => Some(offset as u64),
            _ => Some(size),
        };
        let position = position.filter(|&position| position <= MAX_SIZE).ok_or(Errno(EINVAL))?;
        self.seek(file, position);
        Ok(position as usize)
    }

    pub(super) fn resize(&mut self, node: NodeId, length: u64) -> Outcome {
        require(length <= MAX_SIZE, EFBIG)?;
        self.fs.nodes[node].content()?.set_len(length)?;
        self.mark_content(node);
        Ok(0)
    }

    pub(crate) fn truncate(&mut self, request: &mut Request) -> Outcome {
        let length = request.offset(1)?;
        let node = self.node(request.path(0), EINVAL, request.context)?;
        self.fs.nodes[node].content()?;
        self.fs.permit(node, W_OK)?;
        self.resize(node, length)
    }

    pub(crate) fn ftruncate(&mut self, request: &mut Request) -> Outcome {
        let (length, file) = (request.offset(1)?, self.file(request, 0)?);
        match self.files[file].kind {
            Kind::File(node) if self.files[file].is_writable() => self.resize(node, length),
            _ => fail(EINVAL),
        }
    }

    pub(crate) fn fallocate(&mut self, request: &mut Request) -> Outcome {
        const PUNCH: c_int = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
        let (file, mode) = (self.file(request, 0)?, request.int(1));
        let (offset, length) = (request.offset(2)?, request.offset(3)?);
        require(length > 0, EINVAL)?;
        require(mode != FALLOC_FL_PUNCH_HOLE, EOPNOTSUPP)?;
        if mode != PUNCH && mode & !(FALLOC_FL_KEEP_SIZE | FALLOC_FL_ZERO_RANGE) != 0 {
            return unsupported("fallocate that moves data");
        }
        require(self.files[file].is_writable(), EBADF)?;
        let node = match self.files[file].kind {
            Kind::File(node) => node,
            Kind::Pipe(_) | Kind::Output(_) => return fail(ESPIPE),
            _ => return fail(ENODEV),
        };
        require(offset + length <= MAX_SIZE, EFBIG)?;
        inject_disk_error(request.context)?;
        let content = self.fs.nodes[node].content()?;
        if mode & !FALLOC_FL_KEEP_SIZE != 0 {
            content.zero(offset, length)?;
        }
        let end = if mode & FALLOC_FL_KEEP_SIZE == 0 { offset + length } else { 0 };
        let length = content.len().max(end);
        self.resize(node, length)
    }

    pub(crate) fn fsync(&mut self, request: &mut Request) -> Outcome {
        let file = self.file(request, 0)?;
        require(matches!(self.files[file].kind, Kind::File(_) | Kind::Directory(_)), EINVAL)?;
        inject_disk_error(request.context).map(|()| 0)
    }

    pub(crate) fn advise(&mut self, request: &mut Request) -> Outcome {
        let file = self.file(request, 0)?;
        require(!matches!(self.files[file].kind, Kind::Pipe(_)), ESPIPE).map(|()| 0)
    }

    /// A real descriptor to pass to `mmap` in place of `fd`. The system still owns it, and may
    /// close it at its next call. A shared mapping of it stays in step with reads and writes.
    pub fn map(&mut self, fd: c_int, writable: bool, shared: bool) -> Result<RawFd, Errno> {
        let open = &self.files[self.table.get(fd).ok_or(Errno(EBADF))?];
        match open.kind {
            Kind::Path => Err(Errno(EBADF)),
            _ if !open.is_readable() || writable && shared && !open.is_writable() => {
                Err(Errno(EACCES))
            }
            Kind::File(node) => {
                self.fs.is_modified |= shared && open.is_writable();
                self.fs.nodes[node].content().map_err(|_| Errno(ENODEV))?.descriptor(shared)
            }
            Kind::Device(Device::Zero) => Ok(self.fs.zeros.insert(RealFile::zeros()?).fd()),
            _ => Err(Errno(ENODEV)),
        }
    }
}
