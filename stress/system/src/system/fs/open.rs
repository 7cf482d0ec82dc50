//! Opening files.

use super::content::Content;
use super::path::At;
use super::{Body, inject_disk_error};
use crate::Errno;
use crate::keys::{FileId, NodeId};
use crate::outcome::{Outcome, fail, require, unsupported};
use crate::request::Request;
use crate::system::{Kind, System};
use libc::*;

/// The kernel's `O_LARGEFILE`, which it sets on every file. libc's constant is zero.
const LARGE_FILE: c_int = 0o100000;
/// The flags that matter only while the file is being opened.
const OPENING: c_int = O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC;

impl System {
    pub(crate) fn openat2(&mut self, request: &mut Request) -> Outcome {
        require(request.word(3) >= size_of::<[u64; 3]>(), EINVAL)?;
        match request.pointer(2).read::<[u64; 3]>()? {
            [flags, mode, 0] => self.open(request, request.at(0), flags as c_int, mode as c_int),
            _ => unsupported("openat2 with RESOLVE flags"),
        }
    }

    pub(crate) fn open(
        &mut self,
        request: &mut Request,
        at: At,
        flags: c_int,
        mode: c_int,
    ) -> Outcome {
        let flags = match flags & O_PATH {
            0 => flags | LARGE_FILE,
            _ => flags & (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
        };
        require(flags & (O_CREAT | O_DIRECTORY) != O_CREAT | O_DIRECTORY, EINVAL)?;
        require(flags & O_TMPFILE != O_TMPFILE || flags & O_ACCMODE != O_RDONLY, EINVAL)?;
        let [fd] = self.table.reserve(request, 0)?;
        let file = match request.saved.files[0] {
            Some(fifo) => fifo,
            None => {
                let node =
                    self.find_or_create(request, at, flags, S_IFREG | mode as mode_t & 0o7777)?;
                let file = self.open_node(node, flags & !OPENING)?;
                self.retain(file);
                *request.saved.files[0].insert(file)
            }
        };
        if self.files[file].node.is_some() {
            self.await_partner(request, file)?;
        }
        Ok(self.install(fd, file, flags))
    }

    /// The inode to open, checked against the flags and truncated if they say so.
    fn find_or_create(
        &mut self,
        request: &mut Request,
        at: At,
        flags: c_int,
        mode: mode_t,
    ) -> Outcome<NodeId> {
        let has = |flag| flags & flag == flag;
        let follows = !has(O_CREAT | O_EXCL) && !has(O_NOFOLLOW);
        let (mut place, mut links) = (self.place(at, false, request.context)?, 0);
        loop {
            // A final slash makes `O_CREAT` fail, and otherwise has a link followed.
            require(!(has(O_CREAT) && place.has_slash && place.is_entry()), EISDIR)?;
            if !((follows || place.has_slash) && self.follow(&mut place, &mut links)?) {
                break;
            }
        }
        if has(O_CREAT) && (place.node.is_none() || has(O_EXCL)) {
            return self.create(&place, Body::File(Content::default()), mode, request.context);
        }
        let node = self.existing(&place)?;
        let is_directory = self.fs.nodes[node].is_directory();
        require(is_directory || !has(O_DIRECTORY), ENOTDIR)?;
        if has(O_TMPFILE) {
            self.permit_change(node)?;
            inject_disk_error(request.context)?;
            let file = self.unnamed_file(mode & !self.fs.umask, node, b"#");
            self.fs.nodes[file].is_linkable = !has(O_EXCL);
            return Ok(file);
        }
        if has(O_PATH) {
            return Ok(node);
        }
        let reads = flags & O_ACCMODE != O_WRONLY;
        let writes = flags & O_ACCMODE != O_RDONLY || has(O_TRUNC);
        require(self.fs.nodes[node].mode & S_IFMT != S_IFLNK || follows, ELOOP)?;
        require(!(is_directory && (writes || has(O_CREAT))), EISDIR)?;
        self.fs.permit(node, if reads { R_OK } else { 0 } | if writes { W_OK } else { 0 })?;
        if matches!(self.fs.nodes[node].body, Body::File(_)) {
            if writes && self.fs.is_pseudo(node) {
                return unsupported("a change to /dev, /proc or /sys");
            }
            if has(O_TRUNC) {
                self.resize(node, 0)?;
            }
        }
        Ok(node)
    }

    fn open_node(&mut self, node: NodeId, flags: c_int) -> Outcome<FileId> {
        let object = self.fs.nodes[node].object;
        let kind = match self.fs.nodes[node].body {
            _ if flags & O_PATH != 0 => Kind::Path,
            Body::File(_) => Kind::File(node),
            Body::Directory(_) => Kind::Directory(node),
            Body::Device(device) => Kind::Device(device),
            Body::Fifo(Some(pipe)) => Kind::Pipe(pipe),
            Body::Fifo(None) => {
                let pipe = self.new_pipe(object);
                self.fs.nodes[node].body = Body::Fifo(Some(pipe));
                Kind::Pipe(pipe)
            }
            Body::Descriptor(fd) => return self.reopen(fd, flags),
            Body::Symlink(_) => return fail(ELOOP),
            Body::Socket => return fail(ENXIO),
            Body::Foreign => return unsupported("a real device, FIFO or socket"),
        };
        let file = match kind {
            Kind::Pipe(pipe) => self.open_pipe(pipe, flags),
            _ => self.new_file(kind, object, flags),
        };
        self.files[file].node = Some(node);
        self.fs.nodes[node].open_files += 1;
        Ok(file)
    }

    /// Opens `/proc/self/fd/N` for a descriptor that has no inode in the file system.
    fn reopen(&mut self, fd: c_int, flags: c_int) -> Outcome<FileId> {
        let open = &self.files[self.table.get(fd).ok_or(Errno(ENOENT))?];
        match open.kind {
            Kind::Pipe(pipe) => Ok(self.open_pipe(pipe, flags)),
            Kind::Output(_) | Kind::Device(_) => Ok(self.new_file(open.kind, open.object, flags)),
            _ => fail(ENXIO),
        }
    }

    fn unnamed_file(&mut self, mode: mode_t, parent: NodeId, name: &[u8]) -> NodeId {
        let node = self.new_node(Body::File(Content::default()), mode, parent, name);
        self.fs.nodes[node].links = 0;
        node
    }

    pub(crate) fn memfd_create(&mut self, request: &mut Request) -> Outcome {
        let name = [b"memfd:", request.pointer(0).path()?].concat();
        let [fd] = self.table.reserve(request, 0)?;
        let root = self.root()?;
        let node = self.unnamed_file(S_IFREG | 0o777, root, &name);
        let file = self.open_node(node, O_RDWR | LARGE_FILE)?;
        let flags = if request.int(1) as c_uint & MFD_CLOEXEC == 0 { 0 } else { O_CLOEXEC };
        Ok(self.install(fd, file, flags))
    }

    pub(crate) fn umask(&mut self, request: &mut Request) -> Outcome {
        self.fs.is_modified = true;
        Ok(std::mem::replace(&mut self.fs.umask, request.int(0) as mode_t & 0o777) as usize)
    }
}
