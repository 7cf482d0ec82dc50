//! Reading and changing the attributes of inodes.

use super::content::PAGE;
use super::path::{At, Subject};
use super::{Body, Time, Times};
use crate::keys::NodeId;
use crate::memory::{Plain, Pointer};
use crate::outcome::{Outcome, require};
use crate::request::Request;
use crate::system::{Kind, System};
use libc::*;

/// The whole tree is one device. No real one has this number, so the dynamic linker cannot take a
/// file for one that it loaded before the run.
const DEVICE: (c_uint, c_uint) = (240, 77);
/// What `statfs` reports: a terabyte, half of it free.
const BLOCKS: u64 = (1 << 40) / PAGE as u64;

/// What `stat` and `statx` both report.
struct Status {
    number: u64,
    mode: mode_t,
    links: u64,
    owner: uid_t,
    group: gid_t,
    size: u64,
    /// A device's major and minor numbers.
    device: (c_uint, c_uint),
    times: Times,
}

impl Status {
    /// In units of 512 bytes.
    fn blocks(&self) -> u64 {
        self.size.next_multiple_of(PAGE as u64) / 512
    }
}

impl System {
    fn status(&mut self, request: &mut Request, at: At) -> Outcome<Status> {
        Ok(match self.subject(at, request.context)? {
            Subject::Node(node) => {
                let inode = &self.fs.nodes[node];
                Status {
                    number: inode.object.0.into(),
                    mode: inode.mode,
                    links: inode.links,
                    owner: inode.owner,
                    group: inode.group,
                    size: self.fs.size(node),
                    device: if let Body::Device(device) = inode.body {
                        device.numbers()
                    } else {
                        (0, 0)
                    },
                    times: inode.times,
                }
            }
            Subject::Anonymous(file) => {
                let (open, user) = (&self.files[file], self.fs.user());
                let time = (self.machine.wall_start.as_secs() as i64, 0);
                let (mode, device) = match open.kind {
                    Kind::Pipe(_) | Kind::Output(_) => (S_IFIFO | 0o600, (0, 0)),
                    Kind::Socket(_) => (S_IFSOCK | 0o777, (0, 0)),
                    Kind::Device(device) => (S_IFCHR | 0o666, device.numbers()),
                    _ => (0o600, (0, 0)),
                };
                let times = Times { accessed: time, modified: time, changed: time, born: time };
                let (number, owner, group) = (open.object.0.into(), user.id, user.group);
                Status { number, mode, links: 1, owner, group, size: 0, device, times }
            }
        })
    }

    pub(crate) fn stat(&mut self, request: &mut Request, at: At, result: Pointer) -> Outcome {
        let (status, mut out) = (self.status(request, at)?, <stat as Plain>::zeroed());
        out.st_dev = makedev(DEVICE.0, DEVICE.1);
        out.st_rdev = makedev(status.device.0, status.device.1);
        (out.st_ino, out.st_mode, out.st_nlink) = (status.number, status.mode, status.links);
        (out.st_uid, out.st_gid) = (status.owner, status.group);
        (out.st_size, out.st_blocks) = (status.size as i64, status.blocks() as i64);
        out.st_blksize = PAGE as i64;
        (out.st_atime, out.st_atime_nsec) = status.times.accessed;
        (out.st_mtime, out.st_mtime_nsec) = status.times.modified;
        (out.st_ctime, out.st_ctime_nsec) = status.times.changed;
        result.write(out)
    }

    pub(crate) fn statx(&mut self, request: &mut Request) -> Outcome {
        let status = self.status(request, request.at(0).with(request.int(2)))?;
        let mut out = <statx as Plain>::zeroed();
        out.stx_mask = STATX_BASIC_STATS | STATX_BTIME;
        (out.stx_dev_major, out.stx_dev_minor) = DEVICE;
        (out.stx_rdev_major, out.stx_rdev_minor) = status.device;
        (out.stx_ino, out.stx_mode) = (status.number, status.mode as u16);
        (out.stx_uid, out.stx_gid, out.stx_nlink) =
            (status.owner, status.group, status.links as u32);
        (out.stx_size, out.stx_blocks, out.stx_blksize) =
            (status.size, status.blocks(), PAGE as u32);
        for (field, (seconds, nanoseconds)) in [
            (&mut out.stx_atime, status.times.accessed),
            (&mut out.stx_mtime, status.times.modified),
            (&mut out.stx_ctime, status.times.changed),
            (&mut out.stx_btime, status.times.born),
        ] {
            (field.tv_sec, field.tv_nsec) = (seconds, nanoseconds as u32);
        }
        request.pointer(4).write(out)
    }

    pub(crate) fn statfs(&mut self, request: &mut Request, at: At) -> Outcome {
        self.subject(at, request.context)?;
        let mut out = <statfs64 as Plain>::zeroed();
        (out.f_type, out.f_namelen) = (EXT4_SUPER_MAGIC, 255);
        (out.f_bsize, out.f_frsize) = (PAGE as i64, PAGE as i64);
        (out.f_blocks, out.f_bfree, out.f_bavail) = (BLOCKS, BLOCKS / 2, BLOCKS / 2);
        (out.f_files, out.f_ffree) = (BLOCKS / 4, BLOCKS / 8);
        request.pointer(1).write(out)
    }

    pub(crate) fn access(&mut self, request: &mut Request, at: At, access: c_int) -> Outcome {
        require(access & !(R_OK | W_OK | X_OK) == 0, EINVAL)?;
        match self.subject(at, request.context)? {
            Subject::Node(node) => self.fs.permit(node, access).map(|()| 0),
            Subject::Anonymous(_) => Ok(0),
        }
    }

    /// Changes an inode's attributes. Those of a pipe or a socket are not kept.
    fn change(
        &mut self,
        request: &mut Request,
        at: At,
        apply: impl FnOnce(&mut Self, NodeId) -> Outcome<()>,
    ) -> Outcome {
        if !at.has_path() {
            // This turns away a descriptor that was opened with `O_PATH`.
            self.file(request, 0)?;
        }
        if let Subject::Node(node) = self.subject(at, request.context)? {
            apply(self, node)?;
            self.mark_attributes(node);
        }
        Ok(0)
    }

    pub(crate) fn chmod(&mut self, request: &mut Request, at: At, mode: c_int) -> Outcome {
        self.change(request, at, |system, node| {
            let kind = system.fs.nodes[node].mode & S_IFMT;
            require(kind != S_IFLNK, EOPNOTSUPP)?;
            require(system.fs.is_owner(node), EPERM)?;
            system.fs.nodes[node].mode = kind | mode as mode_t & 0o7777;
            Ok(())
        })
    }

    /// `first` is the index of the owner's argument, which the group's follows.
    pub(crate) fn chown(&mut self, request: &mut Request, at: At, first: usize) -> Outcome {
        let ids = [first, first + 1]
            .map(|index| Some(request.int(index) as u32).filter(|&id| id != u32::MAX));
        self.change(request, at, |system, node| {
            let (inode, user) = (&system.fs.nodes[node], system.fs.user());
            let (owner, group) = (ids[0].unwrap_or(inode.owner), ids[1].unwrap_or(inode.group));
            let stays_own = owner == inode.owner && (group == inode.group || user.is_in(group));
            let is_allowed = user.is_root() || stays_own && system.fs.is_owner(node);
            require(is_allowed || ids == [None; 2], EPERM)?;
            let inode = &mut system.fs.nodes[node];
            (inode.owner, inode.group) = (owner, group);
            Ok(())
        })
    }

    pub(crate) fn utimensat(&mut self, request: &mut Request) -> Outcome {
        let now = timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        let given = request.pointer(2).read_optional().unwrap_or([now; 2]);
        if given.iter().all(|time| time.tv_nsec == UTIME_OMIT) {
            return Ok(0);
        }
        let at = if request.pointer(1).is_null() { request.opened() } else { request.at(0) };
        self.change(request, at.with(request.int(3)), |system, node| {
            let now = system.wall_time();
            let pick = |time: timespec, old: Time| match time.tv_nsec {
                UTIME_NOW => Ok(now),
                UTIME_OMIT => Ok(old),
                nanos => require((0..1_000_000_000).contains(&nanos), EINVAL)
                    .map(|()| (time.tv_sec, nanos)),
            };
            let old = system.fs.nodes[node].times;
            let (accessed, modified) =
                (pick(given[0], old.accessed)?, pick(given[1], old.modified)?);
            if !system.fs.is_owner(node) {
                require(given.iter().all(|time| time.tv_nsec == UTIME_NOW), EPERM)?;
                system.fs.permit(node, W_OK)?;
            }
            system.fs.nodes[node].times = Times { accessed, modified, ..old };
            Ok(())
        })
    }
}
