//! The descriptor table, and the lifetime of the open files that it names.

use super::fs::Device;
use super::{Kind, OpenFile, System};
use crate::keys::{FileId, ObjectId};
use crate::memory::Pointer;
use crate::outcome::{Outcome, require, unsupported};
use crate::request::Request;
use crate::{Errno, Fault};
use libc::{EBADF, EINVAL, EMFILE, O_CLOEXEC, O_RDONLY, O_RDWR, O_WRONLY, c_int, rlimit};
use smallvec::SmallVec;

#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(crate) file: FileId,
    pub(crate) serial: u64,
    pub(crate) closes_on_exec: bool,
}

/// `RLIMIT_NOFILE` as a run begins. It is the same on every machine.
const LIMIT: rlimit = rlimit { rlim_cur: 1 << 16, rlim_max: 1 << 20 };

pub(crate) struct Table {
    slots: Vec<Option<Slot>>,
    /// No descriptor below this is free.
    first_free: usize,
    limit: rlimit,
    pub(crate) openings: u64,
}

impl Table {
    pub(crate) fn new() -> Self {
        Self { slots: Vec::with_capacity(16), first_free: 0, limit: LIMIT, openings: 0 }
    }

    pub(crate) fn get(&self, fd: c_int) -> Option<FileId> {
        Some((*self.slots.get(fd as usize)?)?.file)
    }

    pub(crate) fn slot(&mut self, fd: c_int) -> Outcome<&mut Slot> {
        Ok(self.slots.get_mut(fd as usize).and_then(Option::as_mut).ok_or(Errno(EBADF))?)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (c_int, Slot)> {
        (0..).zip(&self.slots).filter_map(|(fd, slot)| Some((fd, (*slot)?)))
    }

    /// The free descriptors from `lowest` up, within the limit.
    pub(crate) fn free(&self, lowest: usize) -> impl Iterator<Item = usize> {
        (lowest.max(self.first_free)..self.limit.rlim_cur as usize)
            .filter(|&fd| self.get(fd as c_int).is_none())
    }

    pub(crate) fn allows(&self, fd: c_int) -> bool {
        (fd as u64) < self.limit.rlim_cur
    }

    /// Finds the descriptors for a call that opens some, before it does anything else.
    pub(crate) fn reserve<const N: usize>(
        &self,
        request: &mut Request,
        lowest: usize,
    ) -> Outcome<[usize; N]> {
        let (mut found, mut free) = ([0; N], self.free(lowest));
        for fd in &mut found {
            *fd = free.next().ok_or(Errno(EMFILE))?;
        }
        require(request.saved.is_resumed || !request.context.fault(Fault::Descriptors), EMFILE)?;
        Ok(found)
    }
}

impl System {
    pub(crate) fn open_standard_streams(&mut self) {
        let input = (Kind::Device(Device::Null), O_RDONLY);
        for (kind, flags) in [input, (Kind::Output(1), O_WRONLY), (Kind::Output(2), O_WRONLY)] {
            let object = self.new_object();
            let file = self.new_file(kind, object, flags);
            self.retain(file);
            self.table.slots.push(Some(Slot { file, serial: 0, closes_on_exec: false }));
            self.table.first_free += 1;
        }
    }

    pub(crate) fn has_only_standard_streams(&self) -> bool {
        let is_untouched = |slot: Slot| slot.serial == 0 && self.files[slot.file].blocks();
        self.table.iter().map(|(_, slot)| is_untouched(slot)).eq([true; 3])
            && (self.table.limit.rlim_cur, self.table.limit.rlim_max)
                == (LIMIT.rlim_cur, LIMIT.rlim_max)
    }

    /// Whether one thread's use of the file can make a difference to another.
    pub(crate) fn is_shared(&self, file: &OpenFile) -> bool {
        match file.kind {
            Kind::Output(_) | Kind::Device(_) => false,
            Kind::File(node) => !self.fs.is_pseudo(node),
            _ => true,
        }
    }

    /// The open file that an argument names, which then stays open until the call returns. A call
    /// can hold two: its first argument, and one other.
    pub(crate) fn file(&mut self, request: &mut Request, argument: usize) -> Outcome<FileId> {
        let held = &mut request.saved.files[argument.min(1)];
        let file = match *held {
            Some(file) => file,
            None => {
                let file = self.table.slot(request.call.int(argument))?.file;
                require(!matches!(self.files[file].kind, Kind::Path), EBADF)?;
                self.retain(file);
                *held.insert(file)
            }
        };
        self.files[file].object.acquire(request.context);
        Ok(file)
    }

    /// An open file that nothing refers to yet.
    pub(crate) fn new_file(&mut self, kind: Kind, object: ObjectId, flags: c_int) -> FileId {
        FileId(self.files.insert(OpenFile {
            kind,
            object,
            flags: flags & !O_CLOEXEC,
            node: None,
            position: 0,
            past_partners: None,
            listing: Vec::new(),
            watchers: SmallVec::new(),
            references: 0,
        }))
    }

    /// Points a free descriptor at a file, and returns it. Of `flags`, only `O_CLOEXEC` counts.
    pub(crate) fn install(&mut self, fd: usize, file: FileId, flags: c_int) -> usize {
        self.retain(file);
        self.changes += 1;
        let table = &mut self.table;
        table.openings += 1;
        table.slots.resize(table.slots.len().max(fd + 1), None);
        let closes_on_exec = flags & O_CLOEXEC != 0;
        table.slots[fd] = Some(Slot { file, serial: table.openings, closes_on_exec });
        table.first_free += usize::from(fd == table.first_free);
        fd
    }

    /// Opens a new object that has no name, for reading and writing.
    pub(crate) fn install_anonymous(&mut self, fd: usize, kind: Kind, flags: c_int) -> usize {
        let object = self.new_object();
        let file = self.new_file(kind, object, O_RDWR | flags & libc::O_NONBLOCK);
        self.install(fd, file, flags)
    }

    pub(crate) fn retain(&mut self, file: FileId) {
        self.files[file].references += 1;
    }

    /// Drops a reference. The last one closes the file.
    pub(crate) fn release(&mut self, file: FileId) {
        self.files[file].references -= 1;
        if self.files[file].references > 0 {
            return;
        }
        self.unwatch(file);
        self.unlock_file(file);
        match self.files[file].kind {
            Kind::Pipe(pipe) => self.close_pipe(pipe, file),
            Kind::TimerFd(_) => self.cancel_expiry(file),
            Kind::Epoll(epoll) => self.close_epoll(epoll, file),
            Kind::Socket(socket) => self.close_socket(socket),
            _ => {}
        }
        if let Some(node) = self.files.remove(file.0).node {
            self.fs.close(node);
        }
    }

    fn close_descriptor(&mut self, fd: c_int) -> Outcome {
        let file = self.table.slot(fd)?.file;
        self.table.slots[fd as usize] = None;
        self.table.first_free = self.table.first_free.min(fd as usize);
        self.changes += 1;
        self.unlock_process(file);
        self.release(file);
        Ok(0)
    }

    pub(crate) fn close(&mut self, request: &mut Request) -> Outcome {
        self.close_descriptor(request.int(0))
    }

    pub(crate) fn close_range(&mut self, request: &mut Request) -> Outcome {
        let [first, last, flags] = [0, 1, 2].map(|index| request.int(index) as u32);
        let known = libc::CLOSE_RANGE_CLOEXEC | libc::CLOSE_RANGE_UNSHARE;
        require(first <= last && flags & !known == 0, EINVAL)?;
        if flags & libc::CLOSE_RANGE_UNSHARE != 0 {
            return unsupported("close_range with CLOSE_RANGE_UNSHARE");
        }
        for fd in first..=last {
            match self.table.slots.get_mut(fd as usize) {
                None => break,
                Some(None) => {}
                Some(Some(slot)) if flags != 0 => slot.closes_on_exec = true,
                Some(Some(_)) => _ = self.close_descriptor(fd as c_int)?,
            }
        }
        Ok(0)
    }

    pub(crate) fn dup(&mut self, request: &mut Request, lowest: usize, flags: c_int) -> Outcome {
        let file = self.table.slot(request.int(0))?.file;
        let [fd] = self.table.reserve(request, lowest)?;
        Ok(self.install(fd, file, flags))
    }

    pub(crate) fn dup2(&mut self, request: &mut Request) -> Outcome {
        match request.int(0) {
            fd if fd == request.int(1) => self.table.slot(fd).map(|_| fd as usize),
            _ => self.dup3(request, 0),
        }
    }

    pub(crate) fn dup3(&mut self, request: &mut Request, flags: c_int) -> Outcome {
        let (old, new) = (request.int(0), request.int(1));
        require(flags & !O_CLOEXEC == 0 && old != new, EINVAL)?;
        require(self.table.allows(new), EBADF)?;
        let file = self.table.slot(old)?.file;
        // It is no error if the new descriptor was free.
        let _ = self.close_descriptor(new);
        Ok(self.install(new as usize, file, flags))
    }

    pub(crate) fn getrlimit(&mut self, request: &mut Request) -> Outcome {
        request.pointer(1).write(self.table.limit)
    }

    pub(crate) fn prlimit(&mut self, request: &mut Request) -> Outcome {
        if ![0, self.machine.pid].contains(&(request.int(0) as u32)) {
            return unsupported("prlimit on another process");
        }
        let old = self.table.limit;
        if !request.pointer(2).is_null() {
            self.set_limit(request.pointer(2))?;
        }
        request.pointer(3).write_optional(old);
        Ok(0)
    }

    pub(crate) fn set_limit(&mut self, limit: Pointer) -> Outcome {
        let limit: rlimit = limit.read()?;
        require(limit.rlim_cur <= limit.rlim_max, EINVAL)?;
        require(limit.rlim_max <= LIMIT.rlim_max, libc::EPERM)?;
        self.table.limit = limit;
        self.changes += 1;
        Ok(0)
    }
}
