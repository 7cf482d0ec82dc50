//! Resolving paths, after the kernel's `fs/namei.c`.

use super::content::{Content, real_failure};
use super::disk::RealNode;
use super::{Body, Lower, Name, ROOT, Times};
use crate::keys::{FileId, NodeId, ObjectId};
use crate::memory::Pointer;
use crate::outcome::{Outcome, fail, require};
use crate::request::Request;
use crate::system::System;
use crate::{Context, Errno, to_timespec};
use libc::*;
use std::rc::Rc;

/// The most symbolic links that one path can lead through.
const MAX_LINKS: u32 = 40;
const MAX_NAME: usize = 255;

/// A path argument, with the directory where it starts and the `AT_` flags that go with it.
#[derive(Clone, Copy)]
pub(crate) struct At {
    directory: c_int,
    path: Pointer,
    flags: c_int,
}

impl At {
    pub(super) fn has_path(self) -> bool {
        !self.path.is_null()
    }

    pub(crate) fn with(self, flags: c_int) -> Self {
        Self { flags: self.flags | flags, ..self }
    }
}

impl Request<'_> {
    /// A path that starts at the working directory.
    pub(crate) fn path(&self, index: usize) -> At {
        At { directory: AT_FDCWD, path: self.pointer(index), flags: 0 }
    }

    /// A descriptor and the path that follows it.
    pub(crate) fn at(&self, index: usize) -> At {
        At { directory: self.int(index), path: self.pointer(index + 1), flags: 0 }
    }

    /// The first argument, as a descriptor with no path.
    pub(crate) fn opened(&self) -> At {
        At { directory: self.int(0).max(-1), path: Pointer(0), flags: AT_EMPTY_PATH }
    }
}

/// Where a path ends.
pub(super) struct Place {
    pub(super) directory: NodeId,
    /// Empty for the root.
    pub(super) name: Name,
    /// What is there, if anything.
    pub(super) node: Option<NodeId>,
    /// The path ended with a slash, so it must name a directory.
    pub(super) has_slash: bool,
}

impl Place {
    /// Whether the name is one that could be made or removed.
    pub(super) fn is_entry(&self) -> bool {
        !matches!(&self.name[..], b"" | b"." | b"..")
    }
}

/// What a path or a descriptor names.
pub(super) enum Subject {
    Node(NodeId),
    /// A pipe, a socket, or anything else that has no inode in the file system.
    Anonymous(FileId),
}

impl System {
    /// Resolves a path, whose last component need not exist.
    pub(super) fn place(
        &mut self,
        at: At,
        follows: bool,
        context: &mut dyn Context,
    ) -> Outcome<Place> {
        self.place_of(at.directory, at.path.path()?, follows, context)
    }

    pub(super) fn place_of(
        &mut self,
        directory: c_int,
        path: &[u8],
        follows: bool,
        context: &mut dyn Context,
    ) -> Outcome<Place> {
        ObjectId::NAMES.acquire(context);
        let start = match (path.first(), directory) {
            (None, _) => return fail(ENOENT),
            (Some(b'/'), _) => self.root()?,
            (_, AT_FDCWD) => self.working_directory()?,
            (_, fd) => self.files[self.table.slot(fd)?.file].node.ok_or(Errno(ENOTDIR))?,
        };
        self.walk(start, path, follows, &mut 0)
    }

    /// Resolves a path that must exist.
    pub(super) fn subject(&mut self, at: At, context: &mut dyn Context) -> Outcome<Subject> {
        let may_be_empty = at.flags & AT_EMPTY_PATH != 0;
        let path = if may_be_empty && at.path.is_null() { &[] } else { at.path.path()? };
        let follows = at.flags & AT_SYMLINK_NOFOLLOW == 0 || path.ends_with(b"/");
        let subject = match (path, at.directory) {
            ([], AT_FDCWD) if may_be_empty => Subject::Node(self.working_directory()?),
            ([], fd) if may_be_empty => self.subject_of(fd)?,
            _ => {
                let place = self.place_of(at.directory, path, follows, context)?;
                let node = self.existing(&place)?;
                match self.fs.nodes[node].body {
                    Body::Descriptor(fd) if follows => self.subject_of(fd)?,
                    _ => Subject::Node(node),
                }
            }
        };
        if let Subject::Node(node) = subject {
            self.fs.nodes[node].object.acquire(context);
        }
        Ok(subject)
    }

    fn subject_of(&mut self, fd: c_int) -> Outcome<Subject> {
        let file = self.table.slot(fd)?.file;
        Ok(self.files[file].node.map_or(Subject::Anonymous(file), Subject::Node))
    }

    /// The inode that a path names. `otherwise` is the error for a thing that has none.
    pub(super) fn node(
        &mut self,
        at: At,
        otherwise: c_int,
        context: &mut dyn Context,
    ) -> Outcome<NodeId> {
        match self.subject(at, context)? {
            Subject::Node(node) => Ok(node),
            Subject::Anonymous(_) => fail(otherwise),
        }
    }

    pub(super) fn existing(&self, place: &Place) -> Outcome<NodeId> {
        let node = place.node.ok_or(Errno(ENOENT))?;
        require(!place.has_slash || self.fs.nodes[node].is_directory(), ENOTDIR).map(|()| node)
    }

    fn walk(
        &mut self,
        start: NodeId,
        path: &[u8],
        follows: bool,
        links: &mut u32,
    ) -> Outcome<Place> {
        let directory = if path.starts_with(b"/") { ROOT } else { start };
        let mut place =
            Place { directory, name: Name::new(), node: Some(directory), has_slash: false };
        let mut names = path.split(|&byte| byte == b'/').filter(|name| !name.is_empty()).peekable();
        while let Some(name) = names.next() {
            let directory = place.node.ok_or(Errno(ENOENT))?;
            self.fs.nodes[directory].directory()?;
            self.fs.permit(directory, X_OK)?;
            let node = self.child(directory, name)?;
            place = Place { directory, name: Name::from_slice(name), node, has_slash: false };
            while (follows || names.peek().is_some()) && self.follow(&mut place, links)? {}
        }
        place.has_slash |= path.ends_with(b"/");
        Ok(place)
    }

    /// Moves a place to where its link points. Returns whether it should be followed again.
    pub(super) fn follow(&mut self, place: &mut Place, links: &mut u32) -> Outcome<bool> {
        match place.node.map(|node| &self.fs.nodes[node].body) {
            Some(Body::Symlink(target)) => {
                *links += 1;
                require(*links <= MAX_LINKS, ELOOP)?;
                let next = self.walk(place.directory, &Rc::clone(target), false, links)?;
                *place = Place { has_slash: place.has_slash || next.has_slash, ..next };
                Ok(true)
            }
            Some(&Body::Descriptor(fd)) => {
                place.node =
                    self.table.get(fd).and_then(|file| self.files[file].node).or(place.node);
                Ok(false)
            }
            _ => Ok(false),
        }
    }

    pub(super) fn child(&mut self, parent: NodeId, name: &[u8]) -> Outcome<Option<NodeId>> {
        match name {
            b"." => return Ok(Some(parent)),
            b".." => return Ok(Some(self.fs.nodes[parent].parent)),
            _ => require(name.len() <= MAX_NAME, ENAMETOOLONG)?,
        }
        let directory = self.fs.nodes[parent].directory()?;
        if let Some(&known) = directory.entries.get(name) {
            return Ok(known);
        }
        let child = match directory.lower.clone() {
            Lower::Nothing => None,
            Lower::Pseudo => return self.pseudo_child(parent, name),
            Lower::Real(_) if parent == ROOT && super::pseudo::is_mount(name) => {
                return self.pseudo_child(parent, name);
            }
            Lower::Real(real) => real.child(name)?.map(|real| self.copy_node(real, parent, name)),
        };
        if child.is_some() {
            self.fs.nodes[parent].directory()?.entries.insert(Name::from_slice(name), child);
        }
        Ok(child)
    }

    /// The run's own copy of a real inode.
    pub(super) fn copy_node(&mut self, real: Rc<RealNode>, parent: NodeId, name: &[u8]) -> NodeId {
        let status = real.status;
        let identity = (status.st_dev, status.st_ino);
        if let Some(&known) = self.fs.linked.get(&identity) {
            return known;
        }
        let body = match status.st_mode & S_IFMT {
            S_IFREG => Body::File(Content::real(real)),
            S_IFDIR => Body::directory(Lower::Real(real)),
            S_IFLNK => Body::Symlink(real.target.clone()),
            _ => Body::Foreign,
        };
        let node = self.new_node(body, status.st_mode, parent, name);
        // The virtual clock may be behind the real one, and no file should come from the future.
        let start = to_timespec(self.machine.wall_start);
        let time = (status.st_mtime, status.st_mtime_nsec).min((start.tv_sec, start.tv_nsec));
        let inode = &mut self.fs.nodes[node];
        (inode.owner, inode.group) = (status.st_uid, status.st_gid);
        inode.times = Times { accessed: time, modified: time, changed: time, born: time };
        inode.links = inode.links.max(status.st_nlink);
        if !inode.is_directory() && inode.links > 1 {
            self.fs.linked.insert(identity, node);
        }
        node
    }

    pub(super) fn root(&mut self) -> Outcome<NodeId> {
        if self.fs.nodes.is_empty() {
            let real = self.fs.disk.root().map_err(real_failure)?;
            self.copy_node(real, ROOT, b"");
        }
        Ok(ROOT)
    }

    pub(super) fn working_directory(&mut self) -> Outcome<NodeId> {
        if let Some(known) = self.fs.working_directory {
            return Ok(known);
        }
        let (disk, root) = (self.fs.disk.clone(), self.root()?);
        let place = self.walk(root, disk.working_directory()?, true, &mut 0)?;
        Ok(*self.fs.working_directory.insert(self.existing(&place)?))
    }

    /// The absolute path that an inode had last.
    pub(super) fn path_of(&self, node: NodeId) -> Vec<u8> {
        let inode = &self.fs.nodes[node];
        match (node, inode.parent) {
            (ROOT, _) => b"/".to_vec(),
            (_, ROOT) => [b"/", &inode.name[..]].concat(),
            (_, parent) => [&self.path_of(parent)[..], b"/", &inode.name].concat(),
        }
    }

    pub(crate) fn chdir(&mut self, request: &mut Request, at: At) -> Outcome {
        let node = self.node(at, ENOTDIR, request.context)?;
        self.fs.nodes[node].directory()?;
        self.fs.permit(node, X_OK)?;
        (self.fs.working_directory, self.fs.is_modified) = (Some(node), true);
        self.mark_changed(ObjectId::NAMES);
        Ok(0)
    }

    pub(crate) fn getcwd(&mut self, request: &mut Request) -> Outcome {
        ObjectId::NAMES.acquire(request.context);
        let node = self.working_directory()?;
        require(self.fs.nodes[node].links > 0, ENOENT)?;
        let mut path = self.path_of(node);
        path.push(0);
        require(path.len() <= request.word(1), ERANGE)?;
        request.pointer(0).write_bytes(&path)
    }

    /// `buffer` is the index of the buffer's argument, which its size follows.
    pub(crate) fn readlink(&mut self, request: &mut Request, at: At, buffer: usize) -> Outcome {
        let room = request.int(buffer + 1);
        require(room > 0, EINVAL)?;
        let empty = if at.directory == AT_FDCWD { 0 } else { AT_EMPTY_PATH };
        let node = self.node(at.with(AT_SYMLINK_NOFOLLOW | empty), ENOENT, request.context)?;
        let target = match &self.fs.nodes[node].body {
            Body::Symlink(target) => Rc::clone(target),
            &Body::Descriptor(fd) => self.descriptor_target(fd)?.into(),
            _ => return fail(EINVAL),
        };
        request.pointer(buffer).write_bytes(&target[..target.len().min(room as usize)])
    }
}
