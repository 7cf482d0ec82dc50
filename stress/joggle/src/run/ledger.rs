//! What has been made since a leak check began, and is still there.

use super::place::Stack;
use super::{Baton, ThreadId};
use crate::leaks::Resource;
use crate::model::descriptors::Kind;
use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::RawFd;

/// When a thing was made and, in a traced run, where.
struct Origin(u64, Option<Stack>);

pub(crate) struct Ledger {
    locates: bool,
    /// How many checks are under way. Nothing is entered while there are none.
    depth: u32,
    entries: u64,
    blocks: BTreeMap<usize, (usize, Origin)>,
    descriptors: BTreeMap<RawFd, (Kind, Origin)>,
    threads: Vec<(ThreadId, Origin)>,
}

/// How things stood when a check began.
pub(crate) struct Opening {
    entries: u64,
    descriptors: BTreeSet<RawFd>,
}

/// Asks the kernel, so that a descriptor counts however it was opened.
fn open_descriptors() -> BTreeSet<RawFd> {
    let listed = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let all: Vec<RawFd> = listed.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
    // The listing had a descriptor of its own.
    all.into_iter().filter(|&fd| crate::model::descriptors::flags(fd).is_ok()).collect()
}

impl Ledger {
    pub(super) fn new(locates: bool) -> Self {
        let (blocks, descriptors) = (BTreeMap::new(), BTreeMap::new());
        Self { locates, depth: 0, entries: 0, blocks, descriptors, threads: Vec::new() }
    }

    #[inline]
    fn origin(&mut self) -> Option<Origin> {
        (self.depth > 0).then(|| {
            self.entries += 1;
            Origin(self.entries, self.locates.then(Stack::here))
        })
    }

    #[inline]
    pub(crate) fn allocated(&mut self, block: usize, size: usize) {
        if let Some(origin) = self.origin() {
            self.blocks.insert(block, (size, origin));
        }
    }

    #[inline]
    pub(crate) fn freed(&mut self, block: usize) {
        self.blocks.remove(&block);
    }

    pub(crate) fn opened(&mut self, fd: RawFd, kind: Kind) {
        if let Some(origin) = self.origin() {
            self.descriptors.insert(fd, (kind, origin));
        }
    }

    pub(crate) fn spawned(&mut self, thread: ThreadId) {
        if let Some(origin) = self.origin() {
            self.threads.push((thread, origin));
        }
    }

    pub(crate) fn begin(&mut self) -> Opening {
        self.depth += 1;
        Opening { entries: self.entries, descriptors: open_descriptors() }
    }

    pub(crate) fn end(&mut self) {
        self.depth -= 1;
    }
}

/// Ends the run with a finding if anything of these kinds is left.
pub(crate) fn audit(baton: &mut Baton, opening: &Opening, resources: &[Resource]) {
    let world = &*baton.world();
    let ledger = &world.ledger;
    let is_new = |origin: &Origin| origin.0 > opening.entries;
    let at =
        |origin: &Origin| origin.1.as_ref().map(|it| it.place().to_string()).unwrap_or_default();
    let threads = || {
        let alive = |id: &ThreadId| !world.threads.all[id.index()].ended;
        let left: Vec<_> =
            ledger.threads.iter().filter(|(id, origin)| is_new(origin) && alive(id)).collect();
        let (first, origin) = left.first()?;
        let (count, name) = (left.len(), world.threads.label(*first));
        Some((
            "threads",
            format!("{count} thread(s), the first being {name}, started{}", at(origin)),
        ))
    };
    let descriptors = || {
        let known = |fd: &RawFd| ledger.descriptors.get(fd).filter(|(_, origin)| is_new(origin));
        let mut left = open_descriptors();
        left.retain(|fd| !opening.descriptors.contains(fd) || known(fd).is_some());
        let first = known(left.first()?).map(|(kind, origin)| {
            format!(", the first being the {} opened{}", kind.name(), at(origin))
        });
        Some(("descriptors", format!("{} descriptor(s){}", left.len(), first.unwrap_or_default())))
    };
    let bytes = || {
        let left = ledger.blocks.values().filter(|(_, origin)| is_new(origin));
        let (_, origin) = left.clone().min_by_key(|(_, origin)| origin.0)?;
        let (count, bytes) = (left.clone().count(), left.map(|(size, _)| size).sum::<usize>());
        Some((
            "bytes",
            format!("{bytes} byte(s) in {count} block(s), the first allocated{}", at(origin)),
        ))
    };
    // A thread holds the other two, so it is named first.
    let asked = |resource| resources.contains(&resource);
    let leak = (asked(Resource::Threads).then(threads).flatten())
        .or_else(|| asked(Resource::Descriptors).then(descriptors).flatten())
        .or_else(|| asked(Resource::Bytes).then(bytes).flatten());
    if let Some((cause, what)) = leak {
        baton.fail("leak", cause, format!("The scope left behind {what}."));
    }
}
