//! Each thread's fiber, name and state.

use super::{Op, ThreadId};
use crate::global::{Global, Word};
use crate::machine::FiberId;

#[derive(Debug, Clone, Copy)]
pub(crate) enum State {
    Runnable,
    /// It could run, but has used up its time slice for this round.
    Preempted,
    Blocked(Op),
    Ended,
}

pub(crate) struct Thread {
    pub(crate) fiber: FiberId,
    pub(crate) state: State,
    pub(crate) name: Option<String>,
    /// Whether its last wait ended because its time came.
    pub(super) timed_out: bool,
}

static THREADS: Global<Vec<Thread>> = Global::new(Vec::new());
static CURRENT: Word<ThreadId> = Word::new(ThreadId::TEST);

pub(super) fn begin() {
    THREADS.with(Vec::clear);
    CURRENT.set(ThreadId::TEST);
}

pub(super) fn add(fiber: FiberId) {
    let thread = Thread { fiber, state: State::Runnable, name: None, timed_out: false };
    THREADS.with(|threads| threads.push(thread));
}

/// The thread that is running, or that ended the run.
#[inline(always)]
pub(crate) fn current() -> ThreadId {
    CURRENT.get()
}

#[inline]
pub(super) fn set_current(thread: ThreadId) {
    CURRENT.set(thread);
}

#[inline]
pub(crate) fn with<R>(thread: ThreadId, action: impl FnOnce(&mut Thread) -> R) -> R {
    THREADS.with(|threads| action(&mut threads[thread.index()]))
}

#[inline]
pub(crate) fn state(thread: ThreadId) -> State {
    with(thread, |thread| thread.state)
}

pub(crate) fn own_fiber() -> FiberId {
    with(current(), |thread| thread.fiber)
}

pub(crate) fn has_ended(thread: ThreadId) -> bool {
    matches!(state(thread), State::Ended)
}

/// Every thread that the run has had.
pub(crate) fn all() -> impl Iterator<Item = ThreadId> {
    (0..THREADS.with(|threads| threads.len()) as u32).map(|it| ThreadId(joggle_engine::TaskId(it)))
}

/// What reports call a thread.
pub(crate) fn label(thread: ThreadId) -> String {
    with(thread, |Thread { fiber, name, .. }| match (thread.index(), name) {
        _ if *fiber == FiberId::MAIN => "main".to_owned(),
        (0, _) => "test".to_owned(),
        (index, Some(name)) => format!("t{index}:{name}"),
        (index, None) => format!("t{index}"),
    })
}
