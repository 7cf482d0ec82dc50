//! What the axioms do not cover: idioms, waiting, odd sizes and the life of an atomic's memory.

use crate::support::*;
use joggle_engine::memory::{Cell, Memory};
use std::sync::atomic::Ordering::*;

/// `A` has stored 1 to `FLAG`, and `B`, which is running, need not have seen that.
fn after_an_unseen_store() -> Memory {
    let mut memory = three_tasks();
    memory.store(FLAG, Relaxed, 0, 1).unwrap();
    memory.switch_to(B);
    memory
}

fn stalest(memory: &mut Memory, latest: u128) -> u128 {
    memory.load(FLAG, Relaxed, latest, oldest).unwrap().value
}

#[test]
fn a_task_that_waits_sees_the_stores_made_until_then() {
    let mut memory = after_an_unseen_store();
    memory.limit_staleness();
    memory.switch_to(A);
    memory.store(FLAG, Relaxed, 1, 2).unwrap();
    memory.switch_to(B);
    assert_eq!(stalest(&mut memory, 2), 1);
    memory.switch_to(C);
    assert_eq!(stalest(&mut memory, 2), 0);
}

/// Whether `fence` keeps a load from missing a store, on either side of a real `SeqCst` fence.
fn acts_as_a_fence(fence: impl Fn(&mut Memory)) -> [bool; 2] {
    let real = |memory: &mut Memory| memory.fence(SeqCst);
    let between = |first: &dyn Fn(&mut Memory), second: &dyn Fn(&mut Memory)| {
        let mut memory = three_tasks();
        memory.store(FLAG, Relaxed, 0, 1).unwrap();
        first(&mut memory);
        memory.switch_to(B);
        second(&mut memory);
        stalest(&mut memory, 1) == 1
    };
    [between(&fence, &real), between(&real, &fence)]
}

#[test]
fn waiting_pairs_with_a_fence() {
    assert_eq!(acts_as_a_fence(Memory::limit_staleness), [true; 2]);
}

#[test]
fn a_compiler_fence_is_a_fence_only_right_after_a_seq_cst_update() {
    let after = |before: fn(&mut Memory)| {
        acts_as_a_fence(|memory| {
            before(memory);
            memory.compiler_fence();
        })
    };
    assert_eq!(after(|memory| memory.update(OTHER, SeqCst, 0, 1).unwrap()), [true; 2]);
    assert_eq!(after(|memory| memory.update(OTHER, AcqRel, 0, 1).unwrap()), [false; 2]);
    assert_eq!(after(|memory| memory.store(OTHER, SeqCst, 0, 1).unwrap()), [false; 2]);
    let update_then_load = |memory: &mut Memory| {
        memory.update(OTHER, SeqCst, 0, 1).unwrap();
        memory.load(OTHER, Relaxed, 1, forced).unwrap();
    };
    assert_eq!(after(update_then_load), [false; 2]);
}

#[test]
fn a_seq_cst_compare_is_a_fence_only_on_a_new_atomic() {
    let compare = |memory: &mut Memory| {
        assert!(memory.compare_exchange(OTHER, SeqCst, SeqCst, 0, 1, 0, forced).unwrap().stored);
    };
    assert_eq!(acts_as_a_fence(compare), [true; 2]);
    let on_a_used_atomic = |memory: &mut Memory| {
        memory.load(OTHER, Relaxed, 0, forced).unwrap();
        compare(memory);
    };
    assert_eq!(acts_as_a_fence(on_a_used_atomic), [false; 2]);
}

#[test]
fn stores_that_no_load_could_tell_apart_are_one_choice() {
    let mut memory = after_an_unseen_store();
    for _ in 0..100 {
        memory.store(FLAG, Relaxed, 1, 1).unwrap();
    }
    assert_eq!(memory.load(FLAG, Relaxed, 1, forced).unwrap().value, 1);
    memory.switch_to(C);
    assert_eq!(memory.load(FLAG, Relaxed, 1, |_| 1).unwrap().value, 0);
}

#[test]
fn a_store_of_the_same_value_that_releases_more_is_another_choice() {
    for (choice, is_race) in [(0, false), (1, true)] {
        let mut memory = after_an_unseen_store();
        memory.write(DATA, 8).unwrap();
        memory.store(FLAG, Release, 1, 1).unwrap();
        memory.switch_to(C);
        assert_eq!(memory.load(FLAG, Acquire, 1, |_| choice).unwrap().value, 1);
        assert_eq!(memory.read(DATA, 8).is_err(), is_race);
    }
}

#[test]
fn a_load_goes_back_at_most_fifteen_stores() {
    let mut memory = three_tasks();
    (0..100).for_each(|old| memory.update(FLAG, Relaxed, old, old + 1).unwrap());
    memory.switch_to(B);
    assert_eq!(stalest(&mut memory, 100), 85);
}

#[test]
fn all_128_bits_of_a_stale_value_are_kept() {
    let (mut memory, wide) = (three_tasks(), Cell { size: 16, ..FLAG });
    memory.store(wide, Relaxed, 7 << 100, 9 << 100).unwrap();
    memory.switch_to(B);
    assert_eq!(memory.load(wide, Relaxed, 9 << 100, oldest).unwrap().value, 7 << 100);
}

#[test]
fn a_new_object_never_shows_the_values_of_an_old_one() {
    for size in [8, 4, 1 << 20] {
        let mut memory = after_an_unseen_store();
        memory.allocate(FLAG.address, size);
        assert_eq!(stalest(&mut memory, 1), 1);
    }
}

#[test]
fn a_plain_write_ends_a_release_sequence_and_a_plain_read_does_not() {
    for (is_written, is_race) in [(true, true), (false, false)] {
        let mut memory = three_tasks();
        memory.write(DATA, 8).unwrap();
        memory.store(FLAG, Release, 0, 1).unwrap();
        if is_written { memory.write(FLAG.address, 8) } else { memory.read(FLAG.address, 8) }
            .unwrap();
        memory.switch_to(B);
        assert_eq!(memory.load(FLAG, Acquire, 1, latest).is_err(), is_race);
        assert_eq!(memory.read(DATA, 8).is_err(), is_race);
    }
}

#[test]
fn a_change_that_the_model_did_not_see_loses_no_edge_and_hides_older_values() {
    let mut memory = three_tasks();
    memory.write(DATA, 8).unwrap();
    memory.store(FLAG, Release, 0, 1).unwrap();
    memory.switch_to(B);
    assert_eq!(memory.load(FLAG, Acquire, 5, forced).unwrap().value, 5);
    memory.read(DATA, 8).unwrap();
}

#[test]
fn overlapping_atomics_are_never_stale_and_lose_no_edge() {
    let part = |offset, size| Cell { address: FLAG.address + offset, size };
    let pairs = [(part(0, 8), part(4, 4)), (part(0, 16), part(8, 8)), (part(6, 4), part(8, 1))];
    for (stored, loaded) in pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
        for is_loaded_first in [false, true] {
            let mut memory = three_tasks();
            if is_loaded_first {
                memory.store(loaded, Relaxed, 0, 1).unwrap();
            }
            memory.write(DATA, 8).unwrap();
            memory.store(stored, Release, 0, 1).unwrap();
            memory.switch_to(B);
            memory.load(loaded, Acquire, 1, forced).unwrap();
            memory.read(DATA, 8).unwrap();
            memory.switch_to(C);
            memory.load(stored, Relaxed, 1, forced).unwrap();
        }
    }
}
