//! Listing directories.

use super::{Lower, Name};
use crate::Context;
use crate::keys::{NodeId, ObjectId};
use crate::outcome::{Outcome, Stop, fail, require};
use crate::request::Request;
use crate::system::{Kind, System};
use libc::{EINVAL, ENOENT, ENOTDIR, S_IFMT, dirent64};
use std::mem::offset_of;

/// One entry of a directory that is being read.
pub(crate) struct Listed {
    name: Name,
    object: ObjectId,
    /// A `DT_` constant.
    kind: u8,
}

impl System {
    /// The names in a directory, sorted, without `.` and `..`.
    pub(super) fn names_in(&mut self, node: NodeId) -> Outcome<Vec<Name>> {
        let directory = self.fs.nodes[node].directory()?;
        let mut names = match &directory.lower {
            Lower::Nothing => Vec::new(),
            Lower::Real(real) => real.names()?.to_vec(),
            Lower::Pseudo => return self.pseudo_names(node),
        };
        names.retain(|name| !directory.entries.contains_key(name));
        let held = directory.entries.iter().filter(|(_, node)| node.is_some());
        names.extend(held.map(|(name, _)| name.clone()));
        names.sort();
        Ok(names)
    }

    fn list(&mut self, node: NodeId, context: &mut dyn Context) -> Outcome<Vec<Listed>> {
        let mut names = self.names_in(node)?;
        // A real file system lists in an order of its own, so a test must not count on any.
        if names.len() > 1 && !self.fs.is_pseudo(node) {
            let (order, half) =
                (context.choose(if names.len() == 2 { 2 } else { 4 }), names.len() / 2);
            if order & 1 != 0 {
                names.reverse();
            }
            if order & 2 != 0 {
                names.rotate_left(half);
            }
        }
        let mut listing = Vec::with_capacity(names.len() + 2);
        for name in [&b"."[..], b".."].map(Name::from_slice).into_iter().chain(names) {
            let (object, mode) = match self.child(node, &name) {
                Ok(Some(child)) => (self.fs.nodes[child].object, self.fs.nodes[child].mode),
                Ok(None) => continue,
                // A directory can be readable and yet not searchable.
                Err(Stop::Failed(_)) => (self.new_object(), 0),
                Err(stop) => return Err(stop),
            };
            listing.push(Listed { name, object, kind: ((mode & S_IFMT) >> 12) as u8 });
        }
        Ok(listing)
    }

    pub(crate) fn getdents(&mut self, request: &mut Request) -> Outcome {
        let file = self.file(request, 0)?;
        let Kind::Directory(node) = self.files[file].kind else { return fail(ENOTDIR) };
        require(self.fs.nodes[node].links > 0, ENOENT)?;
        let mut position = self.files[file].position;
        if position == 0 || self.files[file].listing.is_empty() {
            self.files[file].listing = self.list(node, request.context)?;
        }
        let (room, mut records) = (request.int(2) as u32 as usize, Vec::new());
        for Listed { name, object, kind } in self.files[file].listing.iter().skip(position as usize)
        {
            let size = (offset_of!(dirent64, d_name) + name.len() + 1).next_multiple_of(8);
            let end = records.len() + size;
            if end > room {
                require(!records.is_empty(), EINVAL)?;
                break;
            }
            position += 1;
            records.extend(u64::from(object.0).to_ne_bytes());
            records.extend(position.to_ne_bytes());
            records.extend((size as u16).to_ne_bytes());
            records.push(*kind);
            records.extend_from_slice(name);
            records.resize(end, 0);
        }
        let length = request.pointer(1).write_bytes(&records)?;
        self.seek(file, position);
        Ok(length)
    }
}
