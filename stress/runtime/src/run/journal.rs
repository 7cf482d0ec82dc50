//! What has happened in the run: always for the digest, and on request for a trace.

use super::op::Effect;
use super::{Brief, Inspection, Op, ThreadId, choices, threads};
use crate::global::{Global, Word};
use crate::stack::Stack;
use joggle_engine::diagnosis::Operation;
use joggle_engine::{Detail, Event, StepKind};
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};

/// How many faults from before the window a trace keeps.
const EARLY_FAULTS: usize = 20;
const LONGEST_LOG: usize = 1_000_000;

#[derive(Clone, Copy)]
pub(crate) enum Mark {
    Did(Op),
    Blocked(Op),
    TimedOut,
    /// By the name of its kind.
    Fault(&'static str),
    Panicked,
}

impl Mark {
    #[inline]
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Did(op) | Self::Blocked(op) => op.name,
            Self::TimedOut => "time is up",
            Self::Fault(name) => name,
            Self::Panicked => "panic",
        }
    }
}

/// Addresses stay out of the digest.
impl Hash for Mark {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let name = self.name().as_bytes();
        state.write_u32(u32::from(name[0]) << 16 | (self.kind() as u32) << 8 | name.len() as u32);
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Event for Mark {
    #[inline]
    fn kind(&self) -> StepKind {
        match self {
            Self::Did(op) if op.is_minor => StepKind::Primitive,
            Self::Did(_) | Self::TimedOut | Self::Panicked => StepKind::Action,
            Self::Blocked(_) => StepKind::Wait,
            Self::Fault(_) => StepKind::Fault,
        }
    }
}

/// A step of a traced run.
pub(crate) struct Row {
    /// Counted from 1.
    pub(crate) number: u64,
    pub(crate) thread: ThreadId,
    pub(crate) mark: Mark,
    pub(crate) stack: Stack,
    /// Its values or its result, such as `0 to 1`.
    pub(crate) detail: Option<String>,
    pub(crate) wakes: Vec<ThreadId>,
}

struct Rows {
    inspection: Inspection,
    log: Vec<Operation>,
    rows: Vec<Row>,
    kinds: BTreeMap<u32, &'static str>,
}

static STEPS: Word<u64> = Word::new(0);
static IS_TRACING: Word<bool> = Word::new(false);
static IS_INSPECTED: Word<bool> = Word::new(false);
/// Nothing is noted once the test is over, and libtest is reporting on it.
static IS_OPEN: Word<bool> = Word::new(false);
static ROWS: Global<Rows> = Global::unset();

pub(super) fn begin(brief: &Brief) {
    STEPS.set(0);
    IS_OPEN.set(true);
    IS_TRACING.set(brief.detail == Detail::Trace);
    IS_INSPECTED.set(is_tracing() || brief.inspection.keeps_log);
    let inspection = brief.inspection.clone();
    ROWS.set(Rows { inspection, log: Vec::new(), rows: Vec::new(), kinds: BTreeMap::new() });
}

pub(super) fn close() {
    IS_OPEN.set(false);
}

#[inline]
pub(crate) fn is_tracing() -> bool {
    IS_TRACING.get()
}

/// The number of the latest step.
#[inline]
pub(crate) fn steps() -> u64 {
    STEPS.get()
}

#[inline]
pub(crate) fn note(mark: Mark) {
    if IS_OPEN.get() {
        choices::scheduler(|scheduler| scheduler.step(&mark, || None));
        STEPS.set(STEPS.get() + 1);
        if IS_INSPECTED.get() {
            keep(mark);
        }
    }
}

#[cold]
fn keep(mark: Mark) {
    ROWS.with(|Rows { inspection, log, rows, .. }| {
        let (number, thread) = (steps(), threads::current());
        if let (Mark::Did(op), true) = (mark, inspection.keeps_log && log.len() < LONGEST_LOG) {
            let (object, writes) = (op.object.id().0, op.effect == Effect::Write);
            log.push(Operation { number, thread: thread.0.0, object, writes });
        }
        let is_wanted = inspection.window.contains(&number)
            || inspection.steps.contains(&number)
            || (matches!(mark, Mark::Fault(_)) && rows.len() < EARLY_FAULTS);
        if is_wanted && is_tracing() {
            rows.push(Row {
                number,
                thread,
                mark,
                stack: Stack::here(),
                detail: None,
                wakes: Vec::new(),
            });
        }
    });
}

/// Adds values to the step with this number, if it is being kept.
#[inline]
pub(crate) fn detail(number: u64, text: impl FnOnce() -> String) {
    #[cold]
    fn add(number: u64, text: impl FnOnce() -> String) {
        let find = |it: &mut Rows| it.rows.binary_search_by_key(&number, |row| row.number);
        if let Ok(index) = ROWS.with(find) {
            let text = text();
            ROWS.with(|it| it.rows[index].detail = Some(text));
        }
    }
    if is_tracing() {
        add(number, text);
    }
}

/// This thread's latest step has woken another.
#[inline]
pub(super) fn note_wake(thread: ThreadId) {
    if is_tracing() {
        ROWS.with(|Rows { rows, .. }| {
            let own = rows.last_mut().filter(|row| row.thread == threads::current());
            own.filter(|row| row.number == steps()).map(|row| row.wakes.push(thread))
        });
    }
}

/// Whether the latest step is one that the trace keeps.
pub(crate) fn is_in_window() -> bool {
    ROWS.with(|it| it.inspection.window.contains(&steps()))
}

/// " at" and the place of the step with this number, if it has been kept.
pub(crate) fn place_of(number: u64) -> Option<String> {
    ROWS.with(|Rows { rows, .. }| {
        let index = rows.binary_search_by_key(&number, |row| row.number).ok()?;
        Some(rows[index].stack.place().to_string())
    })
}

/// Notes what kind of thing the system's object with this number is, such as `pipe`.
#[inline]
pub(crate) fn name_kind(object: u32, kind: &'static str) {
    if is_tracing() {
        ROWS.with(|it| it.kinds.insert(object, kind));
    }
}

pub(crate) fn kind_of(object: u32) -> &'static str {
    ROWS.with(|it| it.kinds.get(&object).copied().unwrap_or("object"))
}

/// Takes the rows of a run that has ended.
pub(crate) fn take_rows() -> Vec<Row> {
    ROWS.with(|it| std::mem::take(&mut it.rows))
}

/// Takes the log of a run that has ended.
pub(crate) fn take_log() -> Vec<Operation> {
    ROWS.with(|it| std::mem::take(&mut it.log))
}
