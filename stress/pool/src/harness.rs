//! What every kind of script needs around the code under test.

use crate::hosts::{self, Census, LabHost, lock};
use crate::note::{Item, note};
use crate::oracle::{Checked, require};
use crate::workload::Pause;
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::{TaskId, Violation};
use joggle_pool::StartError;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Mutex;
use std::time::Instant;

/// The lab's own state where it is used most. No scheduling point may come inside [`Self::with`].
pub(crate) struct Exclusive<H, T> {
    /// Taken only where threads are real.
    turn: Mutex<PhantomData<H>>,
    value: RefCell<T>,
}

// SAFETY: the threads of a simulated host are all one OS thread, which alone sees what a run makes.
// On any other host, `turn` is held for as long as `value` is borrowed.
unsafe impl<H: LabHost, T: Send> Sync for Exclusive<H, T> {}

impl<H: LabHost, T> Exclusive<H, T> {
    pub(crate) fn new(value: T) -> Self {
        Self { turn: Mutex::default(), value: RefCell::new(value) }
    }

    #[inline]
    pub(crate) fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        let _turn = (!H::IS_SIMULATED).then(|| lock(&self.turn));
        let mut value = self.value.borrow_mut();
        action(&mut value)
    }
}

/// Ends the run if a check failed.
#[inline]
pub(crate) fn judge<H: LabHost, T>(checked: Checked<T>) -> T {
    checked.unwrap_or_else(|violation| H::fail(*violation))
}

/// Calls the pool where it may not allocate (L14).
#[inline]
pub(crate) fn without_allocating<H: LabHost, R>(call: impl FnOnce() -> R) -> R {
    let forbidden = alloc::enter(Mode::Forbidden);
    let result = call();
    drop(forbidden);
    hosts::check_allocations::<H>();
    result
}

/// Calls the pool where it may allocate, and must in the end give it all back.
pub(crate) fn counted<R>(call: impl FnOnce() -> R) -> R {
    let _counted = alloc::enter(Mode::Counted);
    call()
}

/// Fails if the user's `code` is about to run under one of the pool's locks (L13).
#[inline]
pub(crate) fn check_unlocked<H: LabHost>(code: &str) -> Checked {
    require!(!H::holds_lock(), "L13", "user-code-under-lock", "{code} runs under the pool's lock.");
    Ok(())
}

/// A start failed, and no fault explains that (A1).
pub(crate) fn failed_for_nothing(error: &StartError) -> Box<Violation> {
    let message = format!("The service did not start, though no fault was injected: {error}.");
    Box::new(Violation::new("A1", "failed-for-nothing", message))
}

/// The threads, descriptors and bytes that the pool has at one moment.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Holdings {
    pub(crate) census: Census,
    bytes: usize,
}

impl Holdings {
    pub(crate) fn now<H: LabHost>() -> Self {
        Self { census: H::census(), bytes: alloc::counts().live_bytes }
    }

    /// Fails unless everything that was taken since `earlier` has been given back by `when`.
    pub(crate) fn check_same_as(self, earlier: Self, clause: &str, when: &str) -> Checked {
        let threads = self.census.workers.saturating_sub(earlier.census.workers);
        let descriptors = self.census.descriptors.saturating_sub(earlier.census.descriptors);
        require!(threads == 0, clause, "leaked-thread", "Threads remain {when}: {threads}.");
        require!(
            descriptors == 0,
            clause,
            "leaked-descriptor",
            "Descriptors remain {when}: {descriptors}."
        );
        require!(self.bytes == earlier.bytes, clause, "leaked-memory", "Memory remains {when}.");
        Ok(())
    }
}

/// Where calls block, deaf to their tokens, until they are released in turn.
#[derive(Debug, Default)]
pub(crate) struct Gate(Mutex<VecDeque<(TaskId, Item)>>);

impl Gate {
    /// Has the call of `item` take its time.
    pub(crate) fn pause<H: LabHost>(&self, pause: Option<Pause>, item: Item) {
        match pause {
            Some(Pause::Sleep(time)) => H::sleep(time.into()),
            Some(Pause::Block) => self.block::<H>(item),
            None => {}
        }
    }

    fn block<H: LabHost>(&self, item: Item) {
        let thread = H::current();
        H::note(note!(Wait, "blocks in {}", item));
        lock(&self.0).push_back((thread, item));
        while lock(&self.0).contains(&(thread, item)) {
            H::park("its call to be released");
        }
    }

    /// Releases the call that has been blocked longest, and says whether there was one.
    pub(crate) fn release<H: LabHost>(&self) -> bool {
        let Some((thread, item)) = lock(&self.0).pop_front() else { return false };
        H::note(note!(Action, "releases {}", item));
        H::unpark(thread);
        true
    }
}

/// The main thread's round. Whenever every other is asleep it has the run audited, with the next
/// timer, and then does the least that lets the run go on. The last resort is `start_chore`, and
/// the run is over when that has nothing to start.
pub(crate) fn supervise<H: LabHost>(
    gate: &Gate,
    audit: impl Fn(Option<Instant>),
    mut start_chore: impl FnMut() -> bool,
) {
    loop {
        H::settle();
        let timer = H::next_timer();
        // On a real clock, a thread with a timer could wake in the middle of an audit.
        if H::IS_SIMULATED || timer.is_none() {
            audit(timer);
        }
        if let Some(moment) = timer {
            H::note(note!(Action, "lets time pass"));
            H::advance_to(moment);
        } else if !gate.release::<H>() && !start_chore() {
            return;
        }
    }
}
