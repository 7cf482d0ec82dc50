//! Tells the engine's memory model what each thread does, so that a load may read a stale value.
//!
//! Whether it does is a fault, at the site `stale_read`, and which store it reads is a choice of the
//! schedule. A run without that fault has the steps and decisions that it would have with no model.

use super::inspection;
use super::kernel::{self, current, kernel, scheduler, thread_name};
use crate::catalogue::sites::STALE_READ;
use crate::hosts::lab_host::StaleReads;
use joggle_baselines::alloc::{self, Mode};
use joggle_engine::memory::{self, Memory, MissedStore};
use joggle_engine::{Event, ObjectId, Step, StepKind, TaskId};
use std::cell::{Cell, RefCell};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::panic::Location;
use std::sync::atomic::Ordering;

const NO_RACE: &str = "the model is told of no plain access, so nothing can race";

#[derive(Default)]
struct Model {
    memory: Memory,
    /// The place and value of each store, by the step number that the model keeps with it.
    stores: Vec<(&'static Location<'static>, u8)>,
    /// How many loads have missed a store.
    stale_reads: usize,
    is_witness_set: bool,
}

thread_local! {
    static IS_ON: Cell<bool> = const { Cell::new(false) };
    static MODEL: RefCell<Model> = RefCell::default();
}

/// Begins a run. Unless it `is_on`, memory is sequentially consistent.
pub(super) fn reset(is_on: bool) {
    IS_ON.set(is_on);
    if is_on {
        MODEL.with_borrow_mut(|model| {
            model.memory.reset();
            model.stores.clear();
            (model.stale_reads, model.is_witness_set) = (0, false);
        });
    }
}

/// Acts as the running thread, if the model is on.
#[inline]
fn with<R>(action: impl FnOnce(&mut Model) -> R) -> Option<R> {
    IS_ON.get().then(|| {
        let _masked = alloc::enter(Mode::Masked);
        MODEL.with_borrow_mut(|model| {
            model.memory.switch_to(current());
            action(model)
        })
    })
}

pub(super) fn spawn(parent: TaskId, child: TaskId) {
    with(|model| model.memory.spawn(Some(parent), child));
}

pub(super) fn join(ended: TaskId) {
    with(|model| model.memory.join(ended));
}

#[inline]
pub(super) fn release(object: ObjectId) {
    with(|model| model.memory.release(object.0));
}

#[inline]
pub(super) fn acquire(object: ObjectId) {
    with(|model| model.memory.acquire(object.0));
}

/// The thread has slept or yielded, so its loads no longer miss a store made before now.
#[inline]
pub(super) fn catch_up() {
    with(|model| model.memory.limit_staleness());
}

/// Each atomic gets a word of its own, by its number, which unlike an address is never reused.
fn cell(atomic: ObjectId) -> memory::Cell {
    memory::Cell { address: 8 * atomic.0 as usize, size: 1 }
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Write {
    Store,
    Swap,
}

#[inline]
#[track_caller]
pub(super) fn write(atomic: ObjectId, how: Write, ordering: Ordering, old: u8, new: u8) {
    let at = Location::caller();
    with(|Model { memory, stores, .. }| {
        memory.set_step(stores.len() as u64);
        stores.push((at, new));
        match how {
            Write::Store => memory.store(cell(atomic), ordering, old.into(), new.into()),
            Write::Swap => memory.update(cell(atomic), ordering, old.into(), new.into()),
        }
        .expect(NO_RACE);
    });
}

/// The value that a load reads, of an atomic that holds `latest`.
#[inline]
#[track_caller]
pub(super) fn load(atomic: ObjectId, ordering: Ordering, latest: u8) -> u8 {
    let at = Location::caller();
    let read = |model: &mut Model| {
        let loaded = model.memory.load(cell(atomic), ordering, latest.into(), choose_store);
        let memory::Loaded { value, missed } = loaded.expect(NO_RACE);
        missed.inspect(|&missed| model.note_stale_read(value as u8, ordering, missed, at));
        value as u8
    };
    with(read).unwrap_or(latest)
}

/// Which of `count` stores a load reads, counting back from the latest.
fn choose_store(count: usize) -> usize {
    match kernel::fires(STALE_READ) {
        false => 0,
        true if count == 2 => 1,
        true => 1 + scheduler(|scheduler| scheduler.choose(count - 1)),
    }
}

/// The lab's own flag has the one number that the scheduler never gives out.
const WITNESS: ObjectId = ObjectId::NONE;

#[track_caller]
pub(super) fn set_witness() {
    let was_set = with(|model| std::mem::replace(&mut model.is_witness_set, true));
    write(WITNESS, Write::Store, Ordering::Relaxed, (was_set == Some(true)).into(), 1);
}

#[track_caller]
pub(super) fn sees_witness() -> bool {
    let is_set = with(|model| model.is_witness_set).unwrap_or(true);
    load(WITNESS, Ordering::Relaxed, is_set.into()) != 0
}

pub(super) fn stale_reads() -> StaleReads {
    let count = |model: &mut Model| {
        let own = kernel(|kernel| kernel.thread(current()).stale_reads);
        StaleReads { own, all: model.stale_reads }
    };
    with(count).unwrap_or_default()
}

impl Model {
    #[cold]
    fn note_stale_read(
        &mut self,
        value: u8,
        ordering: Ordering,
        missed: MissedStore,
        at: &'static Location<'static>,
    ) {
        self.stale_reads += 1;
        kernel(|kernel| kernel.thread(current()).stale_reads += 1);
        let (stored_at, stored) = self.stores[missed.step as usize];
        let event = StaleRead { value, ordering, writer: missed.task, stored, stored_at };
        scheduler(|scheduler| scheduler.step(&event, || Some(Step::place(at))));
        inspection::fault(&event, at);
    }
}

/// The step of a load that has missed a store.
struct StaleRead {
    value: u8,
    ordering: Ordering,
    writer: TaskId,
    stored: u8,
    stored_at: &'static Location<'static>,
}

impl Hash for StaleRead {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.writer.0) << 8 | u64::from(self.value));
    }
}

impl fmt::Display for StaleRead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { value, ordering, stored, .. } = self;
        let (writer, place) = (thread_name(self.writer), Step::place(self.stored_at));
        write!(f, "a stale load ({ordering:?}) reads {value}, ")?;
        write!(f, "and misses the {stored} that {writer} stored at {place}")
    }
}

impl Event for StaleRead {
    fn kind(&self) -> StepKind {
        StepKind::Fault
    }
}
