//! The file system: a copy-on-write layer over the real disk.
//!
//! A run has a tree of inodes of its own. It starts empty, and gains a copy of each real inode as a
//! path first leads there. All changes are made to that tree, and go when the run ends.

mod content;
mod data;
mod disk;
mod entries;
mod listing;
mod locks;
mod metadata;
mod open;
mod path;
mod pseudo;

pub use disk::Disk;
pub(crate) use listing::Listed;
pub(crate) use locks::Locks;

pub(crate) use pseudo::{Device, names_pseudo_file};

use crate::keys::{NodeId, ObjectId, PipeId, indexes};
use crate::outcome::{Outcome, fail, require};
use crate::system::System;
use crate::{Context, Fault, to_timespec};
use content::Content;
use disk::{RealFile, RealNode, User};
use libc::*;
use slab::Slab;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::rc::Rc;

indexes!(NodeId => Inode);

/// The first inode that a run makes.
const ROOT: NodeId = NodeId(0);

/// One component of a path.
type Name = SmallVec<[u8; 24]>;

/// Seconds and nanoseconds since 1970.
type Time = (i64, i64);

#[derive(Clone, Copy)]
struct Times {
    accessed: Time,
    modified: Time,
    changed: Time,
    born: Time,
}

/// Where a directory's entries come from, beyond those that it holds.
#[derive(Clone)]
enum Lower {
    Nothing,
    Real(Rc<RealNode>),
    /// It is in `/dev`, `/proc` or `/sys`.
    Pseudo,
}

struct Directory {
    /// `None` hides a real entry that has been removed.
    entries: BTreeMap<Name, Option<NodeId>>,
    lower: Lower,
}

enum Body {
    File(Content),
    Directory(Directory),
    Symlink(Rc<[u8]>),
    /// With its pipe, while it is open.
    Fifo(Option<PipeId>),
    Socket,
    Device(Device),
    /// A link in `/proc/self/fd`.
    Descriptor(c_int),
    /// A real FIFO, socket or device, which leads out of the run.
    Foreign,
}

pub(crate) struct Inode {
    object: ObjectId,
    body: Body,
    /// The type and the permissions.
    mode: mode_t,
    owner: uid_t,
    group: gid_t,
    links: u64,
    /// Whether it can get a first link: it was made by `O_TMPFILE`.
    is_linkable: bool,
    open_files: u32,
    times: Times,
    /// The directory and the name that it had last. For a directory they are the only ones.
    parent: NodeId,
    name: Name,
}

pub(crate) struct FileSystem {
    disk: Disk,
    nodes: Slab<Inode>,
    /// The copies of real files that have several links, by real device and inode number.
    linked: BTreeMap<(u64, u64), NodeId>,
    /// `None` until it is first needed.
    working_directory: Option<NodeId>,
    umask: mode_t,
    /// The real `/dev/zero`, once it has been mapped.
    zeros: Option<RealFile>,
    pub(crate) is_modified: bool,
}

impl Body {
    fn directory(lower: Lower) -> Self {
        Self::Directory(Directory { entries: BTreeMap::new(), lower })
    }
}

impl Inode {
    fn is_directory(&self) -> bool {
        matches!(self.body, Body::Directory(_))
    }

    fn directory(&mut self) -> Outcome<&mut Directory> {
        if let Body::Directory(directory) = &mut self.body { Ok(directory) } else { fail(ENOTDIR) }
    }

    fn content(&mut self) -> Outcome<&mut Content> {
        match &mut self.body {
            Body::File(content) => Ok(content),
            Body::Directory(_) => fail(EISDIR),
            _ => fail(EINVAL),
        }
    }
}

impl FileSystem {
    pub(crate) fn new(disk: Disk) -> Self {
        let (nodes, linked, working_directory, zeros) = Default::default();
        Self { disk, nodes, linked, working_directory, umask: 0o022, zeros, is_modified: false }
    }

    pub(crate) fn user(&self) -> &User {
        self.disk.user()
    }

    pub(crate) fn size(&self, node: NodeId) -> u64 {
        match &self.nodes[node].body {
            Body::File(content) => content.len(),
            Body::Symlink(target) => target.len() as u64,
            Body::Directory(_) => content::PAGE as u64,
            _ => 0,
        }
    }

    /// Whether it is an entry of `/dev`, `/proc` or `/sys`, or of a directory there.
    pub(crate) fn is_pseudo(&self, node: NodeId) -> bool {
        let parent = self.nodes.get(self.nodes[node].parent.0).map(|parent| &parent.body);
        matches!(parent, Some(Body::Directory(Directory { lower: Lower::Pseudo, .. })))
    }

    /// An open file of this inode has closed.
    pub(crate) fn close(&mut self, node: NodeId) {
        self.nodes[node].open_files -= 1;
        self.free_if_unused(node);
    }

    fn free_if_unused(&mut self, node: NodeId) {
        if let Inode { links: 0, open_files: 0, body: Body::File(content), .. } =
            &mut self.nodes[node]
        {
            *content = Content::default();
        }
    }

    pub(crate) fn forget_pipe(&mut self, node: NodeId) {
        if let Body::Fifo(pipe) = &mut self.nodes[node].body {
            *pipe = None;
        }
    }

    /// Checks the permission bits for a set of `R_OK`, `W_OK` and `X_OK`.
    fn permit(&self, node: NodeId, access: c_int) -> Outcome<()> {
        let (inode, user) = (&self.nodes[node], self.user());
        let granted = if user.is_root() {
            if inode.is_directory() || inode.mode & 0o111 != 0 { 0o7 } else { 0o6 }
        } else if inode.owner == user.id {
            inode.mode >> 6
        } else if user.is_in(inode.group) {
            inode.mode >> 3
        } else {
            inode.mode
        };
        require(access as mode_t & !granted == 0, EACCES)
    }

    fn is_owner(&self, node: NodeId) -> bool {
        self.user().is_root() || self.nodes[node].owner == self.user().id
    }
}

/// The `disk` fault.
fn inject_disk_error(context: &mut dyn Context) -> Outcome<()> {
    if context.fault(Fault::Disk) { fail([ENOSPC, EIO][context.choose(2)]) } else { Ok(()) }
}

impl System {
    fn wall_time(&self) -> Time {
        let time = to_timespec(self.machine.wall_start.saturating_add(self.now));
        (time.tv_sec, time.tv_nsec)
    }

    /// A new inode of the user's, which no directory holds yet.
    fn new_node(&mut self, body: Body, mode: mode_t, parent: NodeId, name: &[u8]) -> NodeId {
        let (now, user) = (self.wall_time(), self.fs.user());
        let (owner, group) = (user.id, user.group);
        let object = self.new_object();
        NodeId(self.fs.nodes.insert(Inode {
            object,
            links: if matches!(body, Body::Directory(_)) { 2 } else { 1 },
            body,
            mode,
            owner,
            group,
            is_linkable: false,
            open_files: 0,
            times: Times { accessed: now, modified: now, changed: now, born: now },
            parent,
            name: Name::from_slice(name),
        }))
    }

    /// Notes a change to an inode's attributes.
    fn mark_attributes(&mut self, node: NodeId) {
        self.fs.is_modified = true;
        self.fs.nodes[node].times.changed = self.wall_time();
        self.mark_changed(self.fs.nodes[node].object);
    }

    /// Notes a change to a file's data, or to a directory's entries.
    fn mark_content(&mut self, node: NodeId) {
        self.fs.nodes[node].times.modified = self.wall_time();
        self.mark_attributes(node);
    }
}
