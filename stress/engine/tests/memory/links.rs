//! Tracing a race to the orderings that are too weak.

use crate::support::*;
use joggle_engine::TaskId;
use joggle_engine::memory::{Cell, Memory, WeakLink, WeakOperation};
use std::sync::atomic::Ordering::{self, *};

/// `A` writes `DATA`, then `between` runs, then `B` reads it, which must be a race.
fn link(between: impl Fn(&mut Memory)) -> Option<WeakLink> {
    let race = |memory: &mut Memory| {
        memory.store(OTHER, Relaxed, 0, 0).unwrap();
        memory.write(DATA, 8).unwrap();
        between(memory);
        memory.switch_to(B);
        memory.read(DATA, 8).unwrap_err()
    };
    let mut memory = three_tasks();
    memory.keep_history();
    let found = race(&mut memory);
    assert_eq!(found, race(&mut three_tasks()), "keeping the history changed the race");
    memory.weak_link(&found)
}

/// Each task's step number is ten times its own number.
fn enter(memory: &mut Memory, task: TaskId) -> &mut Memory {
    memory.switch_to(task);
    memory.set_step(u64::from(task.0) * 10);
    memory
}

fn weak(task: TaskId, cell: Cell, ordering: Ordering) -> Option<WeakOperation> {
    Some(WeakOperation { task, step: u64::from(task.0) * 10, ordering, address: cell.address })
}

#[test]
fn the_weak_end_of_a_flag_is_named_or_both_ends() {
    for (store, load) in [(Relaxed, Acquire), (Release, Relaxed), (Relaxed, Relaxed)] {
        let found = link(|memory| {
            enter(memory, A).store(FLAG, store, 0, 1).unwrap();
            enter(memory, B).load(FLAG, load, 1, latest).unwrap();
        });
        let release = weak(A, FLAG, store).filter(|_| store == Relaxed);
        let acquire = weak(B, FLAG, load).filter(|_| load == Relaxed);
        assert_eq!(found, Some(WeakLink { release, acquire }));
    }
}

#[test]
fn an_end_that_a_fence_covers_is_not_blamed() {
    let found = link(|memory| {
        memory.fence(Release);
        enter(memory, A).store(FLAG, Relaxed, 0, 1).unwrap();
        enter(memory, B).load(FLAG, Relaxed, 1, latest).unwrap();
    });
    assert_eq!(found, Some(WeakLink { release: None, acquire: weak(B, FLAG, Relaxed) }));
    let found = link(|memory| {
        enter(memory, A).store(FLAG, Relaxed, 0, 1).unwrap();
        enter(memory, B).load(FLAG, Relaxed, 1, latest).unwrap();
        memory.fence(Acquire);
    });
    assert_eq!(found, Some(WeakLink { release: weak(A, FLAG, Relaxed), acquire: None }));
}

#[test]
fn a_reference_count_that_never_acquires_is_blamed_at_its_last_decrement() {
    let found = link(|memory| {
        for (task, count) in [(A, 3), (C, 2), (B, 1)] {
            enter(memory, task).update(FLAG, Release, count, count - 1).unwrap();
        }
    });
    assert_eq!(found, Some(WeakLink { release: None, acquire: weak(B, FLAG, Release) }));
}

#[test]
fn a_chain_is_followed_through_locks_and_threads() {
    let found = link(|memory| {
        let child = TaskId(4);
        memory.release(7);
        enter(memory, C).acquire(7);
        memory.spawn(Some(C), child);
        enter(memory, child).store(FLAG, Relaxed, 0, 1).unwrap();
        enter(memory, MAIN).load(FLAG, Acquire, 1, latest).unwrap();
        enter(memory, B).join(MAIN);
    });
    assert_eq!(found, Some(WeakLink { release: weak(TaskId(4), FLAG, Relaxed), acquire: None }));
}

#[test]
fn the_chain_that_needs_fewest_repairs_is_preferred() {
    let found = link(|memory| {
        enter(memory, A).store(OTHER, Relaxed, 0, 1).unwrap();
        memory.store(FLAG, Release, 0, 1).unwrap();
        enter(memory, B).load(FLAG, Relaxed, 1, latest).unwrap();
        memory.load(OTHER, Relaxed, 1, latest).unwrap();
    });
    assert_eq!(found, Some(WeakLink { release: None, acquire: weak(B, FLAG, Relaxed) }));
}

#[test]
fn there_is_no_link_unless_a_later_store_was_read() {
    let found = link(|memory| {
        memory.store(FLAG, Relaxed, 0, 1).unwrap();
        enter(memory, B).load(FLAG, Relaxed, 1, oldest).unwrap();
        memory.load(OTHER, Relaxed, 0, latest).unwrap();
    });
    assert_eq!(found, None);
}
