//! The panics of a run.
//!
//! The program has a std of its own, whose hook is the user's to set. So a panic is seen as it
//! begins to unwind, and its place and message are read from what the hook has just printed.

use super::output;
use crate::global::{Global, Word};
use crate::run::journal::{self, Mark};
use crate::run::{Baseline, Brief, End, ThreadId, end, threads};
use crate::stack::{Stack, short_path};
use std::rc::Rc;

/// More are counted as one of the first.
const MOST_KEPT: usize = 1000;

#[derive(Clone)]
pub(crate) struct Panic {
    pub(crate) thread: ThreadId,
    /// The number of its step.
    pub(crate) step: u64,
    /// The file and line.
    pub(crate) place: String,
    pub(crate) message: String,
    /// For one that the plain run does not have, where it was caught.
    pub(crate) caught_at: Option<Stack>,
    /// Whether the plain run panics at that place too.
    pub(crate) is_intended: bool,
    /// The block that unwinds, until it is freed.
    exception: usize,
}

struct Panics {
    baseline: Option<Rc<Baseline>>,
    /// A traced run ends at the panic with this step, to show where the other threads then are.
    last_step: Option<u64>,
    seen: Vec<Panic>,
}

static PANICS: Global<Panics> = Global::unset();
/// How many unintended ones are unwinding.
static UNWINDING: Word<usize> = Word::new(0);
static OBSERVER: Word<fn(&Panic)> = Word::new(|_| ());

pub(super) fn begin(brief: &Brief) {
    let last_step = brief.inspection.stops_at_panic.then(|| brief.inspection.window.end - 1);
    PANICS.set(Panics { baseline: brief.baseline.clone(), last_step, seen: Vec::new() });
    UNWINDING.set(0);
}

/// Has `observer` called on each thread that panics, before it unwinds.
pub(crate) fn observe(observer: fn(&Panic)) {
    OBSERVER.set(observer);
}

/// The place and the message in std's report.
fn parse(report: &str) -> Option<(String, String)> {
    let (place, message) = report.split_once("panicked at ")?.1.split_once(":\n")?;
    let lines: Vec<_> =
        message.lines().filter(|it| !output::is_advice(it)).map(str::trim).collect();
    Some((short_path(place.rsplit_once(':')?.0).to_owned(), lines.join("; ")))
}

/// The same from the stack, where the user's hook has printed something else. `None` if this only
/// passes an earlier panic on.
fn find_on_stack() -> Option<(String, String)> {
    let stack = Stack::here();
    if stack.frames().any(|frame| frame.function.contains("resume_unwind")) {
        return None;
    }
    let place = stack.outside_std().find_map(|frame| frame.line).unwrap_or_default();
    Some((place, "(its message was not printed)".to_owned()))
}

/// The calling thread begins to unwind.
pub(crate) fn raised(exception: usize) {
    let report = output::take_panic_report();
    let Some((place, message)) = report.as_deref().and_then(parse).or_else(find_on_stack) else {
        return;
    };
    journal::note(Mark::Panicked);
    let (thread, step) = (threads::current(), journal::steps());
    let (is_intended, last_step) = PANICS.with(|Panics { baseline, last_step, .. }| {
        (baseline.as_ref().is_none_or(|plain| plain.panics.contains(&place)), *last_step)
    });
    let panic = Panic { thread, step, place, message, caught_at: None, is_intended, exception };
    (OBSERVER.get())(&panic);
    PANICS.with(|Panics { seen, .. }| {
        let is_like = |it: &Panic| it.place == panic.place && it.thread == panic.thread;
        if let Some(like) = seen.iter().position(is_like).filter(|_| seen.len() >= MOST_KEPT) {
            seen.remove(like);
        }
        UNWINDING.set(UNWINDING.get() + usize::from(!is_intended));
        seen.push(panic);
    });
    if last_step == Some(step) {
        end(End::Shown);
    }
}

/// std frees a panic's block as it catches it.
#[inline]
pub(super) fn freed(block: usize) {
    #[cold]
    fn look(block: usize) {
        PANICS.with(|Panics { seen, .. }| {
            if let Some(panic) =
                seen.iter_mut().rfind(|it| it.exception == block && !it.is_intended)
            {
                (panic.exception, panic.caught_at) = (0, Some(Stack::here()));
                UNWINDING.set(UNWINDING.get() - 1);
            }
        });
    }
    if UNWINDING.get() > 0 {
        look(block);
    }
}

/// Those of the run, in order.
pub(crate) fn all() -> Vec<Panic> {
    PANICS.with(|panics| panics.seen.clone())
}
