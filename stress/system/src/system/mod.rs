//! The state of one run. The submodules hold the calls that act on it.

mod calls;
mod control;
mod descriptors;
mod dispatch;
mod epoll;
mod eventfd;
mod fs;
mod net;
mod pipe;
mod poll;
mod readiness;
mod splice;
mod timerfd;
mod transfer;

pub use fs::Disk;

use crate::Machine;
use crate::keys::{EpollId, FileId, NodeId, ObjectId, PipeId, SocketId, indexes};
use descriptors::Table;
use epoll::{Epoll, Watcher};
use eventfd::EventFd;
use fs::{Device, FileSystem, Listed, Locks};
use libc::{O_RDONLY, O_RDWR, O_WRONLY, c_int};
use net::{Datagram, Network};
use pipe::Pipe;
use slab::Slab;
use smallvec::SmallVec;
use std::time::Duration;
use timerfd::TimerFd;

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

    /// Each open descriptor, with the serial number of its opening and the name of its kind. The
    /// standard streams that a system starts with have the serial number 0.
    pub fn open_descriptors(&self) -> impl Iterator<Item = (c_int, u64, &'static str)> {
        self.table.iter().map(|(fd, slot)| (fd, slot.serial, self.files[slot.file].kind.name()))
    }

    /// The serial number of the latest opening of a descriptor.
    pub fn openings(&self) -> u64 {
        self.table.openings
    }

    /// The ports at which a TCP connection has found no listener.
    pub fn refused_ports(&self) -> &[u16] {
        &self.net.refused_ports
    }

    /// Rises whenever a call moves data or changes state. A failed try or a poll leaves it alone.
    pub fn changes(&self) -> u64 {
        self.changes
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
}

indexes!(FileId => OpenFile);

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// Standard output (1) or standard error (2).
    Output(c_int),
    Pipe(PipeId),
    EventFd(EventFd),
    TimerFd(TimerFd),
    Epoll(EpollId),
    Socket(SocketId),
    File(NodeId),
    Directory(NodeId),
    Device(Device),
    /// Opened with `O_PATH`: it only names a place.
    Path,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Output(_) => "output",
            Self::Pipe(_) => "pipe",
            Self::EventFd(_) => "eventfd",
            Self::TimerFd(_) => "timerfd",
            Self::Epoll(_) => "epoll",
            Self::Socket(_) => "socket",
            Self::File(_) | Self::Path => "file",
            Self::Directory(_) => "directory",
            Self::Device(_) => "device",
        }
    }

    pub(crate) fn is_seekable(self) -> bool {
        matches!(self, Self::File(_) | Self::Directory(_) | Self::Device(_))
    }
}

/// What POSIX calls an open file description.
pub(crate) struct OpenFile {
    pub(crate) kind: Kind,
    pub(crate) object: ObjectId,
    /// What `F_GETFL` gives.
    pub(crate) flags: c_int,
    /// Its inode, if it has one in the file system.
    pub(crate) node: Option<NodeId>,
    pub(crate) position: u64,
    /// For a FIFO that was opened alone: how often its other end had been opened before.
    pub(crate) past_partners: Option<u64>,
    /// A directory's entries, as they were when it was read from the start.
    pub(crate) listing: Vec<Listed>,
    pub(crate) watchers: SmallVec<[Watcher; 1]>,
    /// From descriptors, calls in progress, and messages that carry it.
    references: u32,
}

impl OpenFile {
    pub(crate) fn blocks(&self) -> bool {
        self.flags & libc::O_NONBLOCK == 0
    }

    pub(crate) fn is_readable(&self) -> bool {
        matches!(self.flags & libc::O_ACCMODE, O_RDONLY | O_RDWR)
    }

    pub(crate) fn is_writable(&self) -> bool {
        matches!(self.flags & libc::O_ACCMODE, O_WRONLY | O_RDWR)
    }
}

/// Something that happens at a set time.
pub(crate) enum Timed {
    /// A timerfd expires.
    Expiry(FileId),
    /// A TCP socket asks to connect, after this many tries that went unanswered.
    Handshake(SocketId, u32),
    /// The delayed part of a TCP stream reaches this socket.
    Arrival(SocketId),
    /// A delayed datagram reaches this socket.
    Datagram(SocketId, Datagram),
}

impl Timed {
    pub(crate) fn socket(&self) -> Option<SocketId> {
        match *self {
            Self::Expiry(_) => None,
            Self::Handshake(id, _) | Self::Arrival(id) | Self::Datagram(id, _) => Some(id),
        }
    }
}
