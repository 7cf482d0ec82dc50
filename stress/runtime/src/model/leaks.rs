//! What has been made since a leak check began, and is still there.

use crate::global::{Global, Word};
use crate::run::{End, ThreadId, end, journal, schedule, threads};
use crate::stack::Stack;
use joggle_abi::Resource;
use std::collections::BTreeMap;

/// When a thing was made, as a count of all things, and in a traced run where.
struct Origin(u64, Option<Stack>);

#[derive(Default)]
struct Made {
    count: u64,
    /// Each with its size.
    blocks: BTreeMap<usize, (usize, Origin)>,
    /// By the serial number of their opening.
    descriptors: BTreeMap<u64, Origin>,
    threads: Vec<(ThreadId, Origin)>,
}

static MADE: Global<Made> = Global::unset();
/// How many checks are under way. Nothing is noted while there are none.
static CHECKS: Word<u32> = Word::new(0);

pub(super) fn begin() {
    CHECKS.set(0);
}

#[inline]
fn note(action: impl FnOnce(&mut Made, Origin)) {
    if CHECKS.get() > 0 {
        MADE.with(|made| {
            made.count += 1;
            action(made, Origin(made.count, journal::is_tracing().then(Stack::here)));
        });
    }
}

#[inline]
pub(super) fn allocated(block: usize, size: usize) {
    note(|made, origin| drop(made.blocks.insert(block, (size, origin))));
}

#[inline]
pub(super) fn freed(block: usize) {
    if CHECKS.get() > 0 {
        MADE.with(|made| made.blocks.remove(&block));
    }
}

pub(super) fn opened(serial: u64) {
    note(|made, origin| drop(made.descriptors.insert(serial, origin)));
}

pub(super) fn started(thread: ThreadId) {
    note(|made, origin| made.threads.push((thread, origin)));
}

/// Begins a check, and gives its number.
pub(crate) fn begin_check() -> u64 {
    if CHECKS.replace(CHECKS.get() + 1) == 0 {
        MADE.set(Made::default());
    }
    MADE.with(|made| made.count)
}

pub(crate) fn end_check() {
    CHECKS.set(CHECKS.get() - 1);
}

/// Ends the run with a finding if any of `resource` is left. `open` lists the descriptors, each as
/// the serial number of its opening and its kind.
pub(crate) fn assert_none(
    check: u64,
    resource: Resource,
    open: impl FnOnce() -> Vec<(u64, &'static str)>,
) {
    schedule::settle();
    let is_new = |origin: &Origin| origin.0 > check;
    let at =
        |origin: &Origin| origin.1.as_ref().map(|it| it.place().to_string()).unwrap_or_default();
    let leak = MADE.with(|made| match resource {
        Resource::Threads => {
            let is_left = |it: &&(ThreadId, Origin)| is_new(&it.1) && !threads::has_ended(it.0);
            let left = made.threads.iter().filter(is_left);
            let (count, (first, origin)) = (left.clone().count(), left.clone().next()?);
            let name = threads::label(*first);
            Some((
                "threads",
                format!("{count} thread(s), the first being {name}, started{}", at(origin)),
            ))
        }
        Resource::Descriptors => {
            let origin = |serial| made.descriptors.get(&serial).filter(|origin| is_new(origin));
            let left: Vec<_> =
                open().into_iter().filter_map(|it| Some((origin(it.0)?, it.1))).collect();
            let (origin, kind) = left.iter().min_by_key(|(origin, _)| origin.0)?;
            let count = left.len();
            let what =
                format!("{count} descriptor(s), the first being the {kind} opened{}", at(origin));
            Some(("descriptors", what))
        }
        _ => {
            let left = made.blocks.values().filter(|(_, origin)| is_new(origin));
            let (_, origin) = left.clone().min_by_key(|(_, origin)| origin.0)?;
            let (count, bytes) = (left.clone().count(), left.map(|it| it.0).sum::<usize>());
            let what =
                format!("{bytes} byte(s) in {count} block(s), the first allocated{}", at(origin));
            Some(("bytes", what))
        }
    });
    if let Some((cause, what)) = leak {
        end(End::Leak { cause, message: format!("The scope left behind {what}.") });
    }
}
