//! The real disk, which is only ever read, and a cache of what has been read from it.

use super::Name;
use crate::memory::Plain;
use crate::{Answer, Call, Errno};
use libc::*;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::os::fd::RawFd;
use std::rc::Rc;

/// A file of up to this size is read once, whole, and kept.
const MAX_KEPT_FILE: u64 = 4 << 20;
/// After this many names that are not there, a directory is listed, which answers for all others.
/// Tests make up new names for temporary files in each run.
const MISSES_BEFORE_LISTING: u32 = 8;

/// Makes a real system call with arguments of any integer or pointer type. Needs an `unsafe` block.
macro_rules! real {
    ($number:ident $(, $argument:expr)*) => {
        Call::new(libc::$number, &[$($argument as usize),*]).make()
    };
}

/// What runs have read from the real disk. Keep one for many runs, so that each thing is read once,
/// and looks the same to them all. Clones share the cache.
#[derive(Clone, Default)]
pub struct Disk(Rc<Cache>);

#[derive(Default)]
struct Cache {
    user: OnceCell<User>,
    root: OnceCell<Result<Rc<RealNode>, Errno>>,
    working_directory: OnceCell<Result<Vec<u8>, Errno>>,
}

/// Who the process really is.
pub(crate) struct User {
    pub(crate) id: uid_t,
    pub(crate) group: gid_t,
    other_groups: Vec<gid_t>,
}

impl User {
    pub(crate) fn is_root(&self) -> bool {
        self.id == 0
    }

    pub(super) fn is_in(&self, group: gid_t) -> bool {
        self.group == group || self.other_groups.contains(&group)
    }

    fn ask() -> Self {
        // SAFETY: the only pointer is to as many group ids as the call is told of.
        unsafe {
            let mut other_groups = vec![0; real!(SYS_getgroups, 0, 0).unwrap_or(0)];
            let _ = real!(SYS_getgroups, other_groups.len(), other_groups.as_mut_ptr());
            let [id, group] =
                [real!(SYS_geteuid), real!(SYS_getegid)].map(|id| id.unwrap_or(0) as u32);
            Self { id, group, other_groups }
        }
    }
}

impl Disk {
    /// An empty cache. This reads nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn user(&self) -> &User {
        self.0.user.get_or_init(User::ask)
    }

    pub(super) fn root(&self) -> Result<Rc<RealNode>, Errno> {
        self.0.root.get_or_init(|| RealNode::at(b"/")).clone()
    }

    pub(super) fn working_directory(&self) -> Result<&[u8], Errno> {
        let ask = || {
            // SAFETY: the pointer and length are the buffer's.
            let mut path =
                read_path(|path| unsafe { real!(SYS_getcwd, path.as_mut_ptr(), path.len()) })?;
            path.pop();
            Ok(path)
        };
        self.0.working_directory.get_or_init(ask).as_deref().map_err(|error| *error)
    }
}

fn read_path(read: impl FnOnce(&mut [u8]) -> Answer) -> Result<Vec<u8>, Errno> {
    let mut buffer = vec![0; PATH_MAX as usize];
    let length = read(&mut buffer)?;
    Ok(buffer[..length].to_vec())
}

/// A real inode, as it was when first seen.
pub(super) struct RealNode {
    path: CString,
    pub(super) status: stat,
    /// Where it points, if it is a symbolic link.
    pub(super) target: Rc<[u8]>,
    children: RefCell<BTreeMap<Name, Option<Rc<RealNode>>>>,
    misses: Cell<u32>,
    /// Sorted.
    names: OnceCell<Result<Vec<Name>, Errno>>,
    bytes: OnceCell<Result<Vec<u8>, Errno>>,
}

impl RealNode {
    pub(super) fn at(path: &[u8]) -> Result<Rc<Self>, Errno> {
        let path = CString::new(path).map_err(|_| Errno(EINVAL))?;
        let mut status = <stat as Plain>::zeroed();
        // SAFETY: the path ends with a NUL, and the kernel fills a `stat`.
        unsafe { real!(SYS_lstat, path.as_ptr(), &raw mut status) }?;
        let target = match status.st_mode & S_IFMT {
            // SAFETY: the path ends with a NUL, and the other pointer and length are the buffer's.
            S_IFLNK => read_path(|to| unsafe {
                real!(SYS_readlink, path.as_ptr(), to.as_mut_ptr(), to.len())
            })?,
            _ => Vec::new(),
        };
        let (children, misses, names, bytes) = Default::default();
        Ok(Rc::new(Self { path, status, target: target.into(), children, misses, names, bytes }))
    }

    pub(super) fn child(&self, name: &[u8]) -> Result<Option<Rc<Self>>, Errno> {
        if let Some(known) = self.children.borrow().get(name) {
            return Ok(known.clone());
        }
        let is_listed = self.misses.get() >= MISSES_BEFORE_LISTING;
        let lacks = |names: &[Name]| names.binary_search_by(|it| it[..].cmp(name)).is_err();
        if is_listed && self.names().is_ok_and(lacks) {
            return Ok(None);
        }
        let child = match Self::at(&[self.path.as_bytes(), b"/", name].concat()) {
            Err(Errno(ENOENT)) => None,
            found => Some(found?),
        };
        if child.is_some() || !is_listed {
            self.misses.set(self.misses.get() + u32::from(child.is_none()));
            self.children.borrow_mut().insert(name.into(), child.clone());
        }
        Ok(child)
    }

    pub(super) fn names(&self) -> Result<&[Name], Errno> {
        let list = || RealFile::open(&self.path, O_DIRECTORY)?.list();
        self.names.get_or_init(list).as_deref().map_err(|error| *error)
    }

    pub(super) fn open(&self) -> Result<RealFile, Errno> {
        RealFile::open(&self.path, 0)
    }

    /// The whole of a file, whatever size it claims to have.
    pub(super) fn bytes(&self) -> Result<&[u8], Errno> {
        let read = || {
            let (file, mut bytes) = (self.open()?, vec![0; self.status.st_size as usize + 1]);
            let mut length = file.read_at(0, &mut bytes)?;
            while length == bytes.len() {
                bytes.resize(2 * length.max(4096), 0);
                length += file.read_at(length as u64, &mut bytes[length..])?;
            }
            bytes.truncate(length);
            Ok(bytes)
        };
        self.bytes.get_or_init(read).as_deref().map_err(|error| *error)
    }

    /// Fills as much of the buffer as the file has.
    pub(super) fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Answer {
        if self.status.st_size as u64 > MAX_KEPT_FILE {
            return self.open()?.read_at(offset, buffer);
        }
        let rest = self.bytes()?.get(offset as usize..).unwrap_or_default();
        let length = rest.len().min(buffer.len());
        buffer[..length].copy_from_slice(&rest[..length]);
        Ok(length)
    }
}

/// A real descriptor: a file of the disk that is open for reading only, or a memfd.
pub(super) struct RealFile(RawFd);

impl RealFile {
    fn open(path: &CStr, flags: c_int) -> Result<Self, Errno> {
        let flags = flags | O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW;
        // SAFETY: the path ends with a NUL.
        Ok(Self(unsafe { real!(SYS_open, path.as_ptr(), flags) }? as RawFd))
    }

    pub(super) fn in_memory() -> Result<Self, Errno> {
        // SAFETY: the name ends with a NUL.
        Ok(Self(unsafe { real!(SYS_memfd_create, c"joggle".as_ptr(), MFD_CLOEXEC) }? as RawFd))
    }

    /// Mapping this gives zeroed memory.
    pub(super) fn zeros() -> Result<Self, Errno> {
        // SAFETY: the path ends with a NUL.
        Ok(Self(unsafe { real!(SYS_open, c"/dev/zero".as_ptr(), O_RDWR | O_CLOEXEC) }? as RawFd))
    }

    pub(super) fn fd(&self) -> RawFd {
        self.0
    }

    /// Fills as much of the buffer as the file has.
    pub(super) fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Answer {
        let mut done = 0;
        while done < buffer.len() {
            let (rest, at) = (&mut buffer[done..], offset + done as u64);
            // SAFETY: the pointer and length are the slice's.
            match unsafe { real!(SYS_pread64, self.0, rest.as_mut_ptr(), rest.len(), at) }? {
                0 => break,
                count => done += count,
            }
        }
        Ok(done)
    }

    pub(super) fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<(), Errno> {
        // SAFETY: the pointer and length are the slice's.
        let count = unsafe { real!(SYS_pwrite64, self.0, bytes.as_ptr(), bytes.len(), offset) }?;
        if count == bytes.len() { Ok(()) } else { Err(Errno(ENOSPC)) }
    }

    pub(super) fn set_len(&self, length: u64) -> Result<(), Errno> {
        // SAFETY: the call takes no pointer.
        unsafe { real!(SYS_ftruncate, self.0, length) }.map(drop)
    }

    fn list(&self) -> Result<Vec<Name>, Errno> {
        use std::mem::offset_of;
        let (mut names, mut buffer) = (Vec::new(), vec![0_u8; 1 << 15]);
        let next = |buffer: &mut [u8]| {
            // SAFETY: the pointer and length are the buffer's.
            unsafe { real!(SYS_getdents64, self.0, buffer.as_mut_ptr(), buffer.len()) }
        };
        while let length @ 1.. = next(&mut buffer)? {
            let mut rest = &buffer[..length];
            while let Some(size) =
                rest.get(offset_of!(dirent64, d_reclen)..).and_then(<[u8]>::first_chunk)
            {
                let record;
                (record, rest) = rest.split_at(u16::from_ne_bytes(*size).into());
                let name = CStr::from_bytes_until_nul(&record[offset_of!(dirent64, d_name)..]);
                names.extend(name.map(|name| Name::from_slice(name.to_bytes())));
            }
        }
        names.retain(|name| !matches!(&name[..], b"." | b".."));
        names.sort_unstable();
        Ok(names)
    }
}

impl Drop for RealFile {
    fn drop(&mut self) {
        // SAFETY: the descriptor is this value's own.
        let _ = unsafe { real!(SYS_close, self.0) };
    }
}
