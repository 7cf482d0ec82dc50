//! The state of one run, and the life of a call: start, sleep, resume and return.

use crate::descriptors::{OpenFile, Table};
use crate::dispatch::{self, Target};
use crate::epoll::Epoll;
use crate::fs::{self, Disk, FileSystem, Locks};
use crate::net::Network;
use crate::pipe::Pipe;
use crate::readiness::Timed;
use crate::request::{Pending, Request, Saved, Stop, Wait};
use crate::{Answer, Call, Context, Errno, Fault, Machine, Object, Operation, Progress};
use libc::c_int;
use slab::Slab;
use smallvec::SmallVec;
use std::time::Duration;

/// Numbers a kernel object. It is also the object's inode number and happens-before channel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ObjectId(pub(crate) u32);

impl ObjectId {
    /// All the names in the file system, taken as one object.
    pub(crate) const NAMES: Self = Self(0);

    /// Orders the calling thread after the changes that were made to this object.
    pub(crate) fn acquire(self, context: &mut dyn Context) {
        context.acquire(self.0.into());
    }
}

/// The descriptors, sockets and files of one run.
pub struct System {
    pub(crate) machine: Machine,
    /// The time of the latest call.
    pub(crate) now: Duration,
    pub(crate) table: Table,
    pub(crate) files: Slab<OpenFile>,
    pub(crate) pipes: Slab<Pipe>,
    pub(crate) epolls: Slab<Epoll>,
    pub(crate) net: Network,
    pub(crate) fs: FileSystem,
    pub(crate) locks: Locks,
    /// What is due at a later time, earliest first.
    pub(crate) timed: Vec<(Duration, Timed)>,
    pub(crate) changes: u64,
    /// The objects that the current call has changed. It releases their channels as it ends.
    changed: SmallVec<[ObjectId; 4]>,
    objects: u32,
}

impl System {
    /// A system with only the three standard descriptors open, over the real disk as it is.
    pub fn new(machine: Machine, disk: Disk) -> Self {
        let mut system = Self {
            machine,
            now: Duration::ZERO,
            table: Table::new(),
            files: Slab::with_capacity(8),
            pipes: Slab::new(),
            epolls: Slab::new(),
            net: Network::default(),
            fs: FileSystem::new(disk),
            locks: Locks::default(),
            timed: Vec::new(),
            changes: 0,
            changed: SmallVec::new(),
            objects: 0,
        };
        system.open_standard_streams();
        system
    }

    /// Moves the system to another machine. What is open stays open.
    pub fn set_machine(&mut self, machine: Machine) {
        self.machine = machine;
    }

    /// Whether a new system would do as well: only 0 to 2 are open, and nothing has been changed.
    pub fn is_pristine(&self) -> bool {
        self.has_only_standard_streams() && !self.fs.is_modified
    }

    /// What a call would do, or `None` if it is not about descriptors or paths.
    pub fn describe(&self, call: &Call) -> Option<Operation> {
        let entry = dispatch::entry(call)?;
        let (object, is_shared) = match entry.target {
            Target::Private => (None, false),
            Target::Many => (None, true),
            Target::Descriptor(index) => match self.table.get(call.int(index)) {
                Some(file) => {
                    let file = &self.files[file];
                    let object = Object { kind: file.kind.name(), id: file.object.0 };
                    (Some(object), self.is_shared(file))
                }
                None => (None, true),
            },
            Target::Path(index) => {
                let object = Object { kind: "file system", id: ObjectId::NAMES.0 };
                (Some(object), !fs::names_pseudo_file(call, index))
            }
        };
        Some(Operation { name: entry.name, object, writes: entry.writes, is_shared })
    }

    /// Makes a call.
    pub fn start(&mut self, call: &Call, context: &mut dyn Context) -> Progress {
        match self.attempt(Request { call: *call, saved: Saved::default(), context }, None) {
            Progress::Blocked(pending) if context.fault(Fault::Eintr) => {
                self.interrupt(pending, false)
            }
            progress => progress,
        }
    }

    /// Whether what the call waits for has happened, or its [deadline](Self::deadline) has come.
    pub fn can_resume(&self, pending: &Pending, now: Duration) -> bool {
        let has_happened = match &*pending.wait {
            Wait::Ready(files) => {
                files.iter().any(|&(file, events)| self.readiness(file) & events != 0)
            }
            Wait::Drained(file) => !self.has_backlog(*file),
            Wait::Unlock(releases) => self.locks.releases != *releases,
            Wait::Change(changes) => self.changes != *changes,
        };
        has_happened || self.deadline(pending).is_some_and(|deadline| deadline <= now)
    }

    /// When the call may go on though no thread does anything: at its timeout, or when a timer
    /// expires or delayed data arrive.
    pub fn deadline(&self, pending: &Pending) -> Option<Duration> {
        let next = self.timed.iter().find(|(_, timed)| self.may_end(&pending.wait, timed));
        pending.saved.deadline.into_iter().chain(next.map(|(time, _)| *time)).min()
    }

    /// Goes on with a call. It may have to sleep again.
    pub fn resume(&mut self, pending: Pending, context: &mut dyn Context) -> Progress {
        let Pending { call, saved, wait } = pending;
        let saved = Saved { is_resumed: true, ..saved };
        self.attempt(Request { call, saved, context }, Some(&wait))
    }

    /// A signal handler has run in the sleeping thread. `restart` is its `SA_RESTART` flag.
    pub fn interrupt(&mut self, pending: Pending, restart: bool) -> Progress {
        let answer: Answer = match pending.saved.moved {
            0 if restart && !pending.saved.never_restarts => return Progress::Blocked(pending),
            0 => Err(Errno(libc::EINTR)),
            moved => Ok(moved),
        };
        self.end_wait(&pending.wait);
        self.end_call(&pending.saved);
        Progress::Done(answer)
    }

    /// Each open descriptor, with the serial number of its opening and the name of its kind. The
    /// standard streams that a system starts with have the serial number 0.
    pub fn open_descriptors(&self) -> impl Iterator<Item = (c_int, u64, &'static str)> {
        self.table.iter().map(|(fd, slot)| (fd, slot.serial, self.files[slot.file].kind.name()))
    }

    /// The serial number of the latest opening of a descriptor.
    pub fn openings(&self) -> u64 {
        self.table.openings
    }

    /// Rises whenever a call moves data or changes state. A failed try or a poll leaves it alone.
    pub fn changes(&self) -> u64 {
        self.changes
    }

    fn attempt(&mut self, mut request: Request, waited: Option<&Wait>) -> Progress {
        let Some(entry) = dispatch::entry(&request.call) else {
            return Progress::Unsupported(dispatch::name_of(&request.call));
        };
        self.advance(request.context.now());
        let outcome = (entry.handler)(self, &mut request);
        let Request { call, saved, context } = request;
        match &outcome {
            Err(Stop::Wait(wait)) => wait.files().iter().for_each(|&(file, _)| self.retain(file)),
            _ => self.end_call(&saved),
        }
        if let Some(wait) = waited {
            self.end_wait(wait);
        }
        while let Some(object) = self.changed.pop() {
            context.release(object.0.into());
        }
        match outcome {
            Ok(result) => Progress::Done(Ok(result)),
            Err(Stop::Failed(error)) => Progress::Done(Err(error)),
            Err(Stop::Wait(wait)) => Progress::Blocked(Pending { call, saved, wait }),
            Err(Stop::Unsupported(cause)) => Progress::Unsupported(cause),
        }
    }

    fn end_wait(&mut self, wait: &Wait) {
        wait.files().iter().for_each(|&(file, _)| self.release(file));
    }

    fn end_call(&mut self, saved: &Saved) {
        saved.files.into_iter().flatten().for_each(|file| self.release(file));
    }

    pub(crate) fn new_object(&mut self) -> ObjectId {
        self.objects += 1;
        ObjectId(self.objects)
    }

    /// Notes that the current call has changed an object in a way that other threads can see.
    pub(crate) fn mark_changed(&mut self, object: ObjectId) {
        self.changes += 1;
        if !self.changed.contains(&object) {
            self.changed.push(object);
        }
    }

    /// Does what is due by `now`.
    fn advance(&mut self, now: Duration) {
        self.now = now;
        while self.timed.first().is_some_and(|(time, _)| *time <= now) {
            let (_, timed) = self.timed.remove(0);
            self.fire(timed);
        }
        // The calling thread caused none of that, so it has nothing to release.
        self.changed.clear();
    }
}
