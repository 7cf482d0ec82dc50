//! Access to the program's memory, like the kernel's `copy_from_user` and `copy_to_user`.
//!
//! All of it rests on the invariant of [`Call`](crate::Call), and on one rule for this crate: a
//! handler uses each pointer only as the kernel would for that call. A null pointer is `EFAULT`.

use crate::outcome::{Outcome, fail, require};
use crate::{Context, Errno};
use libc::{EFAULT, EINVAL, ENAMETOOLONG, iovec};
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::ffi::CStr;
use std::slice;

/// A C type.
///
/// # Safety
/// Every bit pattern must be a valid value.
pub(crate) unsafe trait Plain: Copy {
    fn zeroed() -> Self {
        // SAFETY: the trait's condition.
        unsafe { std::mem::zeroed() }
    }
}

macro_rules! plain {
    ($($name:ty),*) => {$(
        // SAFETY: the type holds only integers and raw pointers.
        unsafe impl Plain for $name {}
    )*};
}
plain!(u8, u16, i32, u32, i64, u64, usize, iovec, libc::timespec, libc::timeval, libc::itimerspec);
plain!(libc::pollfd, libc::epoll_event, libc::msghdr, libc::cmsghdr, libc::linger, libc::flock);
plain!(libc::stat, libc::statx, libc::statfs64, libc::rlimit);
// SAFETY: an array has no bits but its elements'.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

/// An address that the program passed, directly or within a structure.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pointer(pub(crate) usize);

impl Pointer {
    pub(crate) fn is_null(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn plus(self, bytes: usize) -> Self {
        if self.is_null() { self } else { Self(self.0 + bytes) }
    }

    /// The address of an element, if this points to an array of `T`.
    pub(crate) fn element<T>(self, index: usize) -> Self {
        self.plus(index * size_of::<T>())
    }

    pub(crate) fn read_optional<T: Plain>(self) -> Option<T> {
        // SAFETY: see the module's comment.
        (!self.is_null()).then(|| unsafe { (self.0 as *const T).read_unaligned() })
    }

    pub(crate) fn read<T: Plain>(self) -> Outcome<T> {
        Ok(self.read_optional().ok_or(Errno(EFAULT))?)
    }

    pub(crate) fn write_optional<T: Plain>(self, value: T) {
        if !self.is_null() {
            // SAFETY: see the module's comment.
            unsafe { (self.0 as *mut T).write_unaligned(value) }
        }
    }

    /// Gives 0, which is what most calls that end with such a write return.
    pub(crate) fn write<T: Plain>(self, value: T) -> Outcome {
        require(!self.is_null(), EFAULT)?;
        self.write_optional(value);
        Ok(0)
    }

    /// The slice must not outlive the call.
    pub(crate) fn bytes<'call>(self, length: usize) -> Outcome<&'call [u8]> {
        match (self.0, length) {
            (_, 0) => Ok(&[]),
            (0, _) => fail(EFAULT),
            // SAFETY: see the module's comment.
            (start, _) => Ok(unsafe { slice::from_raw_parts(start as *const u8, length) }),
        }
    }

    pub(crate) fn write_bytes(self, bytes: &[u8]) -> Outcome {
        if !bytes.is_empty() {
            require(!self.is_null(), EFAULT)?;
            // SAFETY: see the module's comment.
            unsafe { bytes.as_ptr().copy_to(self.0 as *mut u8, bytes.len()) };
        }
        Ok(bytes.len())
    }

    /// A path, without its final NUL. The slice must not outlive the call.
    pub(crate) fn path<'call>(self) -> Outcome<&'call [u8]> {
        require(!self.is_null(), EFAULT)?;
        // SAFETY: see the module's comment.
        let path = unsafe { CStr::from_ptr(self.0 as *const _) }.to_bytes();
        require(path.len() < libc::PATH_MAX as usize, ENAMETOOLONG)?;
        Ok(path)
    }
}

/// The most that Linux moves in one call.
const MAX_TRANSFER: usize = 0x7fff_f000;

/// The payload of a read or a write, with a cursor.
pub(crate) struct Buffers {
    /// What lies past the cursor, as starts and lengths. The next part is the last.
    parts: SmallVec<[(usize, usize); 2]>,
    remaining: usize,
    /// The model's own memory, if the parts point into that and not into the program's.
    storage: Option<Vec<u8>>,
}

impl Buffers {
    pub(crate) fn single(start: Pointer, length: usize) -> Outcome<Self> {
        require(length == 0 || !start.is_null(), EFAULT)?;
        let parts = smallvec::smallvec![(start.0, length)];
        Ok(Self { parts, remaining: length.min(MAX_TRANSFER), storage: None })
    }

    /// From an array of `iovec`.
    pub(crate) fn vectored(array: Pointer, count: usize) -> Outcome<Self> {
        require(count <= libc::UIO_MAXIOV as usize, EINVAL)?;
        let mut buffers = Self { parts: SmallVec::new(), remaining: 0, storage: None };
        for index in (0..count).rev() {
            let iovec { iov_base, iov_len } = array.element::<iovec>(index).read()?;
            require(isize::try_from(iov_len).is_ok(), EINVAL)?;
            require(iov_len == 0 || !iov_base.is_null(), EFAULT)?;
            buffers.parts.push((iov_base as usize, iov_len));
            buffers.remaining = (buffers.remaining + iov_len).min(MAX_TRANSFER);
        }
        Ok(buffers)
    }

    /// Memory of the model's own, for calls that move data between two descriptors.
    pub(crate) fn owned(mut storage: Vec<u8>) -> Self {
        let parts = smallvec::smallvec![(storage.as_mut_ptr() as usize, storage.len())];
        Self { parts, remaining: storage.len(), storage: Some(storage) }
    }

    pub(crate) fn into_storage(self) -> Vec<u8> {
        self.storage.unwrap_or_default()
    }

    pub(crate) fn remaining(&self) -> usize {
        self.remaining
    }

    pub(crate) fn limit(&mut self, length: usize) {
        self.remaining = self.remaining.min(length);
    }

    /// Moves the cursor by up to `length`, visiting each piece that it passes. Returns how far.
    fn advance(&mut self, length: usize, mut visit: impl FnMut(usize, usize)) -> usize {
        let length = length.min(self.remaining);
        self.remaining -= length;
        let mut left = length;
        while left > 0
            && let Some((start, size)) = self.parts.pop()
        {
            let piece = size.min(left);
            if piece < size {
                self.parts.push((start + piece, size - piece));
            }
            if piece > 0 {
                visit(start, piece);
            }
            left -= piece;
        }
        length
    }

    pub(crate) fn skip(&mut self, length: usize) -> usize {
        self.advance(length, |_, _| {})
    }

    /// Hands up to `length` bytes to `take`, piece by piece.
    pub(crate) fn drain(
        &mut self,
        length: usize,
        context: &mut dyn Context,
        mut take: impl FnMut(&[u8], &mut dyn Context),
    ) -> usize {
        let is_programs = self.storage.is_none();
        self.advance(length, |start, size| {
            if is_programs {
                context.touch(start, size, false);
            }
            // SAFETY: the piece lies in the call's payload or in `storage`, and is not null.
            take(unsafe { slice::from_raw_parts(start as *const u8, size) }, context);
        })
    }

    /// Has `give` fill up to `length` bytes, piece by piece.
    pub(crate) fn fill(
        &mut self,
        length: usize,
        context: &mut dyn Context,
        mut give: impl FnMut(&mut [u8], &mut dyn Context),
    ) -> usize {
        let is_programs = self.storage.is_none();
        self.advance(length, |start, size| {
            if is_programs {
                context.touch(start, size, true);
            }
            // SAFETY: the piece lies in the call's payload or in `storage`, and is not null.
            give(unsafe { slice::from_raw_parts_mut(start as *mut u8, size) }, context);
        })
    }

    /// Appends up to `length` bytes to a queue.
    pub(crate) fn drain_into(
        &mut self,
        queue: &mut VecDeque<u8>,
        length: usize,
        context: &mut dyn Context,
    ) -> usize {
        self.drain(length, context, |piece, _| queue.extend(piece))
    }

    /// Copies up to `length` bytes from the front of a queue, and leaves them in it.
    pub(crate) fn fill_from(
        &mut self,
        queue: &VecDeque<u8>,
        length: usize,
        context: &mut dyn Context,
    ) -> usize {
        let mut copied = 0;
        for mut half in <[&[u8]; 2]>::from(queue.as_slices()) {
            copied += self.fill(half.len().min(length - copied), context, |piece, _| {
                let (head, tail) = half.split_at(piece.len());
                piece.copy_from_slice(head);
                half = tail;
            });
        }
        copied
    }
}
