//! Races that matter in practice, and the sizes that the detector must bear.

use crate::support::*;
use joggle_engine::TaskId;
use joggle_engine::memory::{Access, AccessKind, Memory, Race, RaceKind};
use std::sync::atomic::Ordering::*;

#[test]
fn a_race_names_a_shared_byte_and_both_accesses() {
    let mut memory = three_tasks();
    let earlier = Access { task: A, kind: AccessKind::Write, epoch: memory.epoch() };
    memory.write(DATA + 3, 2).unwrap();
    memory.switch_to(B);
    memory.write(DATA, 3).unwrap();
    memory.write(DATA + 5, 3).unwrap();
    let current = Access { task: B, kind: AccessKind::Read, epoch: memory.epoch() };
    let race = Race { kind: RaceKind::DataRace, address: DATA + 4, current, earlier };
    assert_eq!(memory.read(DATA + 4, 8), Err(race));
}

#[test]
fn a_free_races_with_the_update_that_allowed_it_unless_that_releases() {
    for (ordering, is_race) in [(Acquire, true), (AcqRel, false)] {
        let mut memory = three_tasks();
        memory.update(FLAG, ordering, 0, 1).unwrap();
        memory.switch_to(B);
        memory.update(FLAG, Acquire, 1, 2).unwrap();
        let earlier = memory.free(FLAG.address, 64).err().map(|race| race.earlier.kind);
        assert_eq!(earlier, is_race.then_some(AccessKind::AtomicWrite));
    }
}

#[test]
fn an_acquiring_load_follows_the_plain_write_that_made_the_atomic() {
    let mut memory = three_tasks();
    memory.write(FLAG.address, 8).unwrap();
    memory.store(FLAG, Release, 0, 1).unwrap();
    memory.switch_to(B);
    assert_eq!(memory.load(FLAG, Acquire, 1, forced).unwrap().value, 1);
    memory.switch_to(C);
    assert_eq!(memory.load(FLAG, Relaxed, 1, forced).unwrap_err().earlier.kind, AccessKind::Write);
}

#[test]
fn a_compare_that_races_reads_the_latest_store_and_takes_effect() {
    let mut memory = three_tasks();
    memory.store(FLAG, Relaxed, 0, 1).unwrap();
    memory.read(FLAG.address, 8).unwrap();
    memory.switch_to(B);
    let race = memory.compare_exchange(FLAG, Relaxed, Relaxed, 1, 2, 1, forced).unwrap_err();
    assert_eq!((race.earlier.kind, race.current.kind), (AccessKind::Read, AccessKind::AtomicWrite));
    memory.switch_to(A);
    let loaded = memory.load(FLAG, Relaxed, 2, oldest).unwrap();
    assert_eq!((loaded.value, loaded.missed.map(|store| store.task)), (1, Some(B)));
}

#[test]
fn seq_cst_fences_alone_order_no_plain_access() {
    let mut memory = three_tasks();
    memory.write(DATA, 8).unwrap();
    memory.fence(SeqCst);
    memory.switch_to(B);
    memory.fence(SeqCst);
    assert!(memory.read(DATA, 8).is_err());
}

#[test]
fn a_task_without_a_parent_follows_nothing() {
    let mut memory = Memory::new();
    memory.spawn(None, B);
    memory.write(DATA, 8).unwrap();
    memory.spawn(None, A);
    memory.switch_to(A);
    assert_eq!(memory.read(DATA, 8).unwrap_err().earlier.task, B);
}

#[test]
fn a_terabyte_can_be_freed_and_partly_allocated_again() {
    let (mut memory, length) = (three_tasks(), 1 << 40);
    let kind = |result: Result<(), Race>| result.err().map(|race| race.kind);
    memory.allocate(DATA, length);
    memory.write(DATA + length / 4, 8).unwrap();
    memory.free(DATA, length).unwrap();
    memory.allocate(DATA + length / 2, length / 4);
    assert_eq!(kind(memory.read(DATA + length / 4, 8)), Some(RaceKind::UseAfterFree));
    assert_eq!(kind(memory.read(DATA + length / 2, 8)), None);
    assert_eq!(kind(memory.read(DATA + length - 1, 1)), Some(RaceKind::UseAfterFree));
    assert_eq!(kind(memory.read(DATA + length, 1)), None);
    assert_eq!(kind(memory.free(DATA, length / 8)), Some(RaceKind::UseAfterFree));
}

#[test]
fn one_unjoined_reader_among_thousands_is_found() {
    let mut memory = Memory::new();
    memory.write(DATA, 8).unwrap();
    let tasks = (1..2000).map(TaskId);
    for task in tasks.clone() {
        memory.spawn(Some(MAIN), task);
        memory.switch_to(task);
        memory.read(DATA, 8).unwrap();
    }
    memory.switch_to(MAIN);
    tasks.filter(|&task| task != TaskId(1234)).for_each(|task| memory.join(task));
    assert_eq!(memory.write(DATA, 8).unwrap_err().earlier.task, TaskId(1234));
}

#[test]
fn a_task_is_still_named_after_a_hundred_thousand_more_have_come_and_gone() {
    let mut memory = three_tasks();
    for index in 10..100_000 {
        memory.spawn(Some(A), TaskId(index));
        memory.switch_to(TaskId(index));
        memory.write(DATA + index as usize, 1).unwrap();
        memory.switch_to(A);
        memory.join(TaskId(index));
    }
    memory.read(DATA, 100_000).unwrap();
    memory.switch_to(B);
    assert_eq!(memory.read(DATA + 77, 1).unwrap_err().earlier.task, TaskId(77));
}
