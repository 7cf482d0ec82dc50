//! What the diagnosis of a failure needs from a run: a log of its operations and faults, who holds
//! the locks that threads wait for, and a way to swap two operations. Other runs keep none of it.

use super::kernel::{current, scheduler, switch, thread_name};
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::diagnosis::{Hold, HoldAction, Operation, Swap};
use joggle_engine::{ObjectId, Scheduler, Step, TaskId, Wait};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::panic::Location;

type Place = &'static Location<'static>;

/// What an inspected run did. Its operations and faults are numbered together, from 0.
#[derive(Default)]
pub(crate) struct Inspection {
    pub(crate) operations: Vec<Operation>,
    /// The numbers of the faults, in the order of the run's plan.
    pub(crate) faults: Vec<u64>,
    /// The threads that were waiting for a lock at the end.
    pub(crate) lock_waits: Vec<LockWait>,
    pub(crate) swap: Swap,
    events: Vec<(TaskId, Happened, Place)>,
    /// Who last took each lock, and where.
    holders: BTreeMap<u64, (TaskId, Place)>,
    names: Vec<String>,
}

enum Happened {
    Operation(&'static str),
    Fault(String),
}

/// A thread that waits for a lock, and the thread that holds it.
pub(crate) struct LockWait {
    pub(crate) waiter: TaskId,
    pub(crate) holder: TaskId,
    /// Where the holder took it.
    pub(crate) taken_at: String,
}

impl Inspection {
    pub(crate) fn name(&self, thread: TaskId) -> &str {
        &self.names[thread.index()]
    }

    /// The operation or fault with this number, in words. Only the pool's places are given.
    pub(crate) fn describe(&self, number: u64) -> String {
        let (thread, happened, at) = &self.events[number as usize];
        let is_lab = at.file().starts_with(file!().trim_end_matches("hosts/sim/inspection.rs"));
        let place = if is_lab { String::new() } else { format!(" at {}", Step::place(at)) };
        match happened {
            Happened::Operation(verb) => format!("{} {verb}{place}", self.name(*thread)),
            Happened::Fault(text) => format!("On {}{place}: {text}", self.name(*thread)),
        }
    }

    fn push(&mut self, thread: TaskId, happened: Happened, at: Place) -> u64 {
        self.events.push((thread, happened, at));
        self.events.len() as u64 - 1
    }
}

thread_local! {
    static IS_ON: Cell<bool> = const { Cell::new(false) };
    static INSPECTION: RefCell<Inspection> = RefCell::default();
}

/// Inspects the one simulated run that `run` makes, with two operations swapped if `hold` says so.
pub(crate) fn inspect<R>(hold: Option<Hold>, run: impl FnOnce() -> R) -> (R, Inspection) {
    INSPECTION.set(Inspection { swap: Swap::new(hold), ..Inspection::default() });
    IS_ON.set(true);
    let result = run();
    IS_ON.set(false);
    (result, INSPECTION.take())
}

#[cold]
fn with<R>(action: impl FnOnce(&mut Inspection, TaskId) -> R) -> R {
    let _masked = alloc::enter(Mode::Masked);
    INSPECTION.with_borrow_mut(|inspection| action(inspection, current()))
}

/// The running thread is about to do what `verb` says to `object`.
#[inline]
#[track_caller]
pub(super) fn operation(verb: &'static str, object: ObjectId, writes: bool) {
    if IS_ON.get() {
        log_operation(verb, object, writes, Location::caller());
    }
}

#[cold]
fn log_operation(verb: &'static str, object: ObjectId, writes: bool, at: Place) {
    let action = with(|inspection, thread| {
        let number = inspection.push(thread, Happened::Operation(verb), at);
        inspection.operations.push(Operation {
            number,
            thread: thread.0,
            object: object.0,
            writes,
        });
        inspection.swap.before(number, thread, object)
    });
    match action {
        Some(HoldAction::Wait) => {
            let what = "another thread to go first";
            let wait = Wait { what, object: ObjectId::NONE, until: None, at: None };
            switch(|scheduler| scheduler.block(wait));
        }
        Some(HoldAction::Release(held)) => scheduler(|scheduler| scheduler.unblock(held)),
        None => {}
    }
}

/// The running thread has taken `lock`.
#[inline]
#[track_caller]
pub(super) fn locked(lock: ObjectId) {
    if IS_ON.get() {
        let at = Location::caller();
        with(|inspection, thread| inspection.holders.insert(lock.0, (thread, at)));
    }
}

/// A fault of the plan has been injected on the running thread.
pub(super) fn fault(event: &dyn Display, at: Place) {
    if IS_ON.get() {
        with(|inspection, thread| {
            let number = inspection.push(thread, Happened::Fault(event.to_string()), at);
            inspection.faults.push(number);
        });
    }
}

/// The run has ended, with `threads` threads started.
pub(super) fn finish(scheduler: &Scheduler, threads: usize) {
    if IS_ON.get() {
        INSPECTION.with_borrow_mut(|Inspection { holders, lock_waits, names, .. }| {
            names.extend((0..threads as u32).map(|task| thread_name(TaskId(task))));
            lock_waits.extend(scheduler.blocked().filter_map(|(waiter, wait)| {
                let &(holder, at) = holders.get(&wait.object.0)?;
                Some(LockWait { waiter, holder, taken_at: Step::place(at) })
            }));
        });
    }
}
