//! Once warm, the model allocates nothing, whether runs repeat or one run goes on.

use crate::support::*;
use joggle_engine::TaskId;
use joggle_engine::memory::{Cell, Memory};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::Ordering::*;

thread_local!(static ALLOCATIONS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });

struct Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static COUNTING: Counting = Counting;

const TASKS: u32 = 12;

fn start(memory: &mut Memory) {
    memory.reset();
    (1..TASKS).for_each(|task| memory.spawn(Some(MAIN), TaskId(task)));
}

/// Each task in turn takes a lock, and replaces a block that holds an atomic.
fn work(memory: &mut Memory, count: &mut u128) {
    for task in (0..TASKS).map(TaskId) {
        memory.switch_to(task);
        memory.read(OTHER.address, 3).unwrap();
        memory.load(FLAG, SeqCst, *count, oldest).unwrap();
        memory.update(FLAG, Relaxed, *count, *count + 1).unwrap();
        *count += 1;
        memory.acquire(0);
        memory.free(DATA, 5001).unwrap();
        memory.allocate(DATA, 5001);
        memory.write(DATA + 1000, 100).unwrap();
        memory.store(Cell { address: DATA + 1000, size: 4 }, Release, 0, 1).unwrap();
        memory.fence(SeqCst);
        memory.release(0);
    }
}

fn assert_settles(mut round: impl FnMut()) {
    let before = ALLOCATIONS.get();
    (0..50).for_each(|_| round());
    let warm = ALLOCATIONS.get();
    (0..200).for_each(|_| round());
    assert!(warm > before);
    assert_eq!(ALLOCATIONS.get(), warm);
}

#[test]
fn repeated_runs_stop_allocating() {
    let mut memory = Memory::new();
    assert_settles(|| {
        start(&mut memory);
        work(&mut memory, &mut 0);
    });
}

#[test]
fn a_long_run_stops_allocating() {
    let (mut memory, mut count) = (Memory::new(), 0);
    start(&mut memory);
    assert_settles(|| work(&mut memory, &mut count));
}
