//! `/dev`, `/proc` and `/sys`.
//!
//! Most of what is there differs between runs, or describes the real process and not the modelled
//! one. So only what is listed here exists, and any other path has no verdict.

use super::content::{Content, real_failure};
use super::disk::RealNode;
use super::{Body, Lower, Name};

use crate::keys::NodeId;
use crate::memory::{Buffers, Pointer};
use crate::outcome::{Outcome, fail, unsupported};
use crate::system::{Kind, System};
use crate::{Call, Context, Errno};
use libc::*;

#[derive(Clone, Copy)]
pub(crate) enum Device {
    Null = 3,
    Zero = 5,
    Full = 7,
    Random = 8,
    Urandom = 9,
}

impl Device {
    /// The major and the minor number.
    pub(super) fn numbers(self) -> (c_uint, c_uint) {
        (1, self as c_uint)
    }

    pub(crate) fn read(self, buffers: &mut Buffers, context: &mut dyn Context) -> usize {
        let all = buffers.remaining();
        match self {
            Self::Null => 0,
            Self::Zero | Self::Full => buffers.fill(all, context, |piece, _| piece.fill(0)),
            _ => buffers.fill(all, context, |piece, context| context.random(piece)),
        }
    }

    pub(crate) fn write(self, buffers: &mut Buffers) -> Outcome {
        if matches!(self, Self::Full) { fail(ENOSPC) } else { Ok(buffers.skip(usize::MAX)) }
    }
}

enum Entry {
    Directory,
    Text(String),
    Link(String),
    Device(Device),
    Descriptor(c_int),
    /// The real one will do. If it is a file, it is read afresh.
    Real,
    Absent,
}

/// Whether this entry of the root is one of the three.
pub(super) fn is_mount(name: &[u8]) -> bool {
    matches!(name, b"dev" | b"proc" | b"sys")
}

/// Whether a path argument plainly names something that no thread can change.
pub(crate) fn names_pseudo_file(call: &Call, argument: usize) -> bool {
    let path = Pointer(call.word(argument)).path().unwrap_or_default();
    (path.starts_with(b"/proc/") || path.starts_with(b"/sys/"))
        && !path.starts_with(b"/proc/self/fd")
}

fn cpu_info(cpus: u32) -> String {
    let one = |cpu| {
        format!(
            "processor\t: {cpu}\nmodel name\t: Virtual CPU\nphysical id\t: 0\nsiblings\t: {cpus}\n\
             core id\t\t: {cpu}\ncpu cores\t: {cpus}\n\n"
        )
    };
    (0..cpus).map(one).collect()
}

impl System {
    fn pseudo_entry(&self, path: &str) -> Option<Entry> {
        let cpus = self.machine.cpus;
        Some(match path {
            "/dev"
            | "/proc"
            | "/proc/self"
            | "/proc/self/fd"
            | "/proc/sys"
            | "/proc/sys/kernel"
            | "/proc/sys/net"
            | "/proc/sys/net/core"
            | "/proc/sys/vm"
            | "/sys"
            | "/sys/fs"
            | "/sys/kernel"
            | "/sys/kernel/mm"
            | "/sys/devices"
            | "/sys/devices/system"
            | "/sys/devices/system/cpu" => Entry::Directory,

            "/dev/null" => Entry::Device(Device::Null),
            "/dev/zero" => Entry::Device(Device::Zero),
            "/dev/full" => Entry::Device(Device::Full),
            "/dev/random" => Entry::Device(Device::Random),
            "/dev/urandom" => Entry::Device(Device::Urandom),
            "/dev/fd" => Entry::Link("/proc/self/fd".into()),
            "/dev/stdin" => Entry::Link("/proc/self/fd/0".into()),
            "/dev/stdout" => Entry::Link("/proc/self/fd/1".into()),
            "/dev/stderr" => Entry::Link("/proc/self/fd/2".into()),

            "/proc/cpuinfo" => Entry::Text(cpu_info(cpus)),
            "/proc/sys/net/core/somaxconn" => Entry::Text("4096\n".into()),
            "/sys/devices/system/cpu/online"
            | "/sys/devices/system/cpu/possible"
            | "/sys/devices/system/cpu/present" => {
                Entry::Text(if cpus > 1 { format!("0-{}\n", cpus - 1) } else { "0\n".into() })
            }

            // Backtraces need the maps, and allocators ask about overcommit and huge pages.
            "/dev/shm"
            | "/proc/version"
            | "/proc/self/exe"
            | "/proc/self/maps"
            | "/proc/self/auxv"
            | "/proc/self/cmdline"
            | "/proc/sys/kernel/ostype"
            | "/proc/sys/kernel/osrelease"
            | "/proc/sys/vm/overcommit_memory"
            | "/sys/kernel/mm/transparent_hugepage"
            | "/sys/devices/system/clocksource" => Entry::Real,

            // As on a machine with no control groups, no NUMA and no terminal.
            "/proc/self/cgroup"
            | "/proc/cgroups"
            | "/sys/fs/cgroup"
            | "/sys/devices/system/node"
            | "/dev/tty" => Entry::Absent,

            _ if path.strip_prefix("/proc/") == Some(&self.machine.pid.to_string()) => {
                Entry::Link("self".into())
            }
            _ => {
                let fd = path.strip_prefix("/proc/self/fd/")?.parse().ok();
                fd.filter(|&fd| self.table.get(fd).is_some())
                    .map_or(Entry::Absent, Entry::Descriptor)
            }
        })
    }

    pub(super) fn pseudo_child(&mut self, parent: NodeId, name: &[u8]) -> Outcome<Option<NodeId>> {
        let directory = self.path_of(parent);
        let path = [directory.strip_suffix(b"/").unwrap_or(&directory), b"/", name].concat();
        let text = String::from_utf8_lossy(&path);
        let Some(entry) = self.pseudo_entry(&text) else { return unsupported(text) };
        let file = |bytes: &[u8]| {
            let mut content = Content::default();
            content.write(0, bytes).map(|()| (Body::File(content), S_IFREG | 0o444))
        };
        let (body, mode) = match entry {
            Entry::Absent => return Ok(None),
            Entry::Directory => (Body::directory(Lower::Pseudo), S_IFDIR | 0o555),
            Entry::Text(text) => file(text.as_bytes())?,
            Entry::Link(target) => (Body::Symlink(target.as_bytes().into()), S_IFLNK | 0o777),
            Entry::Device(device) => (Body::Device(device), S_IFCHR | 0o666),
            Entry::Descriptor(fd) => (Body::Descriptor(fd), S_IFLNK | 0o700),
            Entry::Real => match RealNode::at(&path) {
                Err(Errno(ENOENT)) => return Ok(None),
                Err(error) => return Err(real_failure(error)),
                Ok(real) => match real.status.st_mode {
                    mode if mode & S_IFMT == S_IFREG => file(real.bytes().map_err(real_failure)?)?,
                    mode if mode & S_IFMT == S_IFLNK => (Body::Symlink(real.target.clone()), mode),
                    mode => (Body::directory(Lower::Real(real)), mode),
                },
            },
        };
        // What can change is looked up afresh each time.
        let is_lasting = !matches!(body, Body::File(_) | Body::Descriptor(_));
        let node = self.new_node(body, mode, parent, name);
        if is_lasting {
            self.fs.nodes[parent].directory()?.entries.insert(Name::from_slice(name), Some(node));
        }
        Ok(Some(node))
    }

    pub(super) fn pseudo_names(&self, node: NodeId) -> Outcome<Vec<Name>> {
        match &self.path_of(node)[..] {
            b"/proc/self/fd" => {
                Ok(self.table.iter().map(|(fd, _)| fd.to_string().as_bytes().into()).collect())
            }
            path => unsupported(format!("listing {}", String::from_utf8_lossy(path))),
        }
    }

    /// What `/proc/self/fd/N` reads as.
    pub(super) fn descriptor_target(&self, fd: c_int) -> Outcome<Vec<u8>> {
        let open = &self.files[self.table.get(fd).ok_or(Errno(ENOENT))?];
        let text = match (open.node, open.kind) {
            (Some(node), _) => {
                let suffix = if self.fs.nodes[node].links == 0 { " (deleted)" } else { "" };
                return Ok([&self.path_of(node), suffix.as_bytes()].concat());
            }
            (_, Kind::Pipe(_) | Kind::Output(_)) => format!("pipe:[{}]", open.object.0),
            (_, Kind::Socket(_)) => format!("socket:[{}]", open.object.0),
            (_, Kind::Device(_)) => "/dev/null".into(),
            (_, Kind::Epoll(_)) => "anon_inode:[eventpoll]".into(),
            (_, kind) => format!("anon_inode:[{}]", kind.name()),
        };
        Ok(text.into_bytes())
    }
}
