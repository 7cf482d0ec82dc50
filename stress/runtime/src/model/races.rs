//! Puts accesses to the memory model, and ends the run at a race that is not set aside.

use crate::global::{Global, Word};
use crate::machine::mappings;
use crate::run::memory::{self, Watch};
use crate::run::{Brief, End, Test, end, threads};
use crate::stack::{Frame, Stack};
use joggle_engine::memory::{AccessKind, Memory, Race};
use std::rc::Rc;

/// Races in crates that users depend on and cannot mend: the crate, and words that some function of
/// the racing access's stack has in its name.
const KNOWN: [(&str, &str); 1] = [
    // The compare-and-swap that unlinks a thread's entry from the collector's list, in
    // `sync/list.rs`, is only `Acquire`. So a thread that follows the new link is not ordered after
    // the writes that made the entry behind it.
    ("crossbeam_epoch", "sync::list::"),
];

/// How much of one access is checked. The shadow of all of a huge one would cost more than the run.
pub(super) const CHECKED_BYTES: usize = 64 << 10;

static TEST: Global<Rc<Test>> = Global::unset();
static WATCH: Word<Option<Watch>> = Word::new(None);
static EARLIER: Global<Stack> = Global::unset();

pub(super) fn begin(test: &Rc<Test>, brief: &Brief) {
    TEST.set(Rc::clone(test));
    WATCH.set(brief.inspection.watch);
    EARLIER.take();
}

/// Has the model judge an access, if it is on. The caller must [`report`] an error.
#[inline(always)]
pub(super) fn judge<R>(
    (address, length): (usize, usize),
    kind: AccessKind,
    access: impl FnOnce(&mut Memory) -> Result<R, Race>,
) -> Option<Result<R, Race>> {
    if is_watching() {
        look_out(address, length, kind);
    }
    memory::with(access)
}

/// The same, and reports. `None` if the model is off, or has found a race that is set aside.
#[inline(always)]
pub(super) fn check<R>(
    range: (usize, usize),
    kind: AccessKind,
    access: impl FnOnce(&mut Memory) -> Result<R, Race>,
) -> Option<R> {
    match judge(range, kind, access)? {
        Ok(result) => Some(result),
        Err(race) => {
            report(race);
            None
        }
    }
}

#[inline(always)]
pub(super) fn is_watching() -> bool {
    WATCH.get().is_some()
}

#[cold]
fn look_out(address: usize, length: usize, kind: AccessKind) {
    // Whether a compare-and-swap writes is not known beforehand.
    let atomic = [AccessKind::AtomicRead as u8, AccessKind::AtomicWrite as u8];
    let is_watched = |watch: Watch| {
        (address..address + length).contains(&watch.address)
            && watch.thread == threads::current().0.0
            && (watch.kind == kind as u8
                || [watch.kind, kind as u8].iter().all(|it| atomic.contains(it)))
            && memory::with(|memory| memory.epoch()) == Some(watch.epoch)
    };
    if WATCH.get().is_some_and(is_watched) {
        EARLIER.set(Stack::here());
    }
}

/// The stack of the watched access.
pub(crate) fn take_earlier_stack() -> Option<Stack> {
    EARLIER.take()
}

fn is_in_crate(frame: &Frame, name: &str) -> bool {
    // A function of a trait is named `<Type as Trait>::function`, and a path shows the package.
    let folder = frame.line.as_deref().and_then(|line| line.split('/').next()).unwrap_or_default();
    let package = folder.rsplit_once('-').map_or(folder, |(package, _version)| package);
    let of_function = frame.function.trim_start_matches('<').split("::").next().unwrap_or_default();
    [package, of_function].iter().any(|it| it.replace('-', "_") == name.replace('-', "_"))
}

/// Ends the run, unless the race is set aside.
#[cold]
pub(super) fn report(race: Race) {
    // An allocator that is written in C hands such memory from thread to thread by means that the
    // model does not see.
    if mappings::owns(race.address) {
        return;
    }
    let stack = Stack::here();
    let is_set_aside = stack.outside_std().next().is_some_and(|innermost| {
        let is_known = |&(name, words): &(&str, &str)| {
            is_in_crate(&innermost, name) && stack.frames().any(|it| it.function.contains(words))
        };
        TEST.with(|test| test.settings.allow_races.iter().any(|name| is_in_crate(&innermost, name)))
            || KNOWN.iter().any(is_known)
    });
    if !is_set_aside {
        end(End::Race(race));
    }
}
