//! Making, removing and renaming the entries of directories.

use super::content::Content;
use super::path::{At, Place};
use super::{Body, Lower, ROOT, inject_disk_error};
use crate::keys::{NodeId, ObjectId};
use crate::outcome::{Outcome, fail, require, unsupported};
use crate::request::Request;
use crate::system::System;
use crate::{Context, Errno};
use libc::*;

/// The C library looks for daemons here, and does without them when it is refused.
const DAEMON_DIRECTORIES: [&[u8]; 3] = [b"/run/nscd/", b"/var/run/nscd/", b"/run/systemd/"];

impl System {
    /// Checks that a directory's entries may be changed.
    pub(super) fn permit_change(&mut self, directory: NodeId) -> Outcome<()> {
        if matches!(self.fs.nodes[directory].directory()?.lower, Lower::Pseudo) {
            return unsupported("a change to /dev, /proc or /sys");
        }
        require(self.fs.nodes[directory].links > 0, ENOENT)?;
        self.fs.permit(directory, W_OK | X_OK)
    }

    fn permit_removal(&mut self, directory: NodeId, node: NodeId) -> Outcome<()> {
        self.permit_change(directory)?;
        let is_sticky = self.fs.nodes[directory].mode & S_ISVTX != 0;
        require(!is_sticky || self.fs.is_owner(directory) || self.fs.is_owner(node), EPERM)
    }

    /// Checks that a new entry can be made.
    fn permit_entry(&mut self, place: &Place, is_directory: bool) -> Outcome<()> {
        require(place.node.is_none(), EEXIST)?;
        require(is_directory || !place.has_slash, ENOENT)?;
        self.permit_change(place.directory)
    }

    /// Puts an inode at a place, or takes away what is there. The inodes' own counts of links are
    /// the caller's business.
    fn set_entry(&mut self, place: &Place, node: Option<NodeId>) -> Outcome<()> {
        let directory = self.fs.nodes[place.directory].directory()?;
        let old = match (node, &directory.lower) {
            (None, Lower::Nothing) => directory.entries.remove(&place.name),
            _ => directory.entries.insert(place.name.clone(), node),
        };
        // Each directory links to its parent, by `..`.
        let count =
            |it: Option<NodeId>| u64::from(it.is_some_and(|it| self.fs.nodes[it].is_directory()));
        let (gained, lost) = (count(node), count(old.flatten()));
        let links = &mut self.fs.nodes[place.directory].links;
        *links = (*links + gained - lost).max(2);
        if let Some(node) = node {
            let inode = &mut self.fs.nodes[node];
            (inode.parent, inode.name) = (place.directory, place.name.clone());
            self.mark_attributes(node);
        }
        self.mark_content(place.directory);
        self.mark_changed(ObjectId::NAMES);
        Ok(())
    }

    fn drop_link(&mut self, node: NodeId) {
        let inode = &mut self.fs.nodes[node];
        inode.links = if inode.is_directory() { 0 } else { inode.links - 1 };
        self.fs.free_if_unused(node);
        self.mark_attributes(node);
    }

    /// Makes an inode at a place. The umask applies to `mode`.
    pub(super) fn create(
        &mut self,
        place: &Place,
        body: Body,
        mode: mode_t,
        context: &mut dyn Context,
    ) -> Outcome<NodeId> {
        self.permit_entry(place, mode & S_IFMT == S_IFDIR)?;
        if mode & S_IFMT != S_IFSOCK {
            inject_disk_error(context)?;
        }
        let mode = if mode & S_IFMT == S_IFLNK { mode } else { mode & !self.fs.umask };
        let node = self.new_node(body, mode, place.directory, &place.name);
        self.set_entry(place, Some(node))?;
        Ok(node)
    }

    fn create_at(&mut self, request: &mut Request, at: At, body: Body, mode: mode_t) -> Outcome {
        let place = self.place(at, false, request.context)?;
        self.create(&place, body, mode, request.context).map(|_| 0)
    }

    pub(crate) fn mkdir(&mut self, request: &mut Request, at: At, mode: c_int) -> Outcome {
        let mode = S_IFDIR | mode as mode_t & 0o1777;
        self.create_at(request, at, Body::directory(Lower::Nothing), mode)
    }

    pub(crate) fn mknod(&mut self, request: &mut Request, at: At, mode: c_int) -> Outcome {
        let (body, kind) = match mode as mode_t & S_IFMT {
            0 | S_IFREG => (Body::File(Content::default()), S_IFREG),
            S_IFIFO => (Body::Fifo(None), S_IFIFO),
            S_IFSOCK => (Body::Socket, S_IFSOCK),
            S_IFCHR | S_IFBLK => return unsupported("making a device"),
            S_IFDIR => return fail(EPERM),
            _ => return fail(EINVAL),
        };
        self.create_at(request, at, body, kind | mode as mode_t & 0o7777)
    }

    pub(crate) fn symlink(&mut self, request: &mut Request, at: At) -> Outcome {
        let target = request.pointer(0).path()?;
        require(!target.is_empty(), ENOENT)?;
        self.create_at(request, at, Body::Symlink(target.into()), S_IFLNK | 0o777)
    }

    pub(crate) fn link(
        &mut self,
        request: &mut Request,
        from: At,
        to: At,
        flags: c_int,
    ) -> Outcome {
        require(flags & !(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH) == 0, EINVAL)?;
        let no_follow = if flags & AT_SYMLINK_FOLLOW == 0 { AT_SYMLINK_NOFOLLOW } else { 0 };
        let node = self.node(from.with(flags | no_follow), EXDEV, request.context)?;
        let place = self.place(to, false, request.context)?;
        self.permit_entry(&place, false)?;
        let inode = &self.fs.nodes[node];
        require(!self.fs.is_pseudo(node), EXDEV)?;
        require(!inode.is_directory(), EPERM)?;
        require(inode.links > 0 || inode.is_linkable, ENOENT)?;
        inject_disk_error(request.context)?;
        self.fs.nodes[node].links += 1;
        self.fs.nodes[node].is_linkable = false;
        self.set_entry(&place, Some(node)).map(|()| 0)
    }

    pub(crate) fn unlink(&mut self, request: &mut Request, at: At, flags: c_int) -> Outcome {
        require(flags & !AT_REMOVEDIR == 0, EINVAL)?;
        let place = self.place(at, false, request.context)?;
        match (&place.name[..], flags) {
            _ if place.is_entry() => {}
            (_, 0) => return fail(EISDIR),
            (b".", _) => return fail(EINVAL),
            (b"..", _) => return fail(ENOTEMPTY),
            _ => return fail(EBUSY),
        }
        let node = self.existing(&place)?;
        self.permit_removal(place.directory, node)?;
        self.require_replaceable(node, flags != 0)?;
        self.set_entry(&place, None)?;
        self.drop_link(node);
        Ok(0)
    }

    /// Checks that an inode can be removed as a directory, or as anything else.
    fn require_replaceable(&mut self, node: NodeId, as_directory: bool) -> Outcome<()> {
        if as_directory {
            require(self.names_in(node)?.is_empty(), ENOTEMPTY)
        } else {
            require(!self.fs.nodes[node].is_directory(), EISDIR)
        }
    }

    /// Whether `node` is `directory` or one of those above it.
    fn encloses(&self, node: NodeId, directory: NodeId) -> bool {
        node == directory
            || directory != ROOT && self.encloses(node, self.fs.nodes[directory].parent)
    }

    pub(crate) fn rename(
        &mut self,
        request: &mut Request,
        from: At,
        to: At,
        flags: c_int,
    ) -> Outcome {
        let (keeps, swaps) = (flags as u32 == RENAME_NOREPLACE, flags as u32 == RENAME_EXCHANGE);
        require(flags == 0 || keeps || swaps, EINVAL)?;
        // It is found by its real path, which this call may be about to break. It need not exist.
        let _ = self.working_directory();
        let from = self.place(from, false, request.context)?;
        let to = self.place(to, false, request.context)?;
        require(from.is_entry(), EBUSY)?;
        require(to.is_entry(), if keeps { EEXIST } else { EBUSY })?;
        let node = from.node.ok_or(Errno(ENOENT))?;
        require(!keeps || to.node.is_none(), EEXIST)?;
        let is_directory = self.fs.nodes[node].is_directory();
        if swaps {
            self.existing(&to)?;
        }
        require(is_directory || !(from.has_slash || to.has_slash && !swaps), ENOTDIR)?;
        require(!self.encloses(node, to.directory), EINVAL)?;
        let is_above = to.node.is_some_and(|old| self.encloses(old, from.directory));
        require(!is_above, if swaps { EINVAL } else { ENOTEMPTY })?;
        if to.node == Some(node) {
            return Ok(0);
        }
        self.permit_removal(from.directory, node)?;
        match to.node {
            Some(old) => self.permit_removal(to.directory, old)?,
            None => self.permit_change(to.directory)?,
        }
        let replaced = to.node.filter(|_| !swaps);
        if let Some(old) = replaced {
            self.require_replaceable(old, is_directory)?;
        }
        inject_disk_error(request.context)?;
        self.set_entry(&from, to.node.filter(|_| swaps))?;
        self.set_entry(&to, Some(node))?;
        replaced.into_iter().for_each(|old| self.drop_link(old));
        Ok(0)
    }

    /// Makes the inode for a Unix socket. `is_bound` says that the socket has a name already.
    pub(crate) fn create_socket_node(
        &mut self,
        path: &[u8],
        is_bound: bool,
        context: &mut dyn Context,
    ) -> Outcome<NodeId> {
        let place = self.place_of(AT_FDCWD, path, false, context)?;
        require(place.node.is_none(), EADDRINUSE)?;
        require(!is_bound, EINVAL)?;
        self.create(&place, Body::Socket, S_IFSOCK | 0o777, context)
    }

    /// The inode at a path that a Unix socket connects or sends to.
    pub(crate) fn find_socket_node(
        &mut self,
        path: &[u8],
        context: &mut dyn Context,
    ) -> Outcome<NodeId> {
        let place = self.place_of(AT_FDCWD, path, true, context)?;
        let node = self.existing(&place)?;
        self.fs.permit(node, W_OK)?;
        let is_optional = || DAEMON_DIRECTORIES.iter().any(|directory| path.starts_with(directory));
        match self.fs.nodes[node].body {
            Body::Foreign if !is_optional() => unsupported("a Unix socket of another process"),
            _ => Ok(node),
        }
    }
}
